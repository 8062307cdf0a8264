"""Adding classes to a model that keeps some of its own."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from training_runs import SMALL, TINY

from yolov1_edge import InputError
from yolov1_tf.loading import load_detector
from yolov1_tf.train import train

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
