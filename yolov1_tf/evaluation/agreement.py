"""How far two models make the same detections. It needs no labels."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from yolov1_edge.boxes import pairwise_iou
from yolov1_edge.detections import Detections
from yolov1_edge.detector import DEFAULT_CONF

_SAME_IOU = 0.5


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
    detections, pairs, disputes = 0, [], np.zeros(len(first))
    for image, both in enumerate(zip(first, second)):
        found = [each[each.confidence >= DEFAULT_CONF / 2] for each in both]
        for own, other in (found, found[::-1]):
            own = own[own.confidence >= DEFAULT_CONF]
            detections += len(own)
            overlaps = pairwise_iou(own.xyxy, other.xyxy) * (own.class_name[:, None] == other.class_name)
            for score, row in zip(own.confidence.tolist(), overlaps):
                if row.max(initial=0) < _SAME_IOU:
                    disputes[image] += score
                    continue
                partner = row.argmax()
                pairs.append((row[partner], abs(score - other.confidence[partner])))
                disputes[image] += pairs[-1][1] / 2
                overlaps[:, partner] = 0
    iou, gap = np.mean(pairs, axis=0).tolist() if pairs else (0.0, 0.0)
    return Agreement(detections, len(pairs), iou, gap, disputes)
