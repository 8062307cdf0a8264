"""How far two models make the same detections. It needs no labels."""

from __future__ import annotations

from typing import Iterator, NamedTuple, Sequence

import numpy as np

from yolov1_edge.boxes import pairwise_iou
from yolov1_edge.detections import Detections
from yolov1_edge.detector import DEFAULT_CONF
from yolov1_tf.evaluation.matching import MATCH_IOU, class_ids


class Agreement(NamedTuple):
    """Of the detections that either model scores 0.25 or more. Each needs a partner of its own."""

    detections: int
    matched: int
    mean_iou: float  # Between partners.
    mean_score_gap: float
    disputes: np.ndarray  # For each image, the scores of its unmatched detections and its partners' gaps, added up.

    @property
    def share(self) -> float:
        return self.matched / self.detections if self.detections else 1.0

    def to_dict(self) -> dict[str, float]:
        return {"share": self.share, **{name: getattr(self, name) for name in self._fields[:-1]}}


def measure_agreement(first: Sequence[Detections], second: Sequence[Detections]) -> Agreement:
    """A box that merely crosses the threshold is no disagreement, so its partner may score half as much."""
    detections, overlaps, gaps, disputes = 0, [], [], np.zeros(len(first))
    for image, both in enumerate(zip(first, second)):
        found = [each[each.confidence >= DEFAULT_CONF / 2] for each in both]
        for own, other in (found, found[::-1]):
            for score, partner, overlap in _partners(own[own.confidence >= DEFAULT_CONF], other):
                detections += 1
                if partner is None:
                    disputes[image] += score
                    continue
                overlaps.append(overlap)
                gaps.append(abs(score - float(other.confidence[partner])))
                disputes[image] += gaps[-1] / 2  # A pair is met from both sides.
    pairs = len(overlaps)
    return Agreement(detections, pairs, sum(overlaps) / max(pairs, 1), sum(gaps) / max(pairs, 1), disputes)


def _partners(own: Detections, other: Detections) -> Iterator[tuple[float, int | None, float]]:
    """Yield each of `own`'s scores, with the position of its partner in `other`, or None, and their IoU."""
    free = np.ones(len(other), bool)
    other_class = class_ids(other.class_name.tolist(), own.class_names)
    for box, score, class_id in zip(own.xyxy, own.confidence.tolist(), own.class_id.tolist()):
        overlaps = pairwise_iou(box[None], other.xyxy)[0] * (free & (other_class == class_id))
        if overlaps.max(initial=0) < MATCH_IOU:
            yield score, None, 0.0
        else:
            partner = int(overlaps.argmax())
            free[partner] = False
            yield score, partner, float(overlaps[partner])
