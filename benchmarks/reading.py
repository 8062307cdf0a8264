"""The time that it takes to get pixels to the network, against OpenCV's own ways, on one thread where that is possible.

python benchmarks/reading.py --photos VOCdevkit/VOC2007/JPEGImages
"""

from __future__ import annotations

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence
from unittest import mock

import cv2
import numpy as np
from results import save_results

from yolov1_edge import Detector, Sources, resizing
from yolov1_edge.images import read_image
from yolov1_edge.outputs.video import VideoWriter
from yolov1_tf.cli.options import print_table

ROUNDS = 7
PHOTOS = 200
VIDEO_FRAMES = 30


def race(ways: dict[str, Callable[[Any], object]], inputs: Sequence[Any], each: int = 1) -> dict[str, float]:
    """Return each way's median milliseconds for one of the `each` things in an input. The ways take turns."""
    times: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, way in ways.items():
            began = time.perf_counter()
            for item in inputs:
                way(item)
            times[name].append(1000 * (time.perf_counter() - began) / len(inputs) / each)
    return {name: round(float(np.median(samples)), 3) for name, samples in times.items()}


def jpeg_decoding(photos: Sequence[Path]) -> dict[str, float]:
    whole = (10**4, 10**4)  # So that no photo is decoded at a reduced size.
    ways: dict[str, Callable[[Path], np.ndarray]] = {
        "ours": lambda path: read_image(path, whole).pixels,
        "OpenCV": lambda path: cv2.imread(str(path), cv2.IMREAD_COLOR_RGB),
    }
    assert all(np.array_equal(ways["ours"](path), ways["OpenCV"](path)) for path in photos)
    return race(dict(ways), photos)


def frame_resizing(frames: Sequence[np.ndarray], input_hw: tuple[int, int]) -> dict[str, float]:
    def resize_all(resize: Callable[..., np.ndarray], opencv: Any, _: None) -> None:
        with mock.patch.object(resizing, "opencv", lambda: opencv):
            for frame in frames:
                resize(frame, *input_hw)

    ways = {
        "OpenCV": partial(resize_all, resizing.resize, cv2),
        "LiteRT": partial(resize_all, resizing.resize, None),
        "numpy": partial(resize_all, resizing.resize_bilinear, None),
    }
    return race(dict(ways), [None], len(frames))


def video_detection(photo: Path, detector: Detector) -> dict[str, float]:
    """Detect in a 1080p video that pans across the photo."""

    def through_opencv(path: Path) -> Iterator[np.ndarray]:
        capture = cv2.VideoCapture(str(path))
        while (frame := capture.read()[1]) is not None:
            yield frame[..., ::-1]

    large = resizing.resize(read_image(photo).pixels, 1080, 1920 + 8 * VIDEO_FRAMES)
    with tempfile.TemporaryDirectory() as folder:
        with VideoWriter(Path(folder, "video.mp4")) as video:
            for number in range(VIDEO_FRAMES):
                video.write(large[:, 8 * number :][:, :1920], number / 30)
        ways: dict[str, Callable[[Path], object]] = {
            "ours": lambda path: list(detector.map(frame.pixels for frame in Sources(path))),
            "OpenCV": lambda path: list(detector.map(through_opencv(path))),
        }
        return race(ways, [video.path], VIDEO_FRAMES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, required=True, help="a folder of JPEGs")
    parser.add_argument("--model", default="edge-n", help="default: %(default)s")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    photos, detector = sorted(args.photos.glob("*.jpg"))[:PHOTOS], Detector(args.model)
    frames = [resizing.resize(read_image(photo).pixels, 480, 640) for photo in photos[:50]]
    height, width = detector.spec.input_hw
    figures = {
        "decode a JPEG": jpeg_decoding(photos),
        f"resize 640×480 to {width}×{height}": frame_resizing(frames, (height, width)),
        f"detect in a frame of 1080p video with {args.model}": video_detection(photos[0], detector),
    }
    print_table([[f"{task}: {way}", f"{ms} ms"] for task, ways in figures.items() for way, ms in ways.items()])
    save_results("reading", figures)


if __name__ == "__main__":
    main()
