"""Most of these use a stand-in network that sees perfectly, so that any fault is the tiling's."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from cameras import write_video
from PIL import Image

from yolov1_edge import Detector, InputError, ModelSpec, tiling
from yolov1_edge.boxes import MAX_DETECTIONS, pairwise_iou
from yolov1_edge.images import read_image
from yolov1_edge.preprocessing import PAD_VALUE
from yolov1_tf.datasets.photo import PHOTO
from yolov1_tf.evaluation.explanation import explain
from yolov1_tf.loading import load_detector


class RectangleFinder:
    """Finds each rectangle whose blue is 255. Its red and green tell it from the others."""

    name, output_quantization, twin = "rectangles", (1.0, 0), None

    def __init__(self, tile=0, batch_size=1):
        self.spec = ModelSpec("test", ("rectangle",), (48, 64), (6, 8), 1, tile=tile)
        self.batch_size = batch_size

    def run(self, pixels):
        assert len(pixels) <= self.batch_size
        return np.array([self.output(each) for each in pixels])

    def output(self, pixels):
        cells = np.zeros((48, 6), np.float32)
        colours = np.where(pixels[..., 2] == 255, 1 + pixels[..., 0] * np.int32(256) + pixels[..., 1], 0)
        for cell, colour in zip(range(48), np.unique(colours[colours > 0])):
            rows, columns = np.nonzero(colours == colour)
            low, high = np.array([columns.min(), rows.min()]), np.array([columns.max(), rows.max()]) + 1
            if (high - low).min() >= 4:
                cells[cell] = [*((low + high) / 16 - divmod(cell, 8)[::-1]), *np.sqrt((high - low) / (64, 48)), 0.9, 1]
        return cells.reshape(6, 8, 6)


def scene(boxes, size_wh=(640, 400)):
    pixels = np.zeros((*size_wh[::-1], 3), np.uint8)
    for number, (left, top, right, bottom) in enumerate(boxes):
        pixels[top:bottom, left:right] = *divmod(number, 256), 255
    return pixels


def assert_each_once(found, boxes, iou=0.85):
    assert len(found) == len(boxes)
    assert pairwise_iou(np.array(boxes, float), found.xyxy).max(axis=1).min() > iou


def test_a_4k_frame_by_hand():
    tiles = tiling.Tiling((3840, 2160), (240, 320), 640)
    lefts, tops = [0, 267, 533, 800, 1067, 1333, 1600], [0, 210, 420, 630, 840]
    assert (tiles.scaled_wh, tiles.count) == ((1920, 1080), 35)
    assert tiles.corners() == [(left, top) for top in tops for left in lefts]


@pytest.mark.parametrize("seed", range(8))
def test_tiles_show_every_pixel_where_their_placement_says(seed):
    random = np.random.default_rng(seed)
    width, height = random.integers(65, 300), random.integers(10, 200)
    pixels = random.integers(0, 256, (height, width, 3), np.uint8)
    seen = np.zeros((height, width), bool)
    for tile, placement in tiling.network_inputs(pixels, RectangleFinder().spec, 64)[1:]:
        left, top, right, bottom = placement.to_image(np.array([[0, 0, 1, 1]]))[0].round().astype(int)
        assert tile.shape == (48, 64, 3)
        np.testing.assert_array_equal(tile[: bottom - top], pixels[top:bottom, left:right])
        assert (tile[bottom - top :] == PAD_VALUE).all()
        seen[top:bottom, left:right] = True
    assert seen.all()


@pytest.mark.parametrize("seed", range(12))
def test_objects_of_any_size_and_place_come_out_once_and_whole(seed):
    random, boxes = np.random.default_rng(seed), np.empty((0, 4), int)
    for longest in [250, 250, 120, 120, *[40] * 40]:
        size = random.integers(14, longest, 2)
        corner = random.integers((640, 400) - size)
        box = np.array([[*corner, *(corner + size)]])
        if not pairwise_iou(box + np.array([-6, -6, 6, 6]), boxes).any():
            boxes = np.vstack([boxes, box])
    assert_each_once(Detector(RectangleFinder(), 0.5, tile=64)(scene(boxes)), boxes, iou=0.75)


def test_a_long_object_that_the_whole_image_misses_is_stitched_from_its_pieces():
    pole = [[20, 100, 620, 112]]
    assert len(Detector(RectangleFinder())(scene(pole))) == 0
    np.testing.assert_allclose(Detector(RectangleFinder(), tile=64)(scene(pole)).xyxy, pole, atol=0.5)


def test_a_crowd_is_not_cut_short_and_neighbours_stay_apart():
    boxes = [[x, y, x + 14, y + 14] for x in range(3, 620, 17) for y in range(3, 380, 17)]
    assert len(boxes) > 2 * MAX_DETECTIONS
    found = Detector(RectangleFinder(), 0.5, tile=64)(scene(boxes))
    assert_each_once(found, boxes)
    assert (np.diff(found.confidence) <= 0).all()


def test_the_model_remembers_its_tiles_and_the_caller_overrules_it():
    pixels = scene([[100, 100, 112, 112]])
    counts = [len(Detector(RectangleFinder(tile=64), tile=tile)(pixels)) for tile in (None, 0, 96)]
    assert counts == [1, 0, 1]


@pytest.mark.parametrize("batch_size", [1, 8])
def test_every_way_in_gives_the_same_boxes(batch_size, tmp_path):
    scenes = [[[50, 30, 75, 60]], [[5, 5, 30, 30], [100, 60, 150, 80]], [[8, 8, 40, 32]]]
    images = [scene(boxes, size_wh) for boxes, size_wh in zip(scenes, [(160, 100), (160, 100), (64, 48)])]
    for number, pixels in enumerate(images):
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")
    detector = Detector(RectangleFinder(64, batch_size), 0.5)
    inputs = [list(zip(*tiling.network_inputs(image, detector.spec, 64))) for image in images]
    by_steps = [detector.decode(detector.infer(pixels), placements) for pixels, placements in inputs]
    streamed = [found for _, found in detector.stream(tmp_path)]
    for results in (map(detector, images), detector.map(images), streamed, by_steps):
        results = list(results)
        assert len(results) == len(scenes)
        for found, boxes in zip(results, scenes):
            assert_each_once(found, boxes)


def test_a_turned_jpeg_is_decoded_once_and_no_larger_than_its_tiles_need(monkeypatch):
    encoded, exif, decoded = io.BytesIO(), Image.Exif(), []
    exif[0x0112] = 6
    Image.new("RGB", (1600, 800)).save(encoded, "JPEG", exif=exif)
    monkeypatch.setattr(tiling, "read_image", lambda *given: decoded.append(read_image(*given)) or decoded[-1])
    inputs = tiling.network_inputs(encoded.getvalue(), RectangleFinder().spec, 256)
    assert [picture.pixels.shape for picture in decoded] == [(400, 200, 3)]
    assert {placement.size_wh for _, placement in inputs} == {(800, 1600)}


def test_thousands_of_tiles_are_refused_before_decoding(monkeypatch):
    Image.new("L", (4000, 3000)).save("large.png")
    monkeypatch.setattr(tiling, "read_image", None)
    with pytest.raises(InputError, match=r"large\.png.*4000×3000.*19,321 pieces"):
        Detector(RectangleFinder(), tile=32)("large.png")


@pytest.mark.parametrize("tile", [-1, 31, 640.5, "640", 10**9])
def test_a_bad_tile_is_refused(tile):
    with pytest.raises(InputError, match="whole pixels"):
        Detector(RectangleFinder(), tile=tile)


def test_the_shipped_model_finds_a_small_cat_on_a_seam_only_with_tiles():
    frame = Image.new("RGB", (2400, 1600), (PAD_VALUE,) * 3)
    frame.paste(Image.open(PHOTO).resize((210, 140)), (300, 240))
    whole, tiled = (load_detector("edge-s", classes=["cat"], tile=tile)(frame) for tile in (None, 480))
    assert len(whole) == 0
    assert_each_once(tiled, [[300, 240, 510, 380]], iou=0.5)


def test_several_cores_give_what_one_does():
    one, two = (Detector(conf=0.05, threads=threads, tile=200)(PHOTO) for threads in (1, 2))
    assert len(one) > 0
    np.testing.assert_array_equal(one.xyxy, two.xyxy)


def test_a_tiled_model_is_explained_on_its_busiest_tile():
    picture = np.asarray(explain(Detector(RectangleFinder(tile=64)), scene([[600, 370, 630, 390]])))
    is_blue = (picture[:420, :560] == (0, 0, 255)).all(axis=2)  # In the first panel.
    assert is_blue.mean() == pytest.approx(30 * 20 / (64 * 48), abs=0.03)


def test_frames_are_tiled_and_tracked(yolov1):
    frames = Path("frames")
    frames.mkdir()
    for number in range(5):
        frame = Image.new("RGB", (1200, 700), (PAD_VALUE,) * 3)
        frame.paste(Image.open(PHOTO).resize((210, 140)), (260 + 15 * number, 60))
        frame.save(frames / f"{number}.jpg")
    out = yolov1("detect", frames, "--tile", 480, "--track", "--classes", "cat", "--json").out
    ids = [[each["id"] for each in json.loads(line)["detections"]] for line in out.splitlines()]
    assert ids[-1] == ids[-2] == [1]
    assert yolov1("detect", frames, "--tile", 8).status == 2


def test_a_video_is_tiled_and_too_many_tiles_stop_it_at_once():
    video = write_video(Path("a.mp4"), [np.zeros((720, 1280, 3), np.uint8)] * 3)
    network, inputs = RectangleFinder(), []
    network.output = lambda pixels: inputs.append(pixels) or np.zeros((6, 8, 6), np.float32)
    assert len(list(Detector(network, tile=700).stream(video))) == 3
    assert len(inputs) == 3 * (1 + 2 * 2)
    with pytest.raises(InputError, match="Use larger tiles"):
        list(Detector(network, tile=32).stream(video, on_error=print))
