import re
from pathlib import Path

import numpy as np
import pytest

from yolov1_edge import ModelSpec
from yolov1_edge.decoding import Decoder
from yolov1_tf.models.darknet.importing import output_order
from yolov1_tf.training.losses.edge import EdgeLoss
from yolov1_tf.training.losses.imitation import ImitationLoss
from yolov1_tf.training.losses.paper import PaperLoss


def spec(grid=1, boxes=2, classes=2, **options):
    return ModelSpec("test", tuple(map(str, range(classes))), (64, 64), (grid, grid), boxes, **options)


def slots(*rows):
    """One image's objects, from rows of class, centre x, centre y, width, height and optionally state."""
    objects = np.zeros((1, 8, 6), np.float32)
    for slot, (label, x, y, width, height, *state) in enumerate(rows):
        objects[0, slot] = x - width / 2, y - height / 2, x + width / 2, y + height / 2, label, (state or [1])[0]
    return objects


def terms(loss, objects, cell):
    output = np.array(cell, np.float32).reshape(1, 1, 1, -1)
    return {name: float(value[0]) for name, value in loss.terms(objects, output).items()}


def gradient(loss, objects, output):
    import tensorflow as tf

    output = tf.constant(output, tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(output)
        value = loss(objects, output)
    return tape.gradient(value, output).numpy()


@pytest.mark.parametrize("boxes", [2, 3])
@pytest.mark.parametrize("rescore", [0, 1])
def test_the_gradient_is_darknets(boxes, rescore):
    # The numbers are what darknet's own detection layer gave for these outputs and objects.
    reference = np.load(Path(__file__).parent / "fixtures/darknet-loss.npz")
    output, rows, delta = (reference[f"b{boxes}_rescore{rescore}_{key}"] for key in ("output", "objects", "delta"))
    model = spec(7, boxes, 20)
    objects = np.zeros((len(output), len(rows), 6), np.float32)
    for slot, (image, *row) in enumerate(rows):
        objects[int(image), slot] = slots(row)[0, 0]
    order = output_order(model)
    ours = gradient(PaperLoss(model, bool(rescore)), objects, output[:, order])
    np.testing.assert_allclose(-0.5 * len(output) * ours, delta[:, order], atol=1e-5, rtol=0)


def test_the_five_terms_by_hand_as_the_papers_page_works_them():
    # The first box, 0.25 wide, lies inside the object, 0.64 wide: its IoU is 0.0625 / 0.4096.
    cell = [0.6, 0.5, 0.5, 0.5, 0.9, 0.5, 0.5, 0.1, 0.1, 0.4, 0.3, 0.8]
    expected = {"centre": 0.05, "size": 0.9, "object": (0.9 - 0.0625 / 0.4096) ** 2, "no_object": 0.08, "class": 0.13}
    objects = slots((1, 0.5, 0.5, 0.64, 0.64))
    assert terms(PaperLoss(spec()), objects, cell) == pytest.approx(expected, abs=1e-6)
    page = (Path(__file__).parents[1] / "docs/paper.md").read_text(encoding="utf-8")
    shown = {
        name: float(value) for name, value in re.findall(r"\| `(\w+)` \|.*\| ([\d.]+) \|\n", page.split("One cell")[1])
    }
    outputs = re.findall(r" box (\|.*)", page.split("One cell")[1])[:2]
    assert [float(value) for row in outputs for value in row.replace("|", " ").split()] == cell[:10]
    assert shown == pytest.approx(expected, abs=1e-4)
    assert terms(PaperLoss(spec(), rescore=False), objects, cell)["object"] == pytest.approx(0.01, abs=1e-6)


SMALL, LARGE = (0, 0.5, 0.5, 0.25, 0.25), (1, 0.5, 0.5, 0.81, 0.81)
# Both boxes overlap the large object most, and the second fits it exactly.
BOXES = [0.5, 0.5, 0.8, 0.8, 1, 0.5, 0.5, 0.9, 0.9, 1]


def test_a_crowded_cell_keeps_only_its_best_pair():
    expected = {"centre": 0, "size": 0, "object": 0, "no_object": 0.5, "class": 0}
    assert terms(PaperLoss(spec()), slots(SMALL, LARGE), [*BOXES, 0, 1]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("assignment", "size", "label"), [("distinct", 5 * 2 * 0.3**2, 2), ("overlap", 5 * 2 * 0.1**2, 0)]
)
def test_classes_per_box_have_two_rules(assignment, size, label):
    loss = PaperLoss(spec(classes_per_box=True), assignment=assignment)
    result = terms(loss, slots(SMALL, LARGE), [*BOXES, 0, 1, 0, 1])
    assert (result["size"], result["class"], result["no_object"]) == pytest.approx((size, label, 0), abs=1e-5)


def test_the_edge_loss_by_hand():
    result = terms(EdgeLoss(spec(boxes=1)), slots((1, 0.5, 0.5, 0.5, 0.5)), [0.5, 0.5, 0.5, 0.5, 1, 0, 0])
    expected = {"box": 2.5 * (1 - 0.25), "confidence": np.log1p(np.e) - 0.25, "class": np.log(2)}
    assert result == pytest.approx(expected, abs=1e-6)


def test_a_small_object_takes_four_cells_and_a_rare_class_weighs_more():
    model = spec(4, boxes=1)
    output, objects = np.zeros((1, 4, 4, model.channels), np.float32), slots((1, 0.45, 0.55, 0.05, 0.05))
    assert float(EdgeLoss(model).terms(objects, output)["class"][0]) == pytest.approx(4 * np.log(2))
    # Counts of 4 and 1 give weights of 1 and 2, whose mean over the objects is 1.2.
    assert float(EdgeLoss(model, [4, 1]).terms(objects, output)["class"][0]) == pytest.approx(4 * np.log(2) * 2 / 1.2)


def test_the_edge_loss_neither_rewards_nor_punishes_an_ignored_object():
    result = terms(EdgeLoss(spec(boxes=1)), slots((1, 0.5, 0.5, 0.25, 0.25, -1)), [0.5, 0.5, 0.5, 0.5, 3, 0, 0])
    assert result == {"box": 0, "confidence": 0, "class": 0}


@pytest.mark.parametrize("kind", [PaperLoss, EdgeLoss])
@pytest.mark.parametrize("per_box", [False, True])
def test_gradients_stay_finite(kind, per_box):
    model = spec(3, classes_per_box=per_box)
    noise = np.random.default_rng(0).normal(0, 30, (1, 3, 3, model.channels))
    for objects in (slots(), slots(SMALL, LARGE, (0, 1, 1, 0, 0))):
        for output in (noise, 0 * noise, -abs(noise)):
            assert np.isfinite(gradient(kind(model), objects, output)).all()


def test_the_loss_and_the_device_read_the_grid_alike():
    model = ModelSpec("test", ("a", "b"), (40, 80), (3, 5), 2, stride=16)
    output = np.random.default_rng(0).normal(size=(1, 3, 5, model.channels)).astype(np.float32)
    in_loss = np.reshape(PaperLoss(model).predictions(output).xyxy, (-1, 4))
    np.testing.assert_allclose(in_loss, Decoder(model).candidates(output).xyxy, atol=1e-6)


def test_the_papers_loss_does_not_teach_an_ignored_object_as_background():
    on_it, elsewhere = [0.5, 0.5, 0.5, 0.5, 0.9], [0.9, 0.9, 0.1, 0.1, 0.4]
    result = terms(PaperLoss(spec()), slots((1, 0.5, 0.5, 0.25, 0.25, -1)), [*on_it, *elsewhere, 0, 0])
    assert result == pytest.approx({"centre": 0, "size": 0, "object": 0, "no_object": 0.5 * 0.4**2, "class": 0})


def test_imitation_by_hand():
    spec = ModelSpec("test", ("a", "b"), (16, 16), (1, 1), 1, coding="logit")
    original = np.float32([0.5, 0.5, 0.5, 0.5, 0, 0, 0]).reshape(1, 1, 1, 7)
    moved = original + np.float32([0.03, 0, 0, 0, np.log(3), np.log(3), 0])
    assert float(ImitationLoss(spec)(original, original)) == pytest.approx(0, abs=1e-6)
    # Both even splits became 3 to 1, and two edges moved by a tenth of the box's size plus 0.05.
    divergence, weight = 0.5 * np.log(0.5 / 0.75) + 0.5 * np.log(0.5 / 0.25), 0.502
    terms = {name: float(value[0]) for name, value in ImitationLoss(spec).terms(original, moved).items()}
    expected = {"box": 5 * weight * 2 * 0.1**2, "confidence": divergence, "class": weight * divergence}
    assert terms == pytest.approx(expected, rel=1e-4)
