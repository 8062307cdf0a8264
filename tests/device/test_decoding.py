import numpy as np
import pytest

from yolov1_edge import Detector, ModelSpec
from yolov1_edge.boxes import MAX_DETECTIONS, pairwise_iou, suppress
from yolov1_edge.decoding import Decoder
from yolov1_edge.preprocessing import Placement
from yolov1_tf.datasets.photo import PHOTO


def spec(**changes):
    fields = {"input_hw": (64, 128), "grid_hw": (2, 4), "boxes_per_cell": 2, **changes}
    return ModelSpec("test", ("cat", "dog"), **fields)


def detect(model, cell, conf=0.25, rest=0.0):
    output = np.full((*model.grid_hw, model.channels), rest, np.float32)
    output[1, 2] = cell
    return Decoder(model).detections(output, Placement((400, 200)), conf, 0.45)


def test_every_class_of_a_box_that_passes_is_reported():
    found = detect(spec(), [0, 0, 0, 0, 0, 0.5, 0.25, 0.5, 0.4, 0.8, 0.4, 0.9])
    # The centre is (2.5 / 4, 1.25 / 2) and the size (0.25, 0.16) of a 400×200 image.
    np.testing.assert_allclose(found.xyxy, [[200, 109, 300, 141]] * 2, atol=1e-3)
    np.testing.assert_allclose(found.confidence, [0.72, 0.32], atol=1e-6)
    assert found.class_name.tolist() == ["dog", "cat"]


def test_two_negative_factors_are_no_detection():
    assert len(detect(spec(), [0.5, 0.5, 0.5, 0.5, -1, 0, 0, 0, 0, 0, -1, -1])) == 0


def test_logits_pass_through_a_sigmoid_and_a_softmax():
    found = detect(spec(coding="logit", boxes_per_cell=1), [0.5, 0.5, 0.5, 0.5, np.log(4), np.log(3), 0], 0.1, rest=-20)
    np.testing.assert_allclose(found.confidence, [0.8 * 0.75, 0.8 * 0.25], atol=1e-6)


def test_each_box_may_have_its_own_classes():
    found = detect(spec(classes_per_box=True), [0.5, 0.5, 0.2, 0.2, 1, 0.5, 0.5, 0.6, 0.6, 0.5, 1, 0, 0, 1])
    assert [(each.class_name, round(each.xyxy[2] - each.xyxy[0])) for each in found] == [("cat", 16), ("dog", 144)]


def test_a_convolutional_grid_may_overhang_the_input():
    found = detect(spec(input_hw=(24, 64), stride=16, boxes_per_cell=1), [0, 0.25, 0.3, 0.3, 1, 1, 0])
    assert found.xyxy[0, 1::2].mean() == pytest.approx(20 / 24 * 200)


@pytest.mark.parametrize("seed", range(5))
def test_thresholding_before_dequantizing_loses_nothing(seed):
    random = np.random.default_rng(seed)
    model = spec(coding="logit", output_scale=tuple(random.uniform(0.1, 2, 12)), output_offset=(0.3,) * 12)
    decoder, levels = Decoder(model, 0.02, -7), random.integers(-128, 128, (2, 4, 12), np.int8)
    everything, some = (decoder.detections(levels, Placement((90, 90)), conf, 1.0) for conf in (0, 0.3))
    assert len(some) > 0
    np.testing.assert_array_equal(some.xyxy, everything[everything.confidence >= 0.3].xyxy)


def test_iou_by_hand():
    boxes = np.array([[0, 0, 2, 2], [1, 1, 3, 3], [5, 5, 5, 5]], float)
    np.testing.assert_allclose(pairwise_iou(boxes[:1], boxes), [[1, 1 / 7, 0]])


