"""Choosing what to train on and what to validate on, with no photo on both sides."""

from __future__ import annotations

import hashlib
import itertools
import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Sequence

import numpy as np

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.duplicates import duplicate_groups
from yolov1_tf.datasets.reading import TRAINING, choose_split, read_images, split_images
from yolov1_tf.datasets.record import Catalog, Dataset, Problem, Record
from yolov1_tf.datasets.seen import NOTHING_SEEN, Seen
from yolov1_tf.datasets.thumbnails import thumbnails_of

log = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.15
MAX_HELD_OUT = 250


class Splits(NamedTuple):
    """`train.problems` names everything that was left out of either side."""

    train: Dataset
    validation: Dataset
    seen: Seen  # What the model will have been trained on: `train`, and whatever it had seen before.


def decode_all(dataset: Dataset) -> tuple[Dataset, dict[Path, np.ndarray]]:
    """Decode every image once. Returns the data set without those that fail, and thumbnails of the rest."""
    thumbnails, failures = thumbnails_of([record.path for record in dataset.records])
    problems = [Problem("image", message, (path,)) for path, message in failures.items()]
    readable = [record for record in dataset.records if record.path in thumbnails]
    return Dataset(readable, dataset.class_names, dataset.problems + problems), thumbnails


def split_for_training(
    catalogs: Sequence[Catalog],
    split: str | None,
    val_split: str | None,
    seed: int,
    seen_before: Seen = NOTHING_SEEN,
    max_held_out: int = MAX_HELD_OUT,
) -> Splits:
    """Return checked training and validation data. A source with no separate validation split gives up a slice.

    Args:
        seen_before: what the starting model was trained on. Validation avoids those images if there are others.
        max_held_out: the largest slice that one source gives up. A larger slice includes the default one.
    """
    everything, trained, to_slice = _read_sources(catalogs, split, val_split)
    everything, thumbnails = decode_all(everything)
    records = everything.records
    groups = duplicate_groups(records, thumbnails)
    familiar = {groups[record.path] for record in itertools.compress(records, seen_before.recognises(records))}

    held: set[int] = set()
    for images in to_slice:
        ordered = sorted((image for image in images if image in groups), key=lambda image: _lot(image, seed))
        held |= _hold_out([groups[image] for image in ordered], familiar, max_held_out)
    held -= _needed_for_training([record for record in records if record.path in trained], groups, held)
    train = [record for record in records if record.path in trained and groups[record.path] not in held]
    trained_groups = {groups[record.path] for record in train}
    validation = [record for record in records if groups[record.path] not in trained_groups]
    if copies := len(records) - len(train) - len(validation):
        log.warning("Not validating on %d images that are copies of training images.", copies)
    if held:
        count = sum(group in held for group in groups.values())
        log.info("Holding out %d images for validation, chosen by seed %d", count, seed)

    fresh = [record for record in validation if groups[record.path] not in familiar]
    if len(fresh) < len(validation):
        if any(record.countable_names for record in fresh):
            log.info("Not validating on %d images that the starting model has seen.", len(validation) - len(fresh))
            validation = fresh
        else:
            log.warning("The starting model was trained on the validation images, so their scores will be too high.")
    seen = seen_before | Seen.of(train, thumbnails)
    return Splits(replace(everything, records=train), Dataset(validation, everything.class_names), seen)


def _read_sources(
    catalogs: Sequence[Catalog], split: str | None, val_split: str | None
) -> tuple[Dataset, set[Path], list[list[Path]]]:
    """Return both sides' records, the training splits' images, and those of each source that must give up a slice."""
    everything = Dataset()
    trained: set[Path] = set()
    validated: set[Path] = set()
    to_slice = []
    named_validation = val_split if val_split != "none" else None
    labelled = [catalog for catalog in catalogs if not catalog.is_background]
    if named_validation and not any(split_images(catalog, named_validation) for catalog in labelled):
        choose_split(labelled[0], [named_validation])  # Raises, listing the splits that exist.
    for catalog in catalogs:
        name, images = choose_split(catalog, [split] if split else TRAINING)
        if (val_split or "val") in catalog.missing_splits:
            raise InputError(catalog.missing_splits[val_split or "val"])
        known = set(images)
        separate = [image for image in split_images(catalog, val_split or "val") or [] if image not in known]
        log.info("Training on %s: split '%s', %d images", catalog.root, name, len(images))
        if separate:
            log.info("Validating on its split '%s', %d images", val_split or "val", len(separate))
        elif not val_split or (named_validation and catalog.is_background):
            to_slice.append(images)
        everything += read_images(catalog, images + separate)
        trained.update(images)
        validated.update(separate)
    if named_validation and not validated - trained:
        raise InputError(f"Every image of split '{val_split}' is trained on. Choose another, or omit --val-split.")
    return everything, trained, to_slice


def _needed_for_training(records: Sequence[Record], groups: dict[Path, int], held: set[int]) -> set[int]:
    """Return the `held` groups without which training would see no example of some class."""
    taught = {name for record in records if groups[record.path] not in held for name in record.countable_names}
    needed = set()
    for record in records:
        if not taught.issuperset(record.countable_names):
            needed.add(groups[record.path])
            taught.update(record.countable_names)
    return needed


def _lot(image: Path, seed: int) -> bytes:
    """Draw by file name, so that the choice survives moving the data or adding other sources."""
    return hashlib.sha256(f"{seed}/{image.name}".encode(errors="replace")).digest()


def _hold_out(image_groups: list[int], familiar: set[int], most: int) -> set[int]:
    """Pick whole groups of copies, given each image's group in the order of the draw."""
    sizes = Counter(image_groups)  # Its keys keep that order.
    wanted = min(most, max(1, round(HELD_OUT_SHARE * len(image_groups))), len(image_groups) - 1)

    def top_up(held: set[int], candidates: Sequence[int], total: int) -> set[int]:
        held, room = set(held), total - sum(sizes[group] for group in held)
        for group in candidates:
            if group not in held and sizes[group] <= room:
                held.add(group)
                room -= sizes[group]
        return held

    drawn = top_up(set(), list(sizes), min(wanted, MAX_HELD_OUT))
    drawn = top_up(drawn, list(sizes), wanted)
    if drawn.isdisjoint(familiar):
        return drawn
    # New images take the familiar ones' places. They are also what there is to learn, so half of them always stay.
    spare = [group for group in sizes if group not in familiar and group not in drawn]
    return top_up(drawn - familiar, spare[: len(spare) // 2], wanted) or drawn
