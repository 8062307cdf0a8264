"""Matching detections to labelled objects, as the PASCAL VOC devkit does."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache
from typing import Collection, Dict, List, NamedTuple, Sequence

import numpy as np

from yolov1_edge.boxes import pairwise_iou
from yolov1_edge.detections import Detections
from yolov1_edge.errors import InputError
from yolov1_tf.datasets.record import Record

MATCH_IOU = 0.5
LOOSE_IOU = 0.1  # From here up to MATCH_IOU, a box is on its object but poorly placed.
_PAIRS_AT_ONCE = 1 << 16  # A tiled frame can have thousands of detections and of objects.


class Match(NamedTuple):
    """What became of each of one image's detections."""

    target: np.ndarray  # The object of its class that it overlaps most, or -1 if that is by less than MATCH_IOU.
    correct: np.ndarray
    ignored: np.ndarray  # It lies on a difficult object, so it is neither right nor wrong.


class Ranking(NamedTuple):
    """One class's detections over a data set, best first, without those that hit a difficult object."""

    score: np.ndarray
    correct: np.ndarray
    image: np.ndarray
    objects: np.ndarray  # How many objects each image has.
    row: np.ndarray | None = None  # Each detection's position among its image's.
    size: np.ndarray | None = None  # As `Record.sizes`: its object's if it is correct, and else its own.

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Return recall and precision after each detection."""
        hits = np.cumsum(self.correct)
        return hits / self.objects.sum(), hits / np.arange(1, len(hits) + 1)


Rankings = Dict[str, List[Ranking]]  # For each class, one for each IoU that the metric tries.


def countable_classes(records: Sequence[Record]) -> list[str]:
    names = sorted({name for record in records for name in record.countable_names})
    if not names:
        raise InputError("These images have no labelled objects to score against. Choose another --split.")
    return names


def class_ids(names: Sequence[str], class_names: tuple[str, ...]) -> np.ndarray:
    """Return each name's position in `class_names`, or -1."""
    positions = _positions(class_names)
    return np.array([positions.get(name, -1) for name in names], int)


@lru_cache(maxsize=4)
def _positions(class_names: tuple[str, ...]) -> dict[str, int]:
    return {name: position for position, name in enumerate(class_names)}


def only_classes(detections: Detections, names: Collection[str]) -> Detections:
    wanted = np.array([name in names for name in detections.class_names], bool)[detections.class_id]
    return detections if wanted.all() else detections[wanted]


def _nearest_of_its_class(record: Record, detections: Detections) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each detection, the object of its class that it overlaps most, and their IoU, which may be 0."""
    nearest, overlap = np.zeros(len(detections), int), np.zeros(len(detections))
    if record.names:
        true_class = class_ids(record.names, detections.class_names)
        step = max(1, _PAIRS_AT_ONCE // len(true_class))
        for start in range(0, len(detections), step):
            rows = slice(start, start + step)
            overlaps = pairwise_iou(detections.xyxy[rows], record.xyxy)
            overlaps *= detections.class_id[rows, None] == true_class
            nearest[rows], overlap[rows] = overlaps.argmax(axis=1), overlaps.max(axis=1)
    return nearest, overlap


def match(record: Record, detections: Detections) -> Match:
    nearest, overlap = _nearest_of_its_class(record, detections)
    hits = np.flatnonzero(overlap >= MATCH_IOU)
    correct, ignored = np.zeros((2, len(detections)), bool)
    ignored[hits] = record.difficult[nearest[hits]]
    # Detections come best first, so the first to hit an object finds it and the rest are duplicates.
    correct[hits[np.unique(nearest[hits], return_index=True)[1]]] = True
    return Match(np.where(overlap >= MATCH_IOU, nearest, -1), correct & ~ignored, ignored)


def rank(records: Sequence[Record], found: Sequence[Detections], classes: Collection[str] = ()) -> dict[str, Ranking]:
    """Rank the detections of `classes`, or else of every class that has a countable object."""
    names = tuple(sorted(classes) or countable_classes(records))
    objects: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(records), np.int32))
    translations: dict[tuple[str, ...], np.ndarray] = {}
    columns = []
    for image, (record, detections) in enumerate(zip(records, found)):
        for name in record.countable_names:
            objects[name][image] += 1
        if detections.class_names not in translations:
            translations[detections.class_names] = class_ids(detections.class_names, names)
        target, correct, ignored = match(record, detections)
        rows = np.flatnonzero(~ignored)
        boxes = detections.xyxy.astype(float)
        boxes[correct] = record.xyxy[target[correct]]
        sizes = relative_sizes(boxes[rows], record.size_wh)
        label = translations[detections.class_names][detections.class_id[rows]]
        columns.append((label, detections.confidence[rows], correct[rows], np.full(len(rows), image), rows, sizes))
    label, score, correct, images, positions, sizes = map(np.concatenate, zip(*columns))
    rankings = {}
    for number, name in enumerate(names):
        rows = np.flatnonzero(label == number)
        rows = rows[np.argsort(-score[rows], kind="stable")]
        rankings[name] = Ranking(score[rows], correct[rows], images[rows], objects[name], positions[rows], sizes[rows])
    return rankings


def box_areas(xyxy: np.ndarray) -> np.ndarray:
    return np.maximum((xyxy[:, 2] - xyxy[:, 0]) * (xyxy[:, 3] - xyxy[:, 1]), 0)


def relative_sizes(xyxy: np.ndarray, size_wh: tuple[int, int]) -> np.ndarray:
    return np.sqrt(box_areas(xyxy) / (size_wh[0] * size_wh[1]))
