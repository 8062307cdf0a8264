import colorsys
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from yolov1_edge import ModelSpec
from yolov1_edge.preprocessing import preprocess
from yolov1_edge.resizing import resize_bilinear
from yolov1_tf.datasets.reading import open_catalogs, read_split
from yolov1_tf.datasets.record import Record
from yolov1_tf.training.inputs.augmentation import Augmentation
from yolov1_tf.training.inputs.balancing import balancing_repeats, mark_small_objects, shared_out
from yolov1_tf.training.inputs.batches import DRAWS, IGNORED, REAL, Batch, Batches
from yolov1_tf.training.recipes import RECIPES

NOISE = np.random.default_rng(0).integers(0, 256, (1, 16, 24, 3), np.uint8)


def augmented(augmentation, pixels, box=(0, 0, 1, 1), draws=None):
    objects = np.tile(np.float32([*box, 0, REAL]), (len(pixels), 1, 1))
    draws = np.full((len(pixels), DRAWS), 0.5, np.float32) if draws is None else draws
    return [np.asarray(part) for part in augmentation(Batch(pixels, objects, draws))]


def test_training_sees_the_devices_pixels_through_numpy_and_tf_data(shapes, tmp_path):
    dataset = read_split(open_catalogs([shapes]), "val")
    spec = ModelSpec("test", dataset.class_names, (48, 48), (3, 3), 1, resize="letterbox")
    with closing(Batches(dataset.records, spec, 4, 0, tmp_path)) as batches:
        epoch = [(np.asarray(Augmentation()(batches.at(step))[0]) * 255).round().astype(np.uint8) for step in (0, 1)]
        expected = {preprocess(record.path, spec)[0].tobytes() for record in dataset.records}
        assert {image.tobytes() for image in np.concatenate(epoch)} == expected
        for ours, theirs in zip(next(batches.from_numpy(5)), next(iter(batches.from_tf_data(5)))):
            np.testing.assert_array_equal(ours, theirs)
        np.testing.assert_array_equal(batches.at(5, 1, 2).pixels, batches.at(5).pixels[2:])


def test_balancing_by_hand():
    def record(*names, side=50):
        return Record(
            Path("a"), (100, 100), np.tile([0, 0, side, side], (len(names), 1)), names, np.zeros(len(names), bool)
        )

    records = [
        record(*["a"] * 35),
        record("a", *"bbbb"),
        record("c"),
        record(),
        record("d", side=3),
        record("d", side=4),
    ]
    marked = mark_small_objects(records, 0.035)
    assert [int(each.difficult.sum()) for each in marked] == [0, 0, 0, 0, 1, 0]
    assert balancing_repeats(marked) == [1, 3, 4, 1, 1, 4]  # √(36/4) is 3, and √(36/1) is over the limit.


def test_shares_by_hand():
    # The first source has 4 turns and the second 2, so to come up twice as often, the second needs 4 times its own.
    assert shared_out([1, 3, 1, 1], [0, 0, 1, 1], [1, 2]) == [1, 3, 4, 4]
    assert sum(shared_out([1] * 30, [0] * 20 + [1] * 10, [4, 3])[20:]) == 15


def test_images_past_the_size_of_the_cache_are_decoded_again(shapes, tmp_path, monkeypatch):
    dataset = read_split(open_catalogs(shapes), "val")
    spec = ModelSpec("test", dataset.class_names, (32, 32), (2, 2), 1)
    monkeypatch.setattr("yolov1_tf.training.inputs.pixel_cache.MAX_CACHE_BYTES", 3 * 32 * 32 * 3)
    with closing(Batches(dataset.records, spec, 8, 0, tmp_path)) as batches:
        for first, again in zip(batches.at(0), batches.at(0)):
            np.testing.assert_array_equal(first, again)


def test_a_repeated_image_comes_up_that_often(shapes, tmp_path):
    dataset = read_split(open_catalogs(shapes), "val")
    spec = ModelSpec("test", dataset.class_names, (32, 32), (2, 2), 1)
    with closing(Batches(dataset.records[:3], spec, 4, 0, tmp_path, [1, 4, 3])) as batches:
        seen = Counter(image.tobytes() for step in (2, 3) for image in batches.at(step).pixels)
    assert [seen[preprocess(record.path, spec)[0].tobytes()] for record in dataset.records[:3]] == [1, 4, 3]


