import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from yolov1_edge import Detections, ModelSpec
from yolov1_edge.backends import find_model
from yolov1_tf.datasets.photo import PHOTO
from yolov1_tf.datasets.record import Record
from yolov1_tf.demo.shapes import write_shapes
from yolov1_tf.evaluation.agreement import measure_agreement
from yolov1_tf.evaluation.analysis import analyse
from yolov1_tf.evaluation.average_precision import rank, score_detections
from yolov1_tf.evaluation.bootstrap import weighted_ap
from yolov1_tf.evaluation.coco import coco_evaluator
from yolov1_tf.evaluation.comparison import Comparison, Result
from yolov1_tf.evaluation.scoring import scoring_data
from yolov1_tf.runs.folder import Run

A, B, C = [0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]


def truth(*objects):
    xyxy = np.array([box for _, box, _ in objects], float).reshape(-1, 4)
    return Record(PHOTO, (99, 99), xyxy, tuple(o[0] for o in objects), np.array([o[2] for o in objects], bool))


def dogs(*scored, name="dog"):
    xyxy = np.array([box for _, box in scored], float).reshape(-1, 4)
    return Detections(xyxy, np.array([score for score, _ in scored]), np.zeros(len(scored), int), (name,), (99, 99))


def test_duplicates_and_empty_images_count_and_difficult_objects_do_not():
    records = [truth(("dog", A, False), ("dog", B, False), ("dog", C, True)), truth()]
    found = [dogs((0.95, C), (0.9, A), (0.8, A), (0.6, B)), dogs((0.7, A))]
    # Hit, duplicate, false alarm, hit: precision is 1 up to recall 0.5, and then 0.5.
    assert score_detections(records, found, "voc12").map == pytest.approx(0.75)
    assert score_detections(records, found, "voc07").map == pytest.approx((6 + 5 * 0.5) / 11)


def test_a_class_with_no_detection_scores_zero_and_one_with_no_object_is_left_out():
    score = score_detections([truth(("dog", A, False), ("cat", B, False), ("cow", C, True))], [dogs((0.9, A))], "voc12")
    assert (score.ap, score.map) == ({"cat": 0, "dog": 1}, 0.5)


@pytest.mark.parametrize("metric", ["voc07", "voc12"])
def test_eval_reproduces_py_faster_rcnn(yolov1, shared, metric):
    expected = json.loads((shared / "reference/voc-sample-ap.json").read_text())[metric]
    choice = [] if metric == "voc07" else ["--metric", metric]
    detections = shared / "reference/voc-sample-detections.jsonl"
    result = json.loads(yolov1("eval", detections, "--data", shared / "data/voc-sample", "--json", *choice).out)
    assert result["metric"] == metric
    assert result["map"] == pytest.approx(expected["map"], abs=1e-5)
    assert result["ap"] == pytest.approx(expected["ap"], abs=1e-5)


def test_a_model_scores_the_same_as_its_json_lines(yolov1, shared):
    data = shared / "data/voc-sample"
    Path("found.jsonl").write_text(yolov1("detect", data, "--json", "--conf", "0.001").out, encoding="utf-16")
    scores = [json.loads(yolov1("eval", model, "--data", data, "--json").out) for model in ("edge-s", "found.jsonl")]
    assert scores[0]["map"] > 0.55
    assert scores[1]["map"] == pytest.approx(scores[0]["map"], abs=1e-3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"source": "test_0000.jpg", "detections": [{"class": "a"}]}', "found.jsonl:1"),
        ('{"source": "other.jpg", "detections": []}', "names none of the images"),
        ('{"source": "test_0000.jpg", "detections": []}\n' * 2, "not unique"),
    ],
)
def test_bad_json_lines_are_refused(yolov1, shapes, content, message):
    Path("found.jsonl").write_text(content)
    status, _, err = yolov1("eval", "found.jsonl", "--data", shapes)
    assert status == 1
    assert message in err


def test_a_model_for_other_classes_is_refused(yolov1, shapes):
    assert "knows none of this data's classes" in yolov1("eval", "edge-s", "--data", shapes).err


def test_data_without_splits_is_scored_on_what_the_run_held_out():
    data = write_shapes(Path("data").absolute(), {"train": 4})
    shutil.rmtree(data / "ImageSets")
    images = sorted(data.glob("JPEGImages/*"))
    assert len(scoring_data([data], None).records) == 4
    Run(Path("run")).save_split(images[:3], images[3:])
    assert [record.path for record in scoring_data([data], None, [Path("run/best.keras")]).records] == images[3:]


def random_scene(seed, images=12):
    """Objects of two classes, and detections that are near them, off them or mislabelled."""
    random = np.random.default_rng(seed)
    records, found = [], []
    for _ in range(images):
        corners = random.uniform(0, 60, (random.integers(0, 5), 2))
        xyxy = np.concatenate([corners, corners + random.uniform(10, 30, corners.shape)], axis=1)
        labels = random.integers(0, 2, len(xyxy))
        records.append(truth(*((("cat", "dog")[k], box, random.random() < 0.15) for k, box in zip(labels, xyxy))))
        boxes = np.repeat(xyxy, 3, axis=0) + random.normal(0, 2, (3 * len(xyxy), 4))
        guesses = np.repeat(labels, 3) ^ (random.random(len(boxes)) < 0.2)
        detections = Detections(boxes, random.random(len(boxes)), guesses, ("cat", "dog"), (99, 99))
        found.append(detections[np.argsort(-detections.confidence)])
    return records, found


