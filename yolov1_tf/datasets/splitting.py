"""Choosing what to train on and what to validate on, with no photo on both sides."""

from __future__ import annotations

import hashlib
import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Sequence

import numpy as np
from tqdm import tqdm

from yolov1_edge.errors import InputError
from yolov1_edge.parallel import ordered_map
from yolov1_tf.datasets.duplicates import duplicate_groups, thumbnail
from yolov1_tf.datasets.reading import TRAINING, choose_split, read_images, split_images
from yolov1_tf.datasets.record import Catalog, Dataset, Problem, Record

log = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.15
MAX_HELD_OUT = 250


def decode_all(dataset: Dataset) -> tuple[Dataset, dict[Path, np.ndarray]]:
    """Decode every image once. Returns the data set without those that fail, and thumbnails of the rest."""

    def attempt(record: Record) -> np.ndarray | Problem:
        try:
            return thumbnail(record.path)
        except InputError as error:
            return Problem("image", str(error))

    thumbnails, problems = {}, list(dataset.problems)
    records = tqdm(dataset.records, "Checking images", disable=None, leave=False)
    for record, result in zip(dataset.records, ordered_map(attempt, records)):
        if isinstance(result, Problem):
            problems.append(result)
        else:
            thumbnails[record.path] = result
    readable = [record for record in dataset.records if record.path in thumbnails]
    return Dataset(readable, dataset.class_names, problems), thumbnails


def training_splits(
    catalogs: Sequence[Catalog], split: str | None, val_split: str | None, seed: int
) -> tuple[Dataset, Dataset]:
    """Return checked training and validation data. A source with no separate validation split gives up a slice."""
    everything = Dataset()
    trained: set[Path] = set()
    validated: set[Path] = set()
    to_slice: list[list[Path]] = []
    validating = val_split != "none"
    if validating and val_split and not any(split_images(catalog, val_split) for catalog in catalogs):
        choose_split(catalogs[0], [val_split])  # Raises, listing the splits that exist.
    for catalog in catalogs:
        name, images = choose_split(catalog, [split] if split else TRAINING)
        known = set(images)
        separate = [image for image in split_images(catalog, val_split or "val") or [] if image not in known]
        log.info("Training on %s: split '%s', %d images", catalog.root, name, len(images))
        if separate:
            log.info("Validating on its split '%s', %d images", val_split or "val", len(separate))
        elif not val_split:
            to_slice.append(images)
        everything += read_images(catalog, images + separate)
        everything.problems += catalog.unlabelled_problems()
        trained.update(images)
        validated.update(separate)
    if validating and val_split and not validated - trained:
        raise InputError(f"Every image of split '{val_split}' is trained on. Choose another, or omit --val-split.")
    everything, thumbnails = decode_all(everything)
    groups = duplicate_groups(everything.records, thumbnails)
    held: set[int] = set()
    for images in to_slice:
        held |= _hold_out([image for image in images if image in groups], groups, seed)
    train = [record for record in everything.records if record.path in trained and groups[record.path] not in held]
    seen = {groups[record.path] for record in train}
    validation = [record for record in everything.records if groups[record.path] not in seen]
    copies = len(everything.records) - len(train) - len(validation)
    if copies:
        log.warning("Not validating on %d images that are copies of training images.", copies)
    if held:
        log.info(
            "Holding out %d images for validation, chosen by seed %d", sum(g in held for g in groups.values()), seed
        )
    return replace(everything, records=train), Dataset(validation, everything.class_names)


def _hold_out(images: list[Path], groups: dict[Path, int], seed: int) -> set[int]:
    """Pick whole groups by a hash of file names, so the choice survives moving the data or adding other sources."""
    sizes = Counter(groups[image] for image in images)
    room = min(MAX_HELD_OUT, max(1, round(HELD_OUT_SHARE * len(images))), len(images) - 1)
    held: set[int] = set()
    for image in sorted(
        images, key=lambda path: hashlib.sha256(f"{seed}/{path.name}".encode(errors="replace")).digest()
    ):
        group = groups[image]
        if group not in held and sizes[group] <= room:
            held.add(group)
            room -= sizes[group]
    return held
