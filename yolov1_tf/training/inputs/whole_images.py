"""Training examples that are whole images, prepared exactly as the device would."""

from __future__ import annotations

import tempfile
import threading
from pathlib import Path
from typing import Sequence

import numpy as np

from yolov1_edge.preprocessing import Placement, preprocess
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.record import Record

MAX_CACHE_BYTES = 2 << 30  # Images that do not fit are decoded each time that they come up.


class WholeImages:
    """Each image is decoded when it is first needed, and then kept at the input size in a file in `cache_folder`."""

    def __init__(self, records: Sequence[Record], spec: ModelSpec, cache_folder: Path | None) -> None:
        self._records, self._spec = records, spec
        self._cached: dict[int, tuple[int, Placement]] = {}  # By index: the offset in the file, and the placement.
        self._lock = threading.Lock()
        # On disk, memory does not grow with the data set; a nameless file vanishes even after kill -9.
        self._cache = tempfile.TemporaryFile(dir=cache_folder)  # noqa: SIM115

    def example(self, index: int, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        pixels, placement = self._from_cache(index) if index in self._cached else self._decode(index)
        return pixels, placement.to_input(self._records[index].xyxy)

    def close(self) -> None:
        self._cache.close()

    def _from_cache(self, index: int) -> tuple[np.ndarray, Placement]:
        offset, placement = self._cached[index]
        pixels = np.empty((*self._spec.input_hw, 3), np.uint8)
        with self._lock:
            self._cache.seek(offset)
            self._cache.readinto(pixels.data)
        return pixels, placement

    def _decode(self, index: int) -> tuple[np.ndarray, Placement]:
        pixels, placement = preprocess(self._records[index].path, self._spec)
        with self._lock:
            offset = len(self._cached) * pixels.nbytes
            if index not in self._cached and offset < MAX_CACHE_BYTES:
                self._cache.seek(offset)
                self._cache.write(pixels.tobytes())
                self._cached[index] = offset, placement
        return pixels, placement
