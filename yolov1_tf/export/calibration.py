"""Turning example images into the network inputs that set int8's ranges."""

from __future__ import annotations

import logging
import math
import random
from typing import NamedTuple, Sequence

import numpy as np

from yolov1_edge.errors import InputError
from yolov1_edge.images import read_image
from yolov1_edge.parallel import ordered_map
from yolov1_edge.preprocessing import Placement
from yolov1_edge.spec import ModelSpec
from yolov1_edge.tiling import network_inputs
from yolov1_tf.datasets.photo import PHOTO
from yolov1_tf.datasets.record import Record
from yolov1_tf.export.images import Images, read_records

log = logging.getLogger(__name__)

CALIBRATION_INPUTS = 200
_TILED_IMAGES = 50  # A large frame is slow to decode, and gives several inputs.
_MIN_SPREAD = 2.0  # Grey levels.


class Sample(NamedTuple):
    """An image or a tile, as the device feeds it to the network."""

    pixels: np.ndarray
    placement: Placement


def calibration_inputs(images: Images, spec: ModelSpec) -> list[np.ndarray]:
    paths = images.examples[: _TILED_IMAGES if spec.tile else CALIBRATION_INPUTS]
    each = math.ceil(CALIBRATION_INPUTS / len(paths))

    def attempt(record: Record) -> list[Sample]:
        try:
            return samples_of(record, spec, each)
        except InputError as error:
            log.warning("Left out: %s", error)
            return []

    readable = list(filter(None, ordered_map(attempt, read_records(paths, images.catalogs))))
    if 2 * len(readable) < len(paths):
        raise InputError(f"Most of the example images in {paths[0].parent} cannot be read. Give others with --data.")
    samples = [sample for group in readable for sample in group]
    if fault := _fault_in(samples):
        raise InputError(
            f"The example images in {paths[0].parent} are {fault}, so the converted model would be wrong. "
            "Give --data varied photos like those that the device will see."
        )
    return [sample.pixels for sample in samples]


def everyday_inputs(spec: ModelSpec, count: int) -> list[np.ndarray]:
    """Return ever closer views of the bundled photo, in which a model for everyday objects is sure of a large one."""
    photo = read_image(PHOTO).pixels
    height, width, _ = photo.shape
    views = (photo[: round(share * height), : round(share * width)] for share in np.linspace(1, 0.6, count))
    return [network_inputs(view, spec, tile=0)[0][0].copy() for view in views]


def samples_of(record: Record, spec: ModelSpec, most: int) -> list[Sample]:
    """Return the image as one input, or for a model that uses tiles up to `most` of the inputs that it is cut into.

    Those that show an object come first, since most tiles of a large frame are empty and say little about the peaks.
    """
    samples = [Sample(*each) for each in network_inputs(record.path, spec, spec.tile)]
    random.Random(record.path.name).shuffle(samples)
    samples.sort(key=lambda sample: not _shows_an_object(sample, record))
    return [Sample(pixels.copy(), placement) for pixels, placement in samples[:most]]  # A tile is a view of the frame.


def _shows_an_object(sample: Sample, record: Record) -> bool:
    xyxy = sample.placement.to_input(record.xyxy)
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
    return bool(((centres > 0) & (centres < 1)).all(axis=1).any())


def _fault_in(samples: Sequence[Sample]) -> str:
    coarse = np.stack([_coarse_grid(sample) for sample in samples]).astype(np.float32)
    if np.median(coarse.std(axis=(1, 2))) < _MIN_SPREAD:
        return "blank"
    return "all alike" if coarse.std(axis=0).max() < _MIN_SPREAD else ""


def _coarse_grid(sample: Sample, side: int = 64) -> np.ndarray:
    """Pick a grid of the image's own pixels. A letterbox's bars would make a black image look varied."""
    height, width, _ = sample.pixels.shape
    whole_image = np.array([[0, 0, *sample.placement.size_wh]])
    left, top, right, bottom = sample.placement.to_input(whole_image)[0].clip(0, 1)
    steps = (np.arange(side) + 0.5) / side
    columns = (width * (left + (right - left) * steps)).astype(int)
    rows = (height * (top + (bottom - top) * steps)).astype(int)
    return sample.pixels[rows[:, None], columns]
