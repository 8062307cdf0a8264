"""Sharing backends, which are not thread-safe, between threads."""

from __future__ import annotations

from queue import LifoQueue
from typing import Callable, Sequence

import numpy as np

from yolov1_edge.backends import Backend


class Lanes:
    """Up to `count` backends, opened as they are needed. Each runs for one thread at a time."""

    def __init__(self, open_one: Callable[[], Backend], count: int = 1) -> None:
        self._open = open_one
        self._idle: LifoQueue[Backend | None] = LifoQueue()
        for _ in range(count):
            self._idle.put(None)

    def run(self, pixels: Sequence[np.ndarray]) -> np.ndarray:
        backend = self._idle.get()
        try:
            backend = backend or self._open()
            return backend.run(pixels)
        finally:
            self._idle.put(backend)
