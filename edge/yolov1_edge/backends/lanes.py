"""Sharing backends, which are not thread-safe, between threads."""

from __future__ import annotations

from queue import SimpleQueue
from typing import Callable, Sequence

import numpy as np

from yolov1_edge.backends.interface import Backend


class Lanes:
    """Up to `count` backends, opened as they are needed. Each runs for one thread at a time."""

    def __init__(self, open_one: Callable[[], Backend], count: int = 1) -> None:
        self._open = open_one
        self._idle: list[Backend | None] = [None] * count  # The last used is taken first, so few are ever opened.
        self._permits: SimpleQueue[None] = SimpleQueue()  # As a semaphore, this is far quicker than threading's.
        for _ in range(count):
            self._permits.put(None)

    def run(self, pixels: Sequence[np.ndarray]) -> np.ndarray:
        self._permits.get()
        backend = self._idle.pop()
        try:
            backend = backend or self._open()
            return backend.run(pixels)
        finally:
            self._idle.append(backend)
            self._permits.put(None)