@pytest.mark.parametrize("seed", range(5))
def test_nms_equals_the_plain_algorithm(seed):
    random = np.random.default_rng(seed)
    corners = random.uniform(0, 40 * (seed + 1), (300, 2))
    xyxy = np.hstack([corners, corners + random.uniform(10, 60, (300, 2))])
    box_id, class_id = np.divmod(random.permutation(900), 3)
    overlap, expected = pairwise_iou(xyxy, xyxy), []
    for position, (box, label) in enumerate(zip(box_id, class_id)):
        if all(class_id[kept] != label or overlap[box, box_id[kept]] <= 0.45 for kept in expected):
            expected.append(position)
    ranked = list(zip(np.linspace(1, 0.1, 900), class_id.tolist(), xyxy[box_id].tolist()))
    assert suppress(ranked, 0.45) == [ranked[position] for position in expected[:MAX_DETECTIONS]]


def test_voting_by_hand():
    best, near, faint, apart = [0, 0, 10, 10], [0, 0, 10, 8], [0, 1, 10, 10], [8, 0, 18, 10]
    ranked = [(0.8, 0, best), (0.7, 1, near), (0.6, 0, apart), (0.4, 0, near), (0.39, 0, faint)]
    # `near` has an IoU of 0.8, which is 0.6 of the way from the limit to 1. `faint` scores under half of `best`.
    (voted, *others) = suppress(ranked, 0.5, conf=0.5, voting=True)
    assert voted[:2] == (0.8, 0)
    assert voted[2] == pytest.approx([0, 0, 10, (10 + 0.6 * 8) / 1.6])
    assert others == ranked[1:3]
    assert suppress(ranked, 0.5, conf=0.5) == ranked[:3]


@pytest.mark.parametrize("seed", range(5))
def test_a_voted_box_does_not_depend_on_the_threshold(seed):
    output = np.random.default_rng(seed).normal(0.7, 0.1, (8, 8, 12)) * spec().layout.join(1, 1, 0, 0)
    output += np.random.default_rng(seed).normal(0, 2, (8, 8, 12)) * spec().layout.join(0, 0, 1, 1)
    voting, plain = (Decoder(spec(grid_hw=(8, 8), coding="logit", voting=choice)) for choice in (True, False))
    everything, some = (voting.detections(output, Placement((90, 90)), conf, 0.45) for conf in (0, 0.6))
    unvoted = plain.detections(output, Placement((90, 90)), 0.6, 0.45)
    np.testing.assert_allclose(some.xyxy, everything[everything.confidence >= 0.6].xyxy, atol=1e-4)
    np.testing.assert_array_equal(some.confidence, unvoted.confidence)
    assert not np.allclose(some.xyxy, unvoted.xyxy)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("logit", [1e6, -1e6])
def test_a_diverged_network_gives_finite_scores(logit):
    found = detect(spec(coding="logit", boxes_per_cell=1), [0.5, 0.5, 0.5, 0.5, 1e6, logit, logit], rest=-20)
    assert found.confidence.tolist() == ([0.5, 0.5] if logit > 0 else [])


def test_hidden_classes_take_their_share_and_are_never_reported():
    model = spec(coding="logit", boxes_per_cell=1, hidden_classes=1)
    found = detect(model, [0.5, 0.5, 0.5, 0.5, 30, *np.log([3, 1, 6])], 0.05, rest=-20)
    assert dict(zip(found.class_name, found.confidence)) == pytest.approx({"cat": 0.3, "dog": 0.1})


def test_the_network_alone_takes_several_inputs():
    detector = Detector("edge-n", threads=1)
    dark, light = (np.full((*detector.spec.input_hw, 3), level, np.uint8) for level in (0, 255))
    both = detector.infer([dark, light])
    np.testing.assert_array_equal(both, [detector.infer([dark])[0], detector.infer([light])[0]])
    assert not np.array_equal(*both)


def test_another_threshold_leaves_the_first_detector_as_it_was():
    detector = Detector("edge-n", conf=0.5, threads=1)
    eager = detector.with_conf(0.001)
    assert (detector.conf, eager.backend) == (0.5, detector.backend)
    assert len(eager(PHOTO)) > len(detector(PHOTO))