@pytest.mark.parametrize("seed", range(3))
def test_the_coco_metric_is_pycocotools_own_summary(seed):
    records, found = random_scene(seed)
    evaluator = coco_evaluator(records, found, ["cat", "dog"])
    evaluator.evaluate(), evaluator.accumulate(), evaluator.summarize()
    assert score_detections(records, found, "coco").map == pytest.approx(evaluator.stats[0], abs=1e-9)


def test_the_coco_metric_by_hand():
    # An IoU of 0.72 passes five of the ten thresholds.
    assert score_detections([truth(("dog", A, False))], [dogs((0.9, [0, 0, 10, 7.2]))], "coco").map == 0.5


@pytest.mark.parametrize("metric", ["voc07", "voc12"])
@pytest.mark.parametrize("seed", range(3))
def test_a_bootstrap_weight_equals_repeating_the_image(metric, seed):
    records, found = random_scene(seed)
    drawn = np.random.default_rng(seed).integers(0, len(records), len(records))
    expected = score_detections([records[at] for at in drawn], [found[at] for at in drawn], metric).ap["dog"]
    weights = np.bincount(drawn, minlength=len(records))[None]
    assert weighted_ap(rank(records, found)["dog"], weights, metric) == pytest.approx([expected])


def comparison_of(records, *found, name="model"):
    spec = ModelSpec("test", ("a",), (8, 8), (1, 1), 1, layer_errors=((name, 1.0),))
    return Comparison(records, [Result(name, "litert", spec, analyse(records, f, "voc12"), 9, 1.0, f) for f in found])


def test_one_lost_object_is_noise_and_many_are_not():
    records, right, wrong = [truth(("dog", A, False))] * 100, dogs((0.9, A)), dogs()
    comparison = comparison_of(records, [right] * 100, [right] * 99 + [wrong], [right] * 80 + [wrong] * 20)
    slight, heavy = (difference.map for difference in comparison.differences)
    assert (slight.is_noise, heavy.is_noise) == (True, False)
    # Binomial: -0.2 ± 1.96 × √(0.2 × 0.8 / 100).
    assert heavy == pytest.approx((-0.2, -0.278, -0.122), abs=0.012)
    assert [difference.map for difference in comparison.dropping(1.5)] == [heavy]


def test_each_kind_of_error_by_hand():
    far = [[20 * n, 50, 20 * n + 10, 60] for n in range(5)]
    records = [truth(("dog", A, False), ("cat", B, False), ("car", C, False), *(("dog", box, False) for box in far))]
    poor, nowhere = [0, 50, 10, 53], [80, 80, 90, 90]
    found = [dogs((0.9, A), (0.8, A), (0.7, poor), (0.6, B), (0.5, C), (0.4, nowhere), (0.3, far[4]))]
    counts = {"correct": 1, "localization": 2, "similar": 1, "other": 1, "background": 1}
    assert analyse(records, found, "voc12").errors["dog"] == counts
    assert analyse(records, found, "voc12", similar=[("dog", "car", "cat")]).errors["dog"]["similar"] == 2


def test_the_best_threshold_by_hand():
    records = [truth(("dog", A, False), ("dog", B, False), ("dog", C, False))]
    found = [dogs((0.9, A), (0.7, A), (0.605, B), (0.395, A), (0.2, B))]
    # From 0.40 to 0.60, two of three detections are right and find two of three objects.
    assert analyse(records, found, "voc12").threshold == pytest.approx((0.5, 2 / 3, 2 / 3, 2 / 3))


def test_agreement_by_hand():
    first, second = dogs((0.9, A), (0.8, A), (0.3, B)), dogs((0.7, A), (0.6, C), (0.2, B))
    agreement = measure_agreement([first], [second])
    # The second box on A and the box on C have no partner. B's is under the threshold, but near it.
    assert agreement[:4] == pytest.approx((5, 3, 1.0, (0.2 + 0.1 + 0.2) / 3))
    assert measure_agreement([first], [dogs((0.9, A), name="cat")]).matched == 0


def test_a_broader_model_is_scored_on_the_shared_classes_and_max_drop_gates(yolov1):
    Path("data").mkdir()
    shutil.copy(PHOTO, "data/a.jpg")
    Path("data/classes.txt").write_text("cat\nunicorn\n")
    Path("data/a.txt").write_text("0 0.47 0.5 0.9 1\n1 0.9 0.9 0.1 0.1\n")
    content = find_model("edge-s").read_bytes()
    Path("mixed-up.tflite").write_bytes(content[: content.rindex(b"PK\x03\x04")])
    spec = ModelSpec.read(find_model("edge-s"))
    replace(spec, class_names=spec.class_names[::-1]).append_to(Path("mixed-up.tflite"))
    status, out, err = yolov1("compare", "edge-s", "edge-s", "--data", "data", "--json", "--max-drop", 0)
    assert (status, json.loads(out)["models"][1]["ap"]) == (0, {"cat": 1})
    assert "does not know unicorn" in err
    status, out, err = yolov1("compare", "edge-s", "mixed-up.tflite", "--data", "data", "--max-drop", 0.5)
    assert status == 1
    assert "mAP (voc12)" in out
    assert "mixed-up.tflite loses" in err


def test_names_stay_text_in_the_report():
    from yolov1_tf.evaluation.report import write_report

    name = '"><script>'
    records, found = [truth((name, A, False))], [dogs((0.9, A), name=name)]
    write_report(comparison_of(records, found, found, name=name), Path("report.html"))
    page = Path("report.html").read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
