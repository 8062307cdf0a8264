"""Labels that a model's detections cast doubt on: a wrong class, a missing box, or a badly placed box.

Each label, and each detection that matches no label, is described by a few clues. A weighted sum of its clues gives
the log-odds that a person made a mistake there. This is logistic regression.
"""

from __future__ import annotations

import math
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np

from yolov1_edge.boxes import pairwise_iou
from yolov1_edge.detections import Detections
from yolov1_tf.datasets.record import Record
from yolov1_tf.evaluation.matching import LOOSE_IOU, MATCH_IOU, box_areas, class_ids, relative_sizes
from yolov1_tf.evaluation.mistakes import Thing

WRONG_CLASS, MISSING_BOX, BADLY_PLACED = "wrong class", "missing box", "badly placed box"
# From `python benchmarks/suspects.py --fit`, on mistakes planted in the held-out part of VOC2007 trainval.
WEIGHTS = {
    WRONG_CLASS: {
        "base": -5.5,
        "own score": -0.8,
        "rival score": 0.6,
        "size": 0.6,
        "own class nearby": -1.5,
        "rival class nearby": 1.3,
    },
    MISSING_BOX: {
        "base": -3.4,
        "score": 1.1,
        "size": 1.1,
        "inside a label": -2.6,
        "around a label": -1.8,
        "on another class": -3.1,
        "own class nearby": 1.1,
        "bare image": 1.0,
    },
    BADLY_PLACED: {"base": -4.4, "score": 1.3, "size": 1.4, "own score": -0.4, "overlap": -4.2, "crowd": -1.5},
}
MIN_LIKELIHOOD = 0.02
_FAINT = 0.002  # Scores under this all mean the same: nothing was seen.
_WORTH_A_LOOK = 0.05  # A detection that scores less casts no doubt.
_MOST_PAIRS = 1 << 22  # Of a detection and an object, in one image. Beyond it, the weakest detections are not used.


class Suspect(NamedTuple):
    """A label and the detection that disputes it. A missing box has no label."""

    image: int
    reason: str
    likelihood: float
    label: Thing | None
    guess: Thing

    def to_dict(self, records: Sequence[Record]) -> dict[str, Any]:
        return {
            "source": str(records[self.image].path),
            "reason": self.reason,
            "likelihood": round(self.likelihood, 4),
            "label": _described(self.label) if self.label else None,
            "detection": {**_described(self.guess), "score": round(self.guess.score, 4)},
        }


class Doubt(NamedTuple):
    """A place where a label may be wrong: the positions of an object (or None) and a detection, with the clues."""

    image: int
    reason: str
    target: int | None
    row: int
    clues: dict[str, float]

    @property
    def log_odds(self) -> float:
        weights = WEIGHTS[self.reason]
        return weights["base"] + sum(weights[name] * value for name, value in self.clues.items())


class _Norms(NamedTuple):
    """What is usual in this data, so that one set of weights serves any."""

    size: float  # The median object's.
    empty_share: float  # Of the images, those with no label.


def find_suspects(records: Sequence[Record], found: Sequence[Detections]) -> list[Suspect]:
    """Return each image's most doubtful label, likeliest first."""
    worst: dict[int, Doubt] = {}
    for doubt in sorted(find_doubts(records, found), key=lambda each: -each.log_odds):
        worst.setdefault(doubt.image, doubt)
    suspects = []
    for doubt in worst.values():
        likelihood = 0.5 + 0.5 * math.tanh(doubt.log_odds / 2)  # The sigmoid.
        if likelihood < MIN_LIKELIHOOD:
            break
        record, target = records[doubt.image], doubt.target
        label = None if target is None else Thing(record.names[target], record.xyxy[target])
        ((xyxy, score, _, name),) = found[doubt.image][doubt.row]
        suspects.append(Suspect(doubt.image, doubt.reason, likelihood, label, Thing(name, np.array(xyxy), score)))
    return suspects


def find_doubts(records: Sequence[Record], found: Sequence[Detections]) -> Iterator[Doubt]:
    sizes = np.concatenate([record.sizes for record in records])
    empty = sum(not record.names for record in records)
    norms = _Norms(float(np.median(sizes)), (empty + 1) / (len(records) + 1))
    for image, (record, detections) in enumerate(zip(records, found)):
        most = _MOST_PAIRS // max(1, len(record.names))
        if len(detections):
            scene = _Scene(image, record, detections[:most] if len(detections) > most else detections, norms)
            yield from scene.wrong_classes()
            yield from scene.missing_boxes()
            yield from scene.badly_placed_boxes()


