import json
from pathlib import Path

import pytest
from labelled_scenes import A, detected, review_of, truth, write_cats, write_model

from yolov1_edge import Detector, ModelSpec
from yolov1_tf.evaluation import scoring
from yolov1_tf.evaluation.comparison import Comparison, Result, compare
from yolov1_tf.evaluation.report import write_report

BOTH = "0 0.47 0.5 0.9 1\n1 0.9 0.9 0.1 0.1\n"  # A cat, and a unicorn that no model finds.


def comparison_of(records, *found, name="dog"):
    spec = ModelSpec("test", (name,), (8, 8), (1, 1), 1, layer_errors=((name, 1.0),))
    return Comparison([Result(review_of(records, each, name=name), "litert", spec, 9, 1.0) for each in found])


def test_one_lost_object_is_noise_and_many_are_not():
    records, right, wrong = [truth(("dog", A))] * 100, detected((0.9, A)), detected()
    comparison = comparison_of(records, [right] * 100, [right] * 99 + [wrong], [right] * 80 + [wrong] * 20)
    slight, heavy = (difference.map for difference in comparison.differences)
    assert (slight.is_noise, heavy.is_noise) == (True, False)
    # Binomial: -0.2 ± 1.96 × √(0.2 × 0.8 / 100).
    assert heavy == pytest.approx((-0.2, -0.278, -0.122), abs=0.012)
    assert comparison.failures(1.5) == ["dog loses 20.00 mAP, which is over --max-drop 1.5."]


def test_each_model_is_scored_on_its_own_classes_and_differences_on_the_shared_ones(yolov1):
    write_cats("data", [6, 8], BOTH)
    arguments = "compare", "edge-n", write_model("both.tflite", {"train": "unicorn"}), "--data", "data"
    status, out, _ = yolov1(*arguments, "--json", "--max-drop", 0)
    narrow, broad = json.loads(out)["models"]
    assert (status, narrow["unknown_classes"], broad["shared_classes"]) == (0, ["unicorn"], ["cat"])
    assert broad["ap"] == {"cat": narrow["map"], "unicorn": 0}
    assert (broad["map"], broad["map_difference"]) == (narrow["map"] / 2, 0)
    assert broad["shared_map"] == narrow["map"] > 0
    for text in (yolov1(*arguments, "--report", "report.html").out, Path("report.html").read_text()):
        assert "mAP (voc12, 1 of 2 classes)" in text
        assert "on the classes they share: cat." in text


def test_the_gate_fails_on_a_loss_or_a_lost_class_whatever_else_is_compared(yolov1):
    write_cats("data", [6, 8], "1 0.47 0.5 0.9 1\n0 0.9 0.9 0.1 0.1\n", ("bus", "unicorn"))
    good = write_model("good.tflite", {"cat": "unicorn"})
    bad = write_model("bad.tflite", {"cat": "unicorn"}, stride=1)  # Its boxes all land in a corner.
    status, _, err = yolov1("compare", good, bad, "edge-n", "--data", "data", "--max-drop", 1)
    assert status == 1
    assert "bad.tflite loses" in err
    assert "edge-n fails --max-drop, since it does not know unicorn" in err


def test_models_that_share_no_class_are_refused(yolov1):
    write_cats("data", [0], BOTH)
    other = write_model("other.tflite", {"cat": "unicorn"})
    assert "share no class" in yolov1("compare", "edge-n", other, "--data", "data").err


def test_a_model_that_must_run_two_images_at_once_gets_no_latency(monkeypatch):
    write_cats("data", [0])
    doubling = Detector("edge-n")
    doubling.backend.smallest_batch = 2
    monkeypatch.setattr(scoring, "load_detector", lambda model: doubling if model == "edge-n" else Detector(model))
    comparison = compare(["edge-n", "edge-s"], "data")
    assert [result.latency_ms is None for result in comparison.results] == [True, False]
    assert "edge-n is not timed" in " ".join(comparison.notes)


def test_names_stay_text_in_the_comparisons_page():
    name = '"><script>'
    found = [detected((0.9, A, name))], [detected((0.5, A, name))]
    write_report(comparison_of([truth((name, A))], *found, name=name), "report.html")
    page = Path("report.html").read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
