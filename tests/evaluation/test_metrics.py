import json
from pathlib import Path

import numpy as np
import pytest
from labelled_scenes import A, B, C, detected, random_scene, review_of, truth

from yolov1_tf.evaluation.agreement import measure_agreement
from yolov1_tf.evaluation.analysis import analyse
from yolov1_tf.evaluation.average_precision import score_detections
from yolov1_tf.evaluation.bootstrap import weighted_ap
from yolov1_tf.evaluation.coco import coco_evaluator
from yolov1_tf.evaluation.matching import rank
from yolov1_tf.evaluation.threshold import default_threshold, threshold_costs

REFERENCE = json.loads(Path(__file__).with_name("reference_ap.json").read_text())["classes"]


@pytest.mark.parametrize("metric", ["voc07", "voc12"])
def test_ap_is_that_of_py_faster_rcnn(metric):
    """The reference says which object each detection hit, so a row of boxes can stand in for the real ones."""

    def box(number):
        return [20 * (number + 1), 0, 20 * (number + 1) + 10, 10]

    for name, expected in REFERENCE.items():
        record = truth((name, box(-1), True), *((name, box(number + 1)) for number in range(expected["objects"])))
        hits = map(int, expected["hits"].split())
        found = detected(*((1 - place / 1000, box(number), name) for place, number in enumerate(hits)))
        assert score_detections([record], [found], metric).map == pytest.approx(expected[metric], abs=1e-5)


@pytest.mark.parametrize("metric", ["voc07", "voc12"])
def test_eval_reproduces_py_faster_rcnn_from_the_real_boxes(yolov1, shared, metric):
    choice = [] if metric == "voc07" else ["--metric", metric]
    detections = shared / "reference/voc-sample-detections.jsonl"
    result = json.loads(yolov1("eval", detections, "--data", shared / "data/voc-sample", "--json", *choice).out)
    assert result["metric"] == metric
    assert result["ap"] == pytest.approx({name: each[metric] for name, each in REFERENCE.items()}, abs=1e-5)


def test_duplicates_and_empty_images_count_and_difficult_objects_do_not():
    records = [truth(("dog", A), ("dog", B), ("dog", C, True)), truth()]
    found = [detected((0.95, C), (0.9, A), (0.8, A), (0.6, B)), detected((0.7, A))]
    # Hit, duplicate, false alarm, hit: precision is 1 up to recall 0.5, and then 0.5.
    assert score_detections(records, found, "voc12").map == pytest.approx(0.75)
    assert score_detections(records, found, "voc07").map == pytest.approx((6 + 5 * 0.5) / 11)


def test_a_class_with_no_detection_scores_zero_and_one_with_no_object_is_left_out():
    score = score_detections([truth(("dog", A), ("cat", B), ("cow", C, True))], [detected((0.9, A))], "voc12")
    assert (score.ap, score.map) == ({"cat": 0, "dog": 1}, 0.5)


@pytest.mark.parametrize("seed", range(3))
def test_the_coco_metric_is_pycocotools_own_summary(seed):
    records, found = random_scene(seed)
    evaluator = coco_evaluator(records, found, ["cat", "dog"])
    evaluator.evaluate(), evaluator.accumulate(), evaluator.summarize()
    assert score_detections(records, found, "coco").map == pytest.approx(evaluator.stats[0], abs=1e-9)


def test_the_coco_metric_by_hand():
    # An IoU of 0.72 passes five of the ten thresholds.
    assert score_detections([truth(("dog", A))], [detected((0.9, [0, 0, 10, 7.2]))], "coco").map == 0.5


@pytest.mark.parametrize("metric", ["voc07", "voc12"])
@pytest.mark.parametrize("seed", range(3))
def test_a_bootstrap_weight_equals_repeating_the_image(metric, seed):
    records, found = random_scene(seed)
    drawn = np.random.default_rng(seed).integers(0, len(records), len(records))
    expected = score_detections([records[at] for at in drawn], [found[at] for at in drawn], metric).ap["dog"]
    weights = np.bincount(drawn, minlength=len(records))[None]
    assert weighted_ap(rank(records, found)["dog"], weights, metric) == pytest.approx([expected])