@pytest.mark.parametrize("recipe", RECIPES)
def test_boxes_move_with_their_pixels(recipe):
    pixels = np.zeros((40, 64, 96, 3), np.uint8)
    pixels[:, 16:40, 24:48, 0] = 255
    draws = np.random.default_rng(1).random((40, DRAWS), np.float32)
    images, objects = augmented(RECIPES[recipe].augmentation, pixels, (0.25, 0.25, 0.5, 0.625), draws)
    assert images.min() >= -1e-6
    assert images.max() <= 1 + 1e-6
    for image, (row,) in zip(images, objects):
        red = image[..., 0] - image[..., 1]
        rows, columns = np.nonzero(red > red.max() / 2)
        painted = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        np.testing.assert_allclose(row[:4] * (96, 64, 96, 64), painted, atol=1.01)


def test_a_mosaic_s_boxes_follow_their_own_tiles():
    levels = np.array([60, 120, 180, 240])
    pixels = np.zeros((4, 64, 96, 3), np.uint8)
    pixels[:, 16:48, 24:72, 0] = levels[:, None, None]
    objects = np.float32([[[0.25, 0.25, 0.75, 0.75, number, REAL]] for number in range(4)])
    draws = np.random.default_rng(2).random((4, DRAWS), np.float32)
    draws[:, 8] = 0, 0, 0, 0.9
    augmentation = Augmentation(zoom=(0.7, 1), flip=True, mosaic=0.5)
    images, moved = (np.asarray(part) for part in augmentation(Batch(pixels, objects, draws)))
    assert (moved[..., 5] == REAL).sum(axis=1).tolist() == [4, 4, 4, 1]
    for image, rows in zip(images * 255, moved):
        for row in rows[rows[:, 5] == REAL]:
            down, across = np.nonzero(np.abs(image[..., 0] - image[..., 1] - levels[int(row[4])]) < 0.01)
            painted = np.percentile(across, 10), np.percentile(down, 10), *np.percentile([across, down], 90, axis=1)
            np.testing.assert_allclose(row[:4] * (96, 64, 96, 64), painted, atol=5)


@pytest.mark.parametrize(("done", "mosaics"), [(0.0, 3), (0.75, 3), (0.82, 2), (0.9, 0)])
def test_mosaics_fade_out_by_themselves(done, mosaics):
    objects = np.tile(np.float32([0.25, 0.25, 0.75, 0.75, 0, REAL]), (4, 1, 1))
    draws = np.full((4, DRAWS), 0.5, np.float32)
    draws[:, 8] = 0.1, 0.3, 0.7, 0.9
    _, moved = Augmentation(mosaic=0.8)(Batch(NOISE.repeat(4, axis=0), objects, draws), done)
    assert np.sum(np.sum(np.asarray(moved)[..., 5] != 0, axis=1) == 4) == mosaics


def test_augmenting_moves_no_bytes_because_gpus_cannot():
    import tensorflow as tf

    batch = Batch(NOISE, np.zeros((1, 8, 6), np.float32), np.zeros((1, DRAWS), np.float32))
    graph = tf.function(Augmentation(mosaic=0.5)).get_concrete_function(tf.nest.map_structure(tf.constant, batch)).graph
    assert {op.type for op in graph.get_operations() if any(x.dtype == tf.uint8 for x in op.inputs)} == {"Cast"}


def test_zooming_uses_the_devices_resize_and_ignores_what_it_mostly_crops():
    images, objects = augmented(Augmentation(zoom=(2, 2)), NOISE, (0, 0, 0.3, 0.3))
    np.testing.assert_allclose(images[0] * 255, resize_bilinear(NOISE[0], 32, 48)[8:24, 12:36], atol=0.51)
    assert objects[0, 0, 5] == IGNORED


@pytest.mark.parametrize(("draw", "factor"), [(0, 1 / 1.5), (1, 1.5)])
def test_colour_changes_are_those_of_hsv(draw, factor):
    images, _ = augmented(
        Augmentation(exposure=1.5, saturation=1.5), NOISE, draws=np.full((1, DRAWS), draw, np.float32)
    )
    hsv = [colorsys.rgb_to_hsv(*pixel) for pixel in NOISE.reshape(-1, 3) / 255]
    expected = [colorsys.hsv_to_rgb(hue, min(1, s * factor), min(1, v * factor)) for hue, s, v in hsv]
    np.testing.assert_allclose(images.reshape(-1, 3), expected, atol=1e-4)