class _Scene:
    """One image's labels beside its detections. Each matrix has a row for a detection and a column for an object."""

    def __init__(self, image: int, record: Record, detections: Detections, norms: _Norms) -> None:
        self.image, self.record, self.detections, self.norms = image, record, detections, norms
        self.scores = detections.confidence.astype(float)
        self.sizes = relative_sizes(detections.xyxy, record.size_wh)
        self.true_class = class_ids(record.names, detections.class_names)
        self.same_class = detections.class_id[:, None] == self.true_class
        self.overlap = pairwise_iou(detections.xyxy, record.xyxy)
        self.own_overlap = self.overlap * self.same_class
        self.best_own_overlap = self.own_overlap.max(axis=1, initial=0)

    def wrong_classes(self) -> Iterator[Doubt]:
        """Doubt each label on which the model sees another class, unless a label of that class explains it."""
        explained = self.best_own_overlap[:, None] >= np.maximum(MATCH_IOU, self.overlap - 0.1)
        # A detection speaks against a label with its whole score at an IoU of 0.65, and not at all at 0.2.
        rivals = self.scores[:, None] * ((self.overlap - 0.2) / 0.45).clip(0, 1) * ~(self.same_class | explained)
        own_scores, sizes = self._best_own_scores(LOOSE_IOU), self.record.sizes
        for target, row in enumerate(rivals.argmax(axis=0).tolist()):
            untaught = self.true_class[target] < 0  # The model can only take such an object for something else.
            if untaught or self.record.difficult[target] or rivals[row, target] < _FAINT:
                continue
            clues = {
                "own score": _logit(own_scores[target]),
                "rival score": _logit(rivals[row, target]),
                "size": self._bigness(sizes[target]),
                "own class nearby": float((self.true_class == self.true_class[target]).sum() > 1),
                "rival class nearby": float(self.same_class[row].any()),
            }
            yield Doubt(self.image, WRONG_CLASS, target, row, clues)

    def missing_boxes(self) -> Iterator[Doubt]:
        """Doubt the labels wherever a detection has none. Parts and groups of labelled objects count for less."""
        rows = self._unlabelled_rows()
        boxes, overlap, same_class = self.detections.xyxy[rows], self.overlap[rows], self.same_class[rows]
        areas, label_areas = box_areas(boxes)[:, None] + 1e-9, box_areas(self.record.xyxy)
        shared_areas = overlap / (1 + overlap) * (areas + label_areas) * same_class
        columns = {
            "inside a label": (shared_areas / areas).max(axis=1, initial=0),
            "around a label": (shared_areas / label_areas).max(axis=1, initial=0),
            "on another class": (overlap * ~same_class).max(axis=1, initial=0),
            "own class nearby": same_class.any(axis=1),
        }
        # An image without any label is surprising where such images are rare.
        bare = 0.0 if self.record.names else -math.log(self.norms.empty_share)
        for at, row in enumerate(rows.tolist()):
            clues = {name: float(column[at]) for name, column in columns.items()}
            yield Doubt(self.image, MISSING_BOX, None, row, {**self._clues_of(row), **clues, "bare image": bare})

    def badly_placed_boxes(self) -> Iterator[Doubt]:
        """Doubt each label that a detection of its class touches without fitting it."""
        rows, own_scores = self._unlabelled_rows(), self._best_own_scores(MATCH_IOU)
        for row in rows[self.best_own_overlap[rows] > LOOSE_IOU].tolist():
            target = int(self.own_overlap[row].argmax())
            clues = {
                "own score": _logit(own_scores[target]),
                "overlap": float(self.overlap[row, target]),
                "crowd": math.log(np.count_nonzero(self.own_overlap[row])),
            }
            if not self.record.difficult[target]:
                yield Doubt(self.image, BADLY_PLACED, target, row, {**self._clues_of(row), **clues})

    def _unlabelled_rows(self) -> np.ndarray:
        return np.flatnonzero((self.scores >= _WORTH_A_LOOK) & (self.best_own_overlap < MATCH_IOU))

    def _best_own_scores(self, overlap: float) -> np.ndarray:
        """Return each object's best score among the detections of its class that overlap it this much."""
        return (self.scores[:, None] * (self.own_overlap >= overlap)).max(axis=0)

    def _clues_of(self, row: int) -> dict[str, float]:
        return {"score": _logit(self.scores[row]), "size": self._bigness(self.sizes[row])}

    def _bigness(self, size: float) -> float:
        return math.log(min(max(size / self.norms.size, 0.1), 3))


def _logit(score: float) -> float:
    score = min(max(score, _FAINT), 0.98)
    return math.log(score / (1 - score))


def _described(thing: Thing) -> dict[str, Any]:
    return {"class": thing.name, "xyxy": [round(edge, 1) for edge in thing.xyxy.tolist()]}
