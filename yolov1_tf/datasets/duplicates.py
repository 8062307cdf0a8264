"""Finding photos that are copies or near copies of each other."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import Sequence

import numpy as np
from PIL import Image

from yolov1_edge.images import read_image

_SIDE = 32
# Two thumbnails are the same photo when no patch differs by more than this many grey levels. A moved object
# changes a few patches a lot, so different scenes from one fixed camera stay apart.
_TOLERANCE = 12
_BANDS = 8


def thumbnail(path: Path) -> np.ndarray:
    """Decode the image, which proves it readable, and return (32, 32) grey levels."""
    pixels = read_image(path, (4 * _SIDE, 4 * _SIDE)).pixels
    return np.asarray(Image.fromarray(pixels).convert("L").resize((_SIDE, _SIDE), Image.Resampling.BOX))


def duplicate_groups(paths: Sequence[Path], thumbnails: Sequence[np.ndarray]) -> list[int]:
    """Return a group number for each image: the position of the first of its near duplicates."""
    leaders = list(range(len(paths)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    def join(first: int, second: int) -> None:
        low, high = sorted((leader(first), leader(second)))
        leaders[high] = low

    originals: dict[str, int] = {}
    buckets: dict[tuple[int, bytes], list[int]] = defaultdict(list)
    for index, (path, small) in enumerate(zip(paths, thumbnails)):
        if ".rf." in path.name:  # Roboflow names a photo's augmented copies NAME.rf.HASH.
            join(index, originals.setdefault(path.name.partition(".rf.")[0], index))
        # Near duplicates almost surely agree on one band of a coarse hash, which avoids comparing all pairs.
        coarse = small.reshape(16, 2, 16, 2).sum(axis=(1, 3)).ravel()
        bits = coarse > coarse[(np.arange(256) * 101 + 57) % 256]
        candidates: set[int] = set()
        for band in range(_BANDS):
            bucket = buckets[band, bits[band::_BANDS].tobytes()]
            candidates.update(bucket[-64:])  # A fixed camera fills one bucket; its copies are neighbours in time.
            bucket.append(index)
        if candidates:
            others = np.array(sorted(candidates))
            levels = small.astype(np.int16)
            differences = np.abs(np.stack([thumbnails[other] for other in others]) - levels).max(axis=(1, 2))
            for other in others[differences <= _TOLERANCE].tolist():
                join(index, other)
    return [leader(index) for index in range(len(paths))]
