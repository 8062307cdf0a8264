"""The training side of tiles. tests/device/test_tiles.py has the detecting side."""

import logging
import math
import tracemalloc
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from yolov1_edge import InputError, ModelSpec
from yolov1_edge.tiling import MAX_TILES, Tiling, network_inputs
from yolov1_tf.datasets.record import Dataset, Record
from yolov1_tf.loading import load_detector, model_path
from yolov1_tf.runs.settings import Settings
from yolov1_tf.training.inputs.batches import IGNORED, REAL, Batches
from yolov1_tf.training.inputs.crops import Crops
from yolov1_tf.training.sizing import review_scale, with_fitted_size

SPEC = ModelSpec("test", ("car",), (48, 64), (3, 4), 1, stride=16, tile=128)
DEFAULT_HW = ModelSpec.read(model_path("edge-s:float")).input_hw


def squares(size_wh, **sides):
    """A data set with twelve squares of each class. It needs no image."""
    names = tuple(name for name in sides for _ in range(12))
    xyxy = np.array([[0.0, 0.0, sides[name], sides[name]] for name in names])
    return Dataset([Record(Path("a.jpg"), size_wh, xyxy, names, np.zeros(len(names), bool))])


def side_that_becomes(pixels, size_wh):
    return pixels * math.sqrt(math.prod(size_wh) / math.prod(DEFAULT_HW))


def drawn(name, size_wh, boxes):
    image = Image.new("RGB", size_wh)
    for box in boxes:
        image.paste("white", tuple(box))
    image.save(name)
    return Record(Path(name), size_wh, np.array(boxes, float), ("car",) * len(boxes), np.zeros(len(boxes), bool))


def test_large_objects_change_nothing():
    assert with_fitted_size(Settings(), squares((640, 480), dog=120)) == Settings()


def test_smallish_objects_grow_the_input_and_say_what_that_costs(caplog):
    caplog.set_level(logging.INFO, "yolov1_tf")
    data = squares((640, 480), cell=100, platelet=side_that_becomes(19, (640, 480)))
    chosen = with_fitted_size(Settings(), data)
    growth = math.prod(chosen.input_hw) / math.prod(DEFAULT_HW)
    assert chosen.tile is None
    assert 19 * math.sqrt(growth) == pytest.approx(24, abs=1.5)
    assert "'platelet'" in caplog.text
    assert f"{growth:.1f} times as long" in caplog.text
    assert with_fitted_size(Settings(model="edge-n"), squares((640, 480), platelet=70)).size is None


@pytest.mark.parametrize("options", [{}, {"weights": "edge-s:float"}, {"weights": "none", "model": "edge-s"}])
def test_tiny_objects_get_tiles_in_which_they_span_a_cell_and_a_half(options):
    chosen = with_fitted_size(Settings(**options), squares((3840, 2160), car=48))
    assert chosen.size is None
    assert chosen.tile == pytest.approx(2 * DEFAULT_HW[1], rel=0.25)


@pytest.mark.parametrize("options", [{"size": "320"}, {"tile": 0}, {"tile": 999}, {"model": "fast"}])
def test_the_users_choice_stands(options):
    assert with_fitted_size(Settings(**options), squares((3840, 2160), car=48)).tile == options.get("tile")


def test_one_tiny_class_among_many_does_not_bring_tiles():
    data = squares((640, 480), ball=8, **dict.fromkeys(["cat", "dog", "bus", "cow", "hen"], 150))
    assert with_fitted_size(Settings(), data).tile is None


def test_chosen_tiles_are_never_too_many():
    tile = with_fitted_size(Settings(), squares((12000, 9000), speck=4)).tile
    assert MAX_TILES / 2 < Tiling((12000, 9000), DEFAULT_HW, tile).count <= MAX_TILES


def test_the_cost_of_tiles_is_told_and_too_many_are_refused(caplog):
    caplog.set_level(logging.INFO, "yolov1_tf")
    review_scale(SPEC, squares((240, 180), car=12).records)
    assert "5 times for a 240×180 image" in caplog.text
    assert "only 6 pixels across" in caplog.text
    with pytest.raises(InputError, match=r"a\.jpg is 8000×6000"):
        review_scale(SPEC, squares((8000, 6000), car=12).records)


@pytest.mark.parametrize("size_wh", [(640, 400), (500, 60), (100, 80)])
def test_every_box_lies_on_its_object_and_every_object_has_a_box(size_wh):
    record = drawn("a.png", size_wh, [[20, 10, 60, 50], [size_wh[0] - 30, size_wh[1] - 40, size_wh[0], size_wh[1]]])
    with closing(Crops([record], SPEC, None)) as crops:
        examples = [crops.example(0, np.random.default_rng(seed)) for seed in range(60)]
    whole = network_inputs(record.path, SPEC, SPEC.tile)[0][0]
    cropped = [(pixels, labels) for pixels, labels in examples if not np.array_equal(pixels, whole)]
    assert len(cropped) in ([0] if size_wh == (100, 80) else range(45, 60))
    for pixels, labels in cropped:
        expected = np.zeros((48, 64), bool)
        for left, top, right, bottom in (labels.xyxy * (64, 48, 64, 48)).round().astype(int):
            expected[top:bottom, left:right] = True
        np.testing.assert_array_equal(pixels[..., 0] == 255, expected)


def test_a_lone_object_comes_up_often_at_the_tiles_scale_and_slivers_are_ignored():
    record = drawn("a.png", (1000, 800), [[480, 380, 520, 420]])
    with closing(Batches([record], SPEC, 600, 0, None)) as batches:
        objects = batches.at(0).objects[:, 0]
        np.testing.assert_array_equal(batches.at(0).objects[:, 0], objects)
    visible = (objects[:, 2:4] - objects[:, :2]).prod(axis=1) * 64 * 48 / 20**2
    assert 0.45 < np.mean(objects[:, 5] == REAL) < 0.65
    assert visible.max() == pytest.approx(1)
    assert visible[objects[:, 5] == IGNORED].max() < 0.3001
    assert visible[objects[:, 5] == REAL].min() > 0.2999


def test_memory_does_not_grow_with_the_images():
    records = [drawn("a.bmp", (1280, 960), [[20, 10, 60, 50]])] * 30
    with closing(Crops(records, SPEC, None)) as crops:
        tracemalloc.start()
        for index in range(len(records)):
            crops.example(index, np.random.default_rng(index))
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert held < 640 * 480 * 3  # Less than one image at the scale of its tiles.


def test_crops_are_the_same_when_the_cache_is_full(monkeypatch):
    records = [drawn("a.png", (640, 400), [[20, 10, 60, 50]])]
    with closing(Batches(records, SPEC, 8, 0, None)) as batches:
        cached = batches.at(0)
    monkeypatch.setattr("yolov1_tf.training.inputs.pixel_cache.MAX_CACHE_BYTES", 0)
    with closing(Batches(records, SPEC, 8, 0, None)) as batches:
        np.testing.assert_array_equal(batches.at(0).pixels, cached.pixels)


def test_a_trained_model_remembers_its_tiles(yolov1, shapes):
    options = "--model", "edge-n", "--size", 64, "--tile", 160, "--epochs", 1, "--val-split", "none", "--out", "run"
    status, _, err = yolov1("train", "--data", shapes, *options)
    assert status == 0
    assert "tiles that are 160 pixels wide" in err
    assert load_detector("run").tile == 160
    assert with_fitted_size(Settings(weights="run"), squares((3840, 2160), car=48)) == Settings(weights="run")
