"""Tiny grey copies of images. Making one proves that the image can be decoded."""

from __future__ import annotations

import itertools
import multiprocessing
from pathlib import Path
from typing import Sequence

import numpy as np
from PIL import Image
from tqdm import tqdm

from yolov1_edge.errors import InputError
from yolov1_edge.images import read_image, to_pillow
from yolov1_edge.parallel import batched, ordered_map
from yolov1_tf.datasets.forking import map_slices

THUMBNAIL_SIDE = 32
_BLOCK = 16_000  # Images between two reports of progress, when processes decode them.


def thumbnail(path: Path) -> np.ndarray:
    """Return (32, 32) grey levels."""
    pixels, (width, height) = read_image(path, (2 * THUMBNAIL_SIDE, 2 * THUMBNAIL_SIDE))
    grey = to_pillow(pixels).convert("L")
    # A reduced decode rounds its size up, so its last row and column are only partly the image.
    reduction = round(width / grey.width)
    extent = (0, 0, min(grey.width, width / reduction), min(grey.height, height / reduction))
    return np.asarray(grey.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.HAMMING, extent))


def thumbnails_of(paths: Sequence[Path]) -> tuple[dict[Path, np.ndarray], dict[Path, str]]:
    """Decode the images on every core. Returns the thumbnails of those that can be read, and why the rest cannot."""

    results: list[np.ndarray | str] = []
    with tqdm(None, "Checking images", len(paths), disable=None, leave=False, delay=1) as progress:

        def decode(rows: slice) -> list[np.ndarray | str]:
            if multiprocessing.parent_process():  # Each core has a process of its own, which is quicker than threads.
                return [_thumbnail_or_why_not(path) for path in block[rows]]
            decoded = []
            for result in ordered_map(_thumbnail_or_why_not, block[rows]):
                decoded.append(result)
                progress.update()
            return decoded

        for block in batched(paths, _BLOCK):
            results += itertools.chain.from_iterable(map_slices(decode, len(block)))
            progress.update(len(results) - progress.n)
    thumbnails = {path: result for path, result in zip(paths, results) if not isinstance(result, str)}
    return thumbnails, {path: result for path, result in zip(paths, results) if isinstance(result, str)}


def _thumbnail_or_why_not(path: Path) -> np.ndarray | str:
    try:
        return thumbnail(path)
    except InputError as error:
        return str(error)
