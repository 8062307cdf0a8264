"""Every mistake that a model makes at one threshold, and the confusion matrix that counts them."""

from __future__ import annotations

from collections import Counter
from typing import Any, Collection, NamedTuple, Sequence

import numpy as np

from yolov1_edge.boxes import pairwise_iou
from yolov1_edge.detections import Detections
from yolov1_tf.datasets.record import Record
from yolov1_tf.evaluation.matching import LOOSE_IOU, MATCH_IOU, class_ids, match


class Thing(NamedTuple):
    """A labelled or a detected object."""

    name: str
    xyxy: np.ndarray
    score: float = 0.0  # A detection's.


class Mistake(NamedTuple):
    """A false alarm has no `label`, a miss has no `guess`, and a confusion has both."""

    image: int
    label: Thing | None
    guess: Thing | None
    badness: float
    loose: bool = False  # A false alarm that touches an object of its class: a poorly placed box, or a second one.

    @property
    def names(self) -> tuple[str | None, str | None]:
        return self.label.name if self.label else None, self.guess.name if self.guess else None


class Mistakes(NamedTuple):
    """The lists are worst first: the surest wrong detections, and the plainest objects that were missed."""

    found: Counter[str]
    false_alarms: list[Mistake]
    misses: list[Mistake]
    confusions: list[Mistake]

    def confusion_counts(self) -> Counter[tuple[str | None, str | None]]:
        """Count each pair of a label and a guess. None is the background."""
        counts: Counter[tuple[str | None, str | None]] = Counter({(name, name): n for name, n in self.found.items()})
        counts.update(each.names for each in self.false_alarms + self.misses + self.confusions)
        return counts

    def confusion_matrix(self) -> dict[str, Any]:
        """A row is a label and a column a guess. The last of each is the background."""
        counts = self.confusion_counts()
        names = sorted({name for pair in counts for name in pair if name is not None})
        matrix = [[counts[label, guess] for guess in (*names, None)] for label in (*names, None)]
        return {"classes": [*names, "background"], "matrix": matrix}


def find_mistakes(
    records: Sequence[Record], found: Sequence[Detections], conf: float, classes: Collection[str]
) -> Mistakes:
    """An object can only be missed if it is of one of `classes`, but any can be mistaken for another class."""
    mistakes = Mistakes(Counter(), [], [], [])
    for image, (record, detections) in enumerate(zip(records, found)):
        _add_image(mistakes, image, record, detections, conf, classes)
    for kind in (mistakes.false_alarms, mistakes.misses, mistakes.confusions):
        kind.sort(key=lambda each: -each.badness)
    return mistakes


def _add_image(
    mistakes: Mistakes, image: int, record: Record, detections: Detections, conf: float, classes: Collection[str]
) -> None:
    target, correct, ignored = match(record, detections)
    shown = detections.confidence >= conf
    mistakes.found.update(record.names[index] for index in target[correct & shown].tolist())
    unfound = ~record.difficult
    unfound[target[correct & shown]] = False

    wrong = detections[shown & ~correct & ~ignored]
    true_class = class_ids(record.names, detections.class_names)
    for box, (_, score, class_id, name) in zip(wrong.xyxy, wrong):
        guess, overlaps = Thing(name, box, score), pairwise_iou(box[None], record.xyxy)[0]
        on_others = overlaps * (unfound & (true_class != class_id))
        if on_others.max(initial=0) >= MATCH_IOU:
            taken = int(on_others.argmax())
            unfound[taken] = False
            mistakes.confusions.append(Mistake(image, Thing(record.names[taken], record.xyxy[taken]), guess, score))
        else:
            loose = bool((overlaps[true_class == class_id] > LOOSE_IOU).any())
            mistakes.false_alarms.append(Mistake(image, None, guess, score, loose))

    # The worst miss is a large object that did not come near the threshold.
    nearness = np.zeros(len(record.names))
    nearness[target[correct & ~shown]] = detections.confidence[correct & ~shown] / conf
    badness = record.sizes * (1 - nearness) ** 2
    for index in np.flatnonzero(unfound).tolist():
        if record.names[index] in classes:
            label = Thing(record.names[index], record.xyxy[index])
            mistakes.misses.append(Mistake(image, label, None, float(badness[index])))
