"""Choosing the images that set int8's ranges, and the others that check the result."""

from __future__ import annotations

import logging
import os
import random
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Sequence

import numpy as np

from yolov1_edge.errors import InputError
from yolov1_edge.parallel import ordered_map
from yolov1_edge.preprocessing import Placement, preprocess
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.folder import Folder
from yolov1_tf.datasets.photo import PHOTO
from yolov1_tf.datasets.reading import TRAINING, NoAnnotations, choose_split, open_catalogs, read_images, split_images
from yolov1_tf.datasets.record import Catalog, Record
from yolov1_tf.runs.folder import Run

log = logging.getLogger(__name__)

CALIBRATION_IMAGES = 200
CHECK_IMAGES = 40
VALIDATION_IMAGES = 250
_MIN_SPREAD = 2.0  # Grey levels.


class Images(NamedTuple):
    """What there is to draw on. The model never trained on `validation`, as far as its run folder tells."""

    training: list[Path]
    validation: list[Path]
    catalogs: list[Catalog]


class Sample(NamedTuple):
    """An image as the device feeds it to the network."""

    path: Path
    pixels: np.ndarray
    placement: Placement
    labels: Record | None = None


class Samples(NamedTuple):
    calibration: list[np.ndarray]
    tuning: list[Path]  # The calibration images and many more, shuffled.
    check: list[Sample]  # In neither of those.
    validated: bool  # Whether the labelled ones in `check` are validation data.


def find_images(model: Path, data: Sequence[str | Path], split: str | None) -> Images:
    """List the images of `data`, which may be plain folders, or else those of the run that made `model`."""
    run = Run(model.parent)
    recorded = run.split or {}
    tested = run.started and run.settings.val_split == "test"  # Nothing is chosen on a test split.
    held_out = [] if tested else [Path(image) for image in recorded.get("validation", [])]
    if not data and recorded and not split:
        images = Images([Path(image) for image in recorded["train"]], held_out, [])
        with suppress(InputError):  # The labels only add to the check.
            images.catalogs.extend(open_catalogs(run.settings.data))
        return images
    trained = {os.path.realpath(image) for image in recorded.get("train", [])}
    images = Images([], [], [])
    for source in data or (run.settings.data if recorded else ()):
        try:
            catalogs = open_catalogs([source])
        except NoAnnotations:
            log.info("Taking the unlabelled images in %s", source)
            images.training.extend(Folder(Path(source)).images)
            continue
        for catalog in catalogs:
            name, members = choose_split(catalog, [split] if split else TRAINING)
            log.info("Taking %s: split '%s'", catalog.root, name)
            held = {*held_out} & catalog.readers.keys() or {*(split_images(catalog, "val") or [])} - {*members}
            held = set() if held.issuperset(members) else held
            images.training.extend(image for image in members if image not in held)
            images.validation.extend(sorted(image for image in held if os.path.realpath(image) not in trained))
            images.catalogs.append(catalog)
    if data and not images.training:
        raise InputError(f"There are no images in {', '.join(map(str, data))}. Give --data some typical photos.")
    return images


def draw_samples(images: Images, spec: ModelSpec, calibrating: bool) -> Samples:
    """Without `calibrating`, images that have gone missing do no harm: the bundled photo can check a float file."""
    training, validation = (random.Random(0).sample(paths, len(paths)) for paths in images[:2])
    samples, errors = _prepare(training[: CHECK_IMAGES + CALIBRATION_IMAGES * calibrating], spec)
    held = len(samples)
    if calibrating:
        if len(errors) > len(samples):
            raise InputError(f"Most calibration images cannot be read; give others with --data. {errors[0]}")
        for error in errors:
            log.warning("Left out: %s", error)
        held = max(1, min(CHECK_IMAGES, len(samples) // 5))
        _refuse_degenerate(samples[held:] or samples)
    unseen = _labelled(_prepare(validation[:VALIDATION_IMAGES], spec)[0], images.catalogs)
    validated = any(sample.labels for sample in unseen)
    check = unseen + (samples[:held] if validated else _labelled(samples[:held], images.catalogs))
    left_out = {sample.path for sample in check}
    return Samples(
        [sample.pixels for sample in samples[held:]],
        [path for path in training if path not in left_out],
        check or _prepare([PHOTO], spec)[0],
        validated,
    )


def _prepare(paths: Sequence[Path], spec: ModelSpec) -> tuple[list[Sample], list[InputError]]:
    def attempt(path: Path) -> Sample | InputError:
        try:
            return Sample(path, *preprocess(path, spec))
        except InputError as error:
            return error

    results = list(ordered_map(attempt, paths))
    return [each for each in results if isinstance(each, Sample)], [e for e in results if isinstance(e, InputError)]


def _labelled(samples: list[Sample], catalogs: Sequence[Catalog]) -> list[Sample]:
    records = {}
    for catalog in catalogs:
        own = [sample.path for sample in samples if sample.path in catalog.readers]
        records.update({record.path: record for record in read_images(catalog, own).records})
    return [sample._replace(labels=records.get(sample.path)) for sample in samples]


def _refuse_degenerate(samples: Sequence[Sample]) -> None:
    coarse = np.stack([_inside(sample) for sample in samples]).astype(np.float32)
    blank = np.median(coarse.std(axis=(1, 2))) < _MIN_SPREAD
    if blank or coarse.std(axis=0).max() < _MIN_SPREAD:
        raise InputError(
            f"The calibration images in {samples[0].path.parent} are {'blank' if blank else 'all alike'}, so the "
            "int8 model would be wrong. Give --data varied photos like those that the device will see."
        )


def _inside(sample: Sample, side: int = 64) -> np.ndarray:
    """Return a grid of the image's own pixels. A letterbox's bars would make a black image look varied."""
    steps = (np.arange(side) + 0.5) / side
    x, y = (
        ((corner + extent * steps) * length).astype(int)
        for corner, extent, length in zip(*sample.placement[1:], sample.pixels.shape[1::-1])
    )
    return sample.pixels[y[:, None], x]
