"""Finding photos that are copies or near copies of each other."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import Mapping, Sequence

import numpy as np
from PIL import Image
from tqdm import tqdm

from yolov1_edge.errors import InputError
from yolov1_edge.images import read_image, to_pillow
from yolov1_edge.parallel import ordered_map
from yolov1_tf.datasets.record import Record

THUMBNAIL_SIDE = 32
# How many grey levels any patch of two thumbnails may differ by, once their exposure is matched. A fixed camera's
# scenes can differ in one small object only, so photos whose boxes disagree must be much closer.
_SAME_BOXES, _OTHER_BOXES = 36, 5
_BOX_SLACK = 0.02  # In image sizes.
_BANDS = 16
_NEIGHBOURS = 16


def thumbnail(path: Path) -> np.ndarray:
    """Decode the image, which proves it readable, and return (32, 32) grey levels."""
    pixels, (width, height) = read_image(path, (2 * THUMBNAIL_SIDE, 2 * THUMBNAIL_SIDE))
    grey = to_pillow(pixels).convert("L")
    # A reduced decode rounds its size up, so its last row and column are only partly the image.
    reduction = round(width / grey.width)
    extent = (0, 0, min(grey.width, width / reduction), min(grey.height, height / reduction))
    return np.asarray(grey.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.HAMMING, extent))


def thumbnails_of(paths: Sequence[Path]) -> tuple[dict[Path, np.ndarray], dict[Path, str]]:
    """Decode the images on every core. Returns the thumbnails of those that can be read, and why the rest cannot."""

    def attempt(path: Path) -> np.ndarray | str:
        try:
            return thumbnail(path)
        except InputError as error:
            return str(error)

    thumbnails, failures = {}, {}
    progress = tqdm(paths, "Checking images", disable=None, leave=False, delay=1)
    for path, result in zip(paths, ordered_map(attempt, progress)):
        if isinstance(result, str):
            failures[path] = result
        else:
            thumbnails[path] = result
    return thumbnails, failures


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

    levels = np.array([thumbnails[record.path].ravel() for record in records])
    originals: dict[str, int] = {}
    buckets: dict[tuple[int, bytes], list[int]] = defaultdict(list)
    partners = (np.arange(256) * 101 + 57) % 256
    for index, record in enumerate(records):
        if ".rf." in record.path.name:  # Roboflow names a photo's augmented copies NAME.rf.HASH.
            join(index, originals.setdefault(record.path.name.partition(".rf.")[0], index))
        # Near duplicates almost surely agree on one band of a coarse hash, which avoids comparing all pairs.
        coarse = levels[index].reshape(16, 2, 16, 2).sum(axis=(1, 3), dtype=int).ravel()
        bits = coarse > coarse[partners] + 8
        candidates: set[int] = set()
        for band in range(_BANDS):
            bucket = buckets[band, bits[band::_BANDS].tobytes()]
            candidates.update(bucket[-_NEIGHBOURS:])  # A fixed camera fills a bucket; its copies are close in time.
            bucket.append(index)
        exact = buckets[-1, levels[index].tobytes()]
        others = list(candidates.union(exact[-1:]))
        exact.append(index)
        for other, difference in zip(others, _differences(levels[index], levels[others]).tolist()):
            if difference <= _OTHER_BOXES or (difference <= _SAME_BOXES and _same_boxes(record, records[other])):
                join(index, other)
    return {record.path: leader(index) for index, record in enumerate(records)}


def _differences(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    own, others = own.astype(np.float32), others.astype(np.float32)
    gain = ((own.mean() + 1) / (others.mean(axis=1, keepdims=True) + 1)).clip(0.8, 1.25)
    return np.abs(np.minimum(others * gain, 255) - own).max(axis=1)


def _same_boxes(first: Record, second: Record) -> bool:
    if sorted(first.names) != sorted(second.names):
        return False
    edges = [np.sort(record.xyxy / (record.size_wh * 2), axis=0) for record in (first, second)]
    return bool((np.abs(edges[0] - edges[1]) <= _BOX_SLACK).all())
