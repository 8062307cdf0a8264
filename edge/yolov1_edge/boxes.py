"""Box overlap and non-maximum suppression."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

MAX_DETECTIONS = 300
_BLOCK = 128


def pairwise_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the (n, m) intersection over union of (n, 4) and (m, 4) xyxy boxes."""
    left, top, right, bottom = first.T[:, :, None]
    other_left, other_top, other_right, other_bottom = second.T
    shared = np.maximum(np.minimum(right, other_right) - np.maximum(left, other_left), 0)
    shared = shared * np.maximum(np.minimum(bottom, other_bottom) - np.maximum(top, other_top), 0)
    union = (right - left) * (bottom - top) + (other_right - other_left) * (other_bottom - other_top) - shared
    return shared / np.maximum(union, 1e-12)


def suppress(xyxy: np.ndarray, box_id: np.ndarray, class_id: np.ndarray, iou: float) -> list[int]:
    """Greedy per-class NMS over (box, class) pairs sorted best first. Returns the positions of the pairs kept.

    Classes share their boxes, so overlaps are computed once, a block of boxes at a time as they are needed.
    Sets of boxes are Python integers, a bit a box, which makes the sequential part cheap.
    """
    overlaps: dict[int, np.ndarray] = {}
    suppressed: dict[int, int] = defaultdict(int)
    kept = []
    for position, (box, label) in enumerate(zip(box_id.tolist(), class_id.tolist())):
        if suppressed[label] >> box & 1:
            continue
        kept.append(position)
        if len(kept) == MAX_DETECTIONS:
            break
        block, row = divmod(box, _BLOCK)
        if block not in overlaps:
            overlapping = pairwise_iou(xyxy[block * _BLOCK : (block + 1) * _BLOCK], xyxy) > iou
            overlaps[block] = np.packbits(overlapping, axis=1, bitorder="little")
        suppressed[label] |= int.from_bytes(overlaps[block][row].tobytes(), "little")
    return kept
