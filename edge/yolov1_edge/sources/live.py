"""Cameras that never queue: each is read on its own thread, and a new frame replaces one that still waits."""

from __future__ import annotations

import atexit
import logging
import threading
import time
from contextlib import closing
from typing import Callable, Generator, NamedTuple, Sequence

import numpy as np

from yolov1_edge.addresses import without_secrets
from yolov1_edge.errors import InputError
from yolov1_edge.sources.frame import Frame

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10  # A camera that is silent for this long has dropped.
RETRY_SECONDS = (0.25, 5.0)  # The pause before reconnecting doubles from the first to the second.

Pictures = Generator[np.ndarray, None, None]


class Camera(NamedTuple):
    name: str
    connect: Callable[[], Pictures]  # Yields RGB arrays for as long as the connection lasts.
    prepare: Callable[[], None] | None = None  # What must be done first, on the caller's thread.


class StillPicture(Exception):
    """A connection raises this when it has given all that there is, so that it is not opened again."""


def newest_frames(cameras: Sequence[Camera]) -> Generator[Frame, None, None]:
    """Yield the cameras' newest frames, in turn. One that never gives a frame is an error; a later drop is not."""
    for camera in cameras:
        if camera.prepare:
            camera.prepare()
    shelf = _Shelf(len(cameras))
    readers = [threading.Thread(target=_read, args=(camera, shelf), daemon=True) for camera in cameras]

    def stop() -> None:
        shelf.closed.set()
        for reader in readers:  # Python aborts if it exits while a thread is inside OpenCV or FFmpeg.
            reader.join(TIMEOUT_SECONDS + 1)

    for reader in readers:
        reader.start()
    atexit.register(stop)
    try:
        yield from iter(shelf.take, None)
    finally:
        atexit.unregister(stop)
        stop()


class _Shelf:
    """Holds at most one frame for each camera."""

    def __init__(self, cameras: int) -> None:
        self.closed = threading.Event()
        self._changed = threading.Condition()
        self._frames: dict[Camera, Frame] = {}  # Replacing a value keeps its turn.
        self._served: dict[Camera, int] = {}
        self._running = cameras
        self._error: Exception | None = None

    def put(self, camera: Camera, frame: Frame) -> None:
        with self._changed:
            self._frames[camera] = frame
            self._changed.notify()

    def retire(self, error: Exception | None) -> None:
        with self._changed:
            self._running, self._error = self._running - 1, self._error or error
            self._changed.notify()

    def take(self) -> Frame | None:
        with self._changed:
            while self._running and not self._frames and not self._error:
                self._changed.wait(1)  # Windows cannot interrupt an endless wait.
            if self._error:
                raise self._error
            if not self._frames:
                return None
            camera = next(iter(self._frames))
            frame, served = self._frames.pop(camera), self._served.get(camera, 0)
            self._served[camera] = served + 1
        return frame._replace(dropped=(frame.number or 0) - served)


def _read(camera: Camera, shelf: _Shelf) -> None:
    count, start, pause = 0, None, RETRY_SECONDS[0]
    while not shelf.closed.is_set():
        before, failure = count, None
        try:
            with closing(camera.connect()) as pictures:
                for pixels in pictures:
                    now = time.monotonic()
                    start = start or now
                    if count and count == before:
                        log.warning("%s is back.", camera.name)
                    shelf.put(camera, Frame(camera.name, pixels, count, now - start, arrived=now))
                    count += 1
                    if shelf.closed.is_set():
                        return
        except StillPicture:
            shelf.retire(None)
            return
        except Exception as error:  # Camera libraries raise all kinds when a cable is pulled.
            failure = error
        if not count:
            shelf.retire(failure if isinstance(failure, InputError) else _unavailable(camera, failure))
            return
        if count > before:
            log.warning("Lost %s. Reconnecting.", camera.name)
            pause = RETRY_SECONDS[0]
        shelf.closed.wait(pause)
        pause = min(2 * pause, RETRY_SECONDS[1])


def _unavailable(camera: Camera, failure: Exception | None) -> InputError:
    cause = f" ({without_secrets(str(failure))})" if failure else ""
    checks = "its address and password" if "://" in camera.name else "that it is connected and not in use"
    return InputError(f"{camera.name} gives no frames{cause}. Check {checks}.")