def test_each_kind_of_error_by_hand():
    far = [[20 * n, 50, 20 * n + 10, 60] for n in range(5)]
    records = [truth(("dog", A), ("cat", B), ("car", C), *(("dog", box) for box in far))]
    poor, nowhere = [0, 50, 10, 53], [80, 80, 90, 90]
    found = [detected((0.9, A), (0.8, A), (0.7, poor), (0.6, B), (0.5, C), (0.4, nowhere), (0.3, far[4]))]
    counts = {"correct": 1, "localization": 2, "similar": 1, "other": 1, "background": 1}
    assert analyse(records, found, "voc12").errors["dog"] == counts
    assert analyse(records, found, "voc12", similar=[("dog", "car", "cat")]).errors["dog"]["similar"] == 2


def test_the_best_threshold_by_hand():
    records = [truth(("dog", A), ("dog", B), ("dog", C))]
    found = [detected((0.9, A), (0.7, A), (0.605, B), (0.395, A), (0.2, B))]
    # From 0.40 to 0.60, two of three detections are right and find two of three objects.
    assert analyse(records, found, "voc12").threshold == pytest.approx((0.5, 2 / 3, 2 / 3, 2 / 3))
    # The standard error is √(2/3 × 1/3 / 3) = 0.27, and up to 0.90 the F1 is 0.4 or more.
    assert default_threshold(analyse(records, found, "voc12").at_half) == pytest.approx((0.5 + 0.9) / 2)


def test_agreement_by_hand():
    first, second = detected((0.9, A), (0.8, A), (0.3, B)), detected((0.7, A), (0.6, C), (0.2, B))
    agreement = measure_agreement([first], [second])
    # The second box on A and the box on C have no partner. B's is under the threshold, but near it.
    assert agreement[:4] == pytest.approx((5, 3, 1.0, (0.2 + 0.1 + 0.2) / 3))
    assert measure_agreement([first], [detected((0.9, A, "cat"))]).matched == 0


@pytest.mark.parametrize("metric", ["voc12", "coco"])
def test_a_crowded_frame_is_scored_whole(metric):
    boxes = [[20 * (n % 20), 20 * (n // 20), 20 * (n % 20) + 10, 20 * (n // 20) + 10] for n in range(340)]
    found = detected(*((1 - n / 1000, box) for n, box in enumerate(boxes)))
    assert score_detections([truth(*(("dog", box) for box in boxes))], [found], metric).map == pytest.approx(1)


def test_ap_by_size_by_hand():
    large, nowhere = [50, 50, 100, 100], [0, 80, 10, 90]
    records = [truth(("dog", A), ("dog", B), ("dog", large))]
    # The small false alarm comes first, and only costs the small objects: one of two is found, at a precision of 1/2.
    by_size = review_of(records, [detected((0.9, nowhere), (0.8, large), (0.7, A))]).by_size
    assert by_size == {"small": (2, 0.25), "large": (1, 1.0)}


def test_the_confusion_matrix_by_hand():
    below = [0, 50, 10, 60]
    records = [truth(("dog", A), ("cat", B), ("cat", C), ("dog", below, True)), truth()]
    found = [detected((0.9, A), (0.8, A), (0.7, B), (0.6, below), (0.2, C, "cat")), detected((0.5, A, "cat"))]
    review = review_of(records, found)
    assert review.to_dict()["confusion"] == {
        "classes": ["cat", "dog", "background"],
        "matrix": [[0, 1, 1], [0, 1, 0], [1, 1, 0]],
    }
    assert [(each.guess.score, each.loose) for each in review.mistakes.false_alarms] == [(0.8, True), (0.5, False)]
    assert review.to_dict()["false_alarms_per_100_images"] == 100


@pytest.mark.parametrize("seed", range(5))
def test_the_mistakes_add_up_to_the_thresholds_costs(seed):
    review = review_of(*random_scene(seed), conf=0.4)
    found, false_alarms, misses, confusions = review.mistakes
    costs = threshold_costs(review.analysis.at_half, np.array([0.4]))
    assert costs.found == sum(found.values())
    assert (costs.misses, costs.false_alarms) == (len(misses + confusions), len(false_alarms + confusions))
