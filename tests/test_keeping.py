"""Adding classes to a model that keeps some of its own."""

import shutil
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest
from PIL import Image
from training_runs import SMALL, TINY

from yolov1_edge import InputError, ModelSpec
from yolov1_tf.export.conversion import convert
from yolov1_tf.loading import float_model_path, load_detector
from yolov1_tf.models.joining import NEVER, Rivals, joined
from yolov1_tf.models.network import Network
from yolov1_tf.models.reshaping import features_layer
from yolov1_tf.train import train
from yolov1_tf.training.detector import KEPT_THRESHOLD
from yolov1_tf.training.rivals import Cells, fit_rivals

KEEPING = {**SMALL, "size": None, "keep": "rectangle", "learning_rate": 0.01}


@pytest.fixture
def renamed(shapes):
    """The shapes, with the ellipses called eggs and the rectangles not labelled as such."""
    shutil.copytree(shapes, "data")
    for file in Path("data").rglob("*.xml"):
        file.write_text(file.read_text().replace("ellipse", "egg").replace("rectangle", "triangle"))
    return "data"


def rectangles(model, shapes):
    found = load_detector(model, conf=0.05, classes=["rectangle"]).map(sorted(shapes.glob("JPEGImages/test*")))
    return np.concatenate([np.column_stack([each.xyxy, each.confidence]) for each in found])


def test_a_kept_class_is_found_exactly_as_before_through_resuming_and_keeping_again(shapes, renamed):
    shutil.copy(TINY, "first.keras")
    before = rectangles("first.keras", shapes)
    assert len(before) > 3
    run = train("run", data=renamed, **{**KEEPING, "weights": "first.keras"})
    Path("first.keras").unlink()
    train("run", resume=True, epochs=3)
    assert load_detector(run.best).spec.class_names == ("egg", "triangle", "rectangle")
    np.testing.assert_allclose(rectangles(run.last, shapes), before, atol=1e-2)
    assert load_detector(convert("run", "onnx")).conf == load_detector("run").conf == KEPT_THRESHOLD

    again = train("again", data=shapes, **{**KEEPING, "weights": run.best, "keep": ["rectangle", "egg"], "epochs": 1})
    assert load_detector(again.best).spec.class_names == ("ellipse", "triangle", "rectangle", "egg")
    np.testing.assert_allclose(rectangles(again.best, shapes), before, atol=1e-2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "rectangel"}, "Did you mean 'rectangle'"),
        ({"weights": "none"}, "needs a trained model"),
        ({"recipe": "paper"}, "edge recipe"),
        ({"model": "edge-n"}, "Omit --model"),
        ({"keep": "ellipse, rectangle, triangle"}, "no usable object"),
    ],
)
def test_what_cannot_be_kept_is_refused(shapes, options, message):
    with pytest.raises(InputError, match=message):
        train("run", data=shapes, **{**KEEPING, **options})
    assert not Path("run").exists()


def test_background_photos_are_trained_and_validated_on(shapes, no_learning):
    Path("empty").mkdir()
    for number in range(10):
        noise = np.random.default_rng(number).integers(0, 256, (8, 8, 3), np.uint8)
        Image.fromarray(noise).resize((64, 64)).save(f"empty/{number}.jpg")
    sides = train("run", data=shapes, background="empty", shares=[1, 1], **SMALL).split
    assert [sum("empty" in Path(path).parts for path in sides[side]) for side in ("train", "validation")] == [8, 2]


def cells_around(centre, images, seed=0):
    """Four cells an image, whose first feature varies ten times as much as the second."""
    features = np.random.default_rng(seed).normal(centre, (1.0, 0.1), (4 * images, 2))
    return Cells(features, np.zeros(len(features)), np.arange(len(features)) // 4)


def test_a_rival_wins_its_own_cells_and_hardly_any_of_the_new_objects():
    # The first known class is near the new objects, but in a direction in which they hardly vary.
    known = np.array([[0.0, 1.0], [0.3, 0.0]])
    rivals = fit_rivals(cells_around((0, 0), 200), known, new_classes=1)
    assert len(rivals.bias) == 1  # The second cannot be told from the new objects.
    logits = [cells_around(centre, 200, seed=1).features @ rivals.kernel + rivals.bias for centre in ((0, 0), (0, 1))]
    assert (logits[0] > 0).mean() < 0.005
    assert (logits[1] > 0).mean() > 0.995
    assert np.array([0, 0.5]) @ rivals.kernel + rivals.bias == pytest.approx(0, abs=0.2)
    assert fit_rivals(cells_around((0, 0), 10), known, new_classes=1) is None


def test_rivals_and_the_shift_change_only_the_new_boxes(shapes):
    kept = Network.load(TINY)
    new = Network(kept.model, replace(kept.spec, class_names=("a", "b", "c")))
    width = kept.model.get_layer("output").kernel.shape[2]
    rivals = Rivals(np.random.default_rng(0).normal(size=(width, 4)), np.arange(4.0))
    images = np.random.default_rng(0).random((2, *kept.spec.input_hw, 3), np.float32)
    features = keras.Model(kept.model.input, features_layer(kept.model).output)(images).numpy()
    before = kept.spec.layout.split(kept.model(images).numpy())
    network = joined(kept, ["rectangle"], new, rivals, confidence_shift=-1.0)
    after = network.spec.layout.split(network.model(images).numpy())
    assert network.spec.hidden_classes == 4
    np.testing.assert_allclose(after.confidence, before.confidence + np.array([0, -1]), atol=1e-4)
    lead = after.classes[..., 1, 4:] - before.classes[..., 0, :].mean(axis=-1, keepdims=True)
    np.testing.assert_allclose(lead, features @ rivals.kernel + rivals.bias, atol=1e-3)


def test_a_shipped_model_knows_its_classes_features_and_a_fine_tune_forgets_them(shapes, no_learning):
    for name in ("edge-n", "edge-s", "edge-m"):
        assert np.shape(ModelSpec.read(float_model_path(f"{name}:float")).class_features) == (20, 128)
    options = {"data": shapes, "model": "edge-n", "size": 64, "epochs": 1}
    assert not ModelSpec.read(train("plain", **options).best).class_features
    kept = Network.load(train("kept", keep="person", **options).best)
    rival_channels = kept.spec.layout.positions().classes[1, len(kept.spec.class_names) :]
    assert (kept.model.get_layer("output").get_weights()[1][rival_channels] != NEVER).sum() >= 10
