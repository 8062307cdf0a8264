import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from yolov1_edge import Detections
from yolov1_tf.datasets.record import Record
from yolov1_tf.demo import PHOTO
from yolov1_tf.demo.shapes import write_shapes
from yolov1_tf.evaluation.average_precision import score_detections
from yolov1_tf.evaluation.comparison import Comparison, Result
from yolov1_tf.evaluation.scoring import scoring_data
from yolov1_tf.runs import Run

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


def test_names_stay_text_in_the_report():
    from yolov1_tf.evaluation.report import write_report

    name = '"><script>'
    records, found = [truth((name, A, False))], [dogs((0.9, A), name=name)]
    result = Result(name, "litert", score_detections(records, found, "voc12"), 1000, 1.0, found)
    write_report(Comparison(records, [result, result]), Path("report.html"))
    page = Path("report.html").read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
