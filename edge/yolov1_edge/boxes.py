"""Box overlap and non-maximum suppression."""

from __future__ import annotations

from collections import defaultdict
from typing import Iterable, Sequence, Tuple

import numpy as np

MAX_DETECTIONS = 300
VOTING_SHARE = 0.5  # A box votes only if it scores at least this share of the kept box's score.

Scored = Tuple[float, int, Sequence[float]]  # A score, a class and an xyxy box.


def pairwise_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the (n, m) intersection over union of (n, 4) and (m, 4) xyxy boxes."""
    left, top, right, bottom = first.T[:, :, None]
    other_left, other_top, other_right, other_bottom = second.T
    shared = np.maximum(np.minimum(right, other_right) - np.maximum(left, other_left), 0)
    shared = shared * np.maximum(np.minimum(bottom, other_bottom) - np.maximum(top, other_top), 0)
    union = (right - left) * (bottom - top) + (other_right - other_left) * (other_bottom - other_top) - shared
    return shared / np.maximum(union, 1e-12)


def suppress(ranked: Iterable[Scored], iou: float, conf: float = 0.0, voting: bool = False) -> list[Scored]:
    """Greedy NMS, best first: keep each box that scores `conf` and overlaps no kept box of its class by over `iou`.

    With `voting`, a kept box becomes the average of itself and the boxes that it suppresses, in which those that
    overlap it most weigh most. A frame has only a few boxes, and for those plain Python is quicker than numpy.
    """
    kept: list[Scored] = []
    kept_by_class: dict[int, list[tuple[float, float, float, float, float, int]]] = defaultdict(list)
    votes: dict[int, list[tuple[float, Sequence[float]]]] = defaultdict(list)  # By the kept box's position.
    for candidate in ranked:
        score, class_id, box = candidate
        full = len(kept) == MAX_DETECTIONS
        if full and (not voting or score < VOTING_SHARE * kept[-1][0]):
            break
        left, top, right, bottom = box
        area = (right - left) * (bottom - top)
        for kept_left, kept_top, kept_right, kept_bottom, kept_area, position in kept_by_class[class_id]:
            if left >= kept_right or right <= kept_left or top >= kept_bottom or bottom <= kept_top:
                continue
            # These conditionals are min and max, whose calls would double the time of the whole loop.
            width = (right if right < kept_right else kept_right) - (left if left > kept_left else kept_left)
            height = (bottom if bottom < kept_bottom else kept_bottom) - (top if top > kept_top else kept_top)
            overlap = width * height / (area + kept_area - width * height)
            if overlap > iou:
                if voting and score >= VOTING_SHARE * kept[position][0]:
                    votes[position].append(((overlap - iou) / (1 - iou), box))
                break
        else:
            if score >= conf and area > 0 and not full:
                kept_by_class[class_id].append((left, top, right, bottom, area, len(kept)))
                kept.append(candidate)
    for position, voters in votes.items():
        score, class_id, box = kept[position]
        kept[position] = score, class_id, _weighted_mean([(1.0, box), *voters])
    return kept


def _weighted_mean(weighted_boxes: Iterable[tuple[float, Sequence[float]]]) -> Sequence[float]:
    total = lefts = tops = rights = bottoms = 0.0
    for weight, (left, top, right, bottom) in weighted_boxes:
        total += weight
        lefts += weight * left
        tops += weight * top
        rights += weight * right
        bottoms += weight * bottom
    return lefts / total, tops / total, rights / total, bottoms / total
