"""Choosing the images that set int8's ranges, and those that check the result."""

from __future__ import annotations

import logging
import random
from pathlib import Path
from typing import NamedTuple, Sequence

import numpy as np

from yolov1_edge.errors import InputError
from yolov1_edge.parallel import ordered_map
from yolov1_edge.preprocessing import preprocess
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.folder import Folder
from yolov1_tf.datasets.reading import TRAINING, NoAnnotations, choose_split, open_catalogs
from yolov1_tf.runs import Run

log = logging.getLogger(__name__)

CALIBRATION_IMAGES = 200
CHECK_IMAGES = 40
_MIN_SPREAD = 2.0  # Grey levels.


class Samples(NamedTuple):
    """Images as the device feeds them to the network."""

    calibration: list[np.ndarray]
    check: list[np.ndarray]


def candidate_images(model: Path, data: Sequence[str | Path], split: str | None) -> list[Path]:
    """List the training images of `data`, which may be plain folders, or else of the run that made `model`."""
    if not data:
        run = Run(model.parent)
        if not run.split:
            raise InputError(f"int8 needs example images, and {model} is not in a run folder. Give them with --data.")
        if not split:
            log.info("Calibrating on the training images of %s", run.path)
            return [Path(image) for image in run.split["train"]]
        data = run.settings.data
    images = []
    for source in data:
        try:
            for catalog in open_catalogs([source]):
                name, members = choose_split(catalog, [split] if split else TRAINING)
                log.info("Calibrating on %s: split '%s'", catalog.root, name)
                images += members
        except NoAnnotations:
            log.info("Calibrating on the unlabelled images in %s", source)
            images += Folder(Path(source)).images
    if not images:
        raise InputError(f"There are no images in {', '.join(map(str, data))}. Give --data some typical photos.")
    return images


def draw_samples(images: Sequence[Path], spec: ModelSpec) -> Samples:
    def attempt(path: Path) -> np.ndarray | InputError:
        try:
            return preprocess(path, spec)[0]
        except InputError as error:
            return error

    chosen = random.Random(0).sample(list(images), min(len(images), CALIBRATION_IMAGES + CHECK_IMAGES))
    results = list(ordered_map(attempt, chosen))
    pixels = [result for result in results if not isinstance(result, InputError)]
    errors = [result for result in results if isinstance(result, InputError)]
    if len(errors) > len(pixels):
        raise InputError(f"Most calibration images cannot be read; give others with --data. {errors[0]}")
    for error in errors:
        log.warning("Left out: %s", error)
    coarse = np.stack([each[::4, ::4] for each in pixels]).astype(np.float32)
    blank, alike = np.median(coarse.std(axis=(1, 2))) < _MIN_SPREAD, coarse.std(axis=0).max() < _MIN_SPREAD
    if blank or alike:
        raise InputError(
            f"The calibration images in {chosen[0].parent} are {'blank' if blank else 'all alike'}, so the int8 "
            "model would be wrong. Give --data varied photos like those that the device will see."
        )
    held = max(1, min(CHECK_IMAGES, len(pixels) // 5))
    return Samples(pixels[held:], pixels[:held])
