"""Finding photos that are copies or near copies of each other."""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import Iterator, Mapping, Sequence

import numpy as np

from yolov1_tf.datasets.record import Record
from yolov1_tf.datasets.thumbnails import THUMBNAIL_SIDE

# How many grey levels any patch of two thumbnails may differ by, once their exposure is matched. A fixed camera's
# scenes can differ in one small object only, so photos whose boxes disagree must be much closer.
_SAME_BOXES, _OTHER_BOXES = 36, 5
_BOX_SLACK = 0.02  # In image sizes.
_BANDS = 16
_NEIGHBOURS = 16
_PAIRS_AT_ONCE = 256


def duplicate_groups(records: Sequence[Record], thumbnails: Mapping[Path, np.ndarray]) -> dict[Path, int]:
    """Give each image a group number, which its near duplicates share."""
    leaders = list(range(len(records)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    def join(first: int, second: int) -> None:
        low, high = sorted((leader(first), leader(second)))
        leaders[high] = low

    originals: dict[str, int] = {}
    for index, record in enumerate(records):
        if ".rf." in record.path.name:  # Roboflow names a photo's augmented copies NAME.rf.HASH.
            join(index, originals.setdefault(record.path.name.partition(".rf.")[0], index))
    levels = np.array([thumbnails[record.path] for record in records], np.uint8).reshape(-1, THUMBNAIL_SIDE**2)
    for later, earlier, difference in _similar_pairs(levels):
        apart = leader(later) != leader(earlier)
        if apart and (difference <= _OTHER_BOXES or _same_boxes(records[later], records[earlier])):
            join(later, earlier)
    return {record.path: leader(index) for index, record in enumerate(records)}


def _similar_pairs(levels: np.ndarray) -> Iterator[tuple[int, int, float]]:
    """Yield the pairs of (n, 1024) thumbnails that differ by at most _SAME_BOXES, each with its difference."""
    means = levels.mean(axis=1, dtype=np.float32) + 1

    def differences(pixels: np.ndarray, later: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        gain = (means[later] / means[earlier]).clip(0.8, 1.25)[:, None]
        return np.abs(np.minimum(pixels[earlier] * gain, 255) - pixels[later]).max(axis=1)

    few_pixels = np.ascontiguousarray(levels[:, ::41])  # These are enough to rule out most pairs.
    likely = [np.zeros(0, np.int64)]
    for later, earlier in _candidate_pairs(levels):
        close = differences(few_pixels, later, earlier) <= _SAME_BOXES
        likely.append(later[close].astype(np.int64) * len(levels) + earlier[close])  # A number for each pair.
    pairs = np.unique(np.concatenate(likely))
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        later, earlier = np.divmod(pairs[start : start + _PAIRS_AT_ONCE], len(levels))
        gaps = differences(levels, later, earlier)
        close = gaps <= _SAME_BOXES
        yield from zip(later[close].tolist(), earlier[close].tolist(), gaps[close].tolist())


def _candidate_pairs(levels: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Near duplicates almost surely agree on one band of a coarse hash, which avoids comparing all pairs."""
    rows = levels.reshape(-1, 16, 2, THUMBNAIL_SIDE).sum(axis=2, dtype=np.int16)
    coarse = (rows[..., 0::2] + rows[..., 1::2]).reshape(-1, 256)
    bits = coarse > coarse[:, (np.arange(256) * 101 + 57) % 256] + 8
    bands = [bits[:, band::_BANDS] @ (1 << np.arange(256 // _BANDS)) for band in range(_BANDS)]
    exact = np.array([zlib.crc32(thumbnail) for thumbnail in levels])
    for keys in (*bands, exact):
        order = np.argsort(keys, kind="stable")
        # A fixed camera's frames all share a key. Their copies are close in time, so only neighbours are compared.
        for distance in range(1, _NEIGHBOURS + 1):
            later, earlier = order[distance:], order[:-distance]
            same = keys[later] == keys[earlier]
            yield later[same], earlier[same]


def _same_boxes(first: Record, second: Record) -> bool:
    if sorted(first.names) != sorted(second.names):
        return False
    edges = [np.sort(record.xyxy / (record.size_wh * 2), axis=0) for record in (first, second)]
    return bool((np.abs(edges[0] - edges[1]) <= _BOX_SLACK).all())
