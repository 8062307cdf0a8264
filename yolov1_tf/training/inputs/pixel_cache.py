"""Keeping decoded images on disk, so that memory does not grow with the data set."""

from __future__ import annotations

import tempfile
import threading
from pathlib import Path
from typing import Callable

import numpy as np

MAX_CACHE_BYTES = 2 << 30  # Images that do not fit are decoded each time that they come up.


class PixelCache:
    """A nameless file in `folder`, which vanishes even after kill -9. Several threads may use it at once."""

    def __init__(self, folder: Path | None) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._places: dict[int, tuple[int, int]] = {}  # By key: an image's offset in the file, and its width.
        self._end = 0
        self._lock = threading.Lock()

    def rows(self, key: int, decode: Callable[[], np.ndarray], top: int, height: int) -> np.ndarray:
        """Return `height` rows of the RGB image that `decode` gives, which is called only if it is not kept yet."""
        if key not in self._places:
            pixels = decode()
            self._keep(key, pixels)
            return pixels[top : top + height]
        offset, width = self._places[key]
        rows = np.empty((height, width, 3), np.uint8)
        with self._lock:
            self._file.seek(offset + top * rows[0].nbytes)
            self._file.readinto(rows.data)
        return rows

    def close(self) -> None:
        self._file.close()

    def _keep(self, key: int, pixels: np.ndarray) -> None:
        with self._lock:
            if key not in self._places and self._end + pixels.nbytes <= MAX_CACHE_BYTES:
                self._file.seek(self._end)
                self._file.write(np.ascontiguousarray(pixels).data)
                self._places[key] = self._end, pixels.shape[1]
                self._end += pixels.nbytes
