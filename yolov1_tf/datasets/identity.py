"""Knowing an image by its content, wherever its file is and whatever it is called."""

from __future__ import annotations

import hashlib
import itertools
import math
import os
import struct
import zlib
from pathlib import Path
from typing import Iterator, Sequence

import numpy as np

from yolov1_tf.datasets.forking import map_slices
from yolov1_tf.datasets.record import Record
from yolov1_tf.datasets.thumbnails import THUMBNAIL_SIDE

_ENDING_BYTES = 512
_READ_BYTES = os.O_RDONLY | getattr(os, "O_BINARY", 0)
# A likeness rounds each measurement to a step. Saving or resizing an image moves a measurement by less than its slack.
_GREY_STEP, _GREY_SLACK = 4.0, 0.6  # In grey levels.
_EDGE_STEP, _EDGE_SLACK = 1 / 32, 1 / 250  # In image sizes.
# Three overlapping bell curves across a thumbnail. Soft edges keep a region's brightness steady under resizing.
_BELLS = np.exp(-(((np.linspace(0, 1, THUMBNAIL_SIDE) - np.array([[0.22], [0.5], [0.78]])) / 0.15) ** 2))
_BELLS /= _BELLS.sum(axis=1, keepdims=True)


def fingerprint(path: Path) -> str:
    """Return 16 hexadecimal digits that depend on every byte of the file, or "" if it cannot be read."""
    try:
        with open(path, "rb", buffering=0) as file:
            content = memoryview(file.read())
    except (OSError, ValueError):
        return ""
    # A cryptographic hash of the whole file would cost more than reading it. One CRC alone has too few bits.
    middle = len(content) // 2
    return _digest(struct.pack("<QII", len(content), zlib.crc32(content[:middle]), zlib.crc32(content[middle:])))


def fingerprints(paths: Sequence[Path]) -> list[str]:
    parts = map_slices(lambda rows: [fingerprint(path) for path in paths[rows]], len(paths))
    return list(itertools.chain.from_iterable(parts))


def glances(paths: Sequence[Path]) -> tuple[np.ndarray, np.ndarray]:
    """Return a 56-bit digest of each file's last bytes, and each file's size, which is 0 if it cannot be read.

    A glance takes no longer for a large file. It tells compressed photos apart, since no two have the same noise,
    but generated images and screenshots often end alike.
    """
    endings, sizes = np.array([_glance(path) for path in paths], np.int64).reshape(-1, 2).T
    return endings, sizes


def _glance(path: Path) -> tuple[int, int]:
    try:
        file = os.open(path, _READ_BYTES)  # A file object would add a third to the time.
        try:
            size = os.lseek(file, 0, os.SEEK_END)
            os.lseek(file, max(0, size - _ENDING_BYTES), os.SEEK_SET)
            return int(_digest(os.read(file, _ENDING_BYTES))[:14], 16), size
        finally:
            os.close(file)
    except (OSError, ValueError):
        return 0, 0


def likenesses(record: Record, thumbnail: np.ndarray) -> Iterator[str]:
    """Yield a digest of the image's rough look and its labels, and then those that a resized copy might have.

    The look is the brightness of nine regions. A fixed camera's frames all share one look, so the labels take part,
    and an image with no object has no likeness.
    """
    if not record.names:
        return
    greys = (_BELLS @ thumbnail @ _BELLS.T).ravel()
    mean_box = record.xyxy.mean(axis=0) / (record.size_wh * 2)
    roundings = [_roundings(grey, _GREY_STEP, _GREY_SLACK) for grey in greys.tolist()]
    roundings += [_roundings(edge, _EDGE_STEP, _EDGE_SLACK) for edge in mean_box.tolist()]
    names = "\n".join(sorted(record.names)).encode(errors="replace")
    for steps in itertools.product(*roundings):
        yield _digest(bytes(steps) + names)


def _roundings(value: float, step: float, slack: float) -> list[int]:
    """Return the nearest step, and its neighbour if the value is within `slack` of rounding the other way."""
    return list(dict.fromkeys(math.floor((value + shift) / step + 0.5) for shift in (0, -slack, slack)))


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=8).hexdigest()
