"""Short videos around events, which begin a few seconds before them."""

from __future__ import annotations

import logging
import os
import re
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Callable, Iterator

import numpy as np

from yolov1_edge.files import DiskFull, Names
from yolov1_edge.images import writable_copy
from yolov1_edge.outputs.events import EventOutput, sequence_stem
from yolov1_edge.outputs.video import VideoWriter
from yolov1_edge.pyav import import_av
from yolov1_edge.sources.frame import Frame
from yolov1_edge.tracking import Tracked
from yolov1_edge.tracking.results import sequence_of

log = logging.getLogger(__name__)

BEFORE_SECONDS = 3.0
AFTER_SECONDS = 3.0
FOLLOW_SECONDS = 30.0  # A clip goes on while an event's object is in view, but no longer than this after the event.
LONGEST_SECONDS = 300.0  # A scene that is always busy is cut into files of this length.
MEMORY_BYTES = 128 << 20  # For each source's seconds before an event. Large frames are kept at a lower rate.


@contextmanager
def clips(folder: str | os.PathLike[str]) -> Iterator[EventOutput]:
    """Save an MP4 around each event, on another thread. Events that are close together share one."""
    import_av()  # Say now that it is missing, and not at the first event.
    Path(folder).mkdir(parents=True, exist_ok=True)
    names = Names(Path(folder))
    watchers: dict[str, _Watcher] = {}  # Each camera's, and under "" the current file's.

    def write(frame: Frame, found: Tracked) -> None:
        key = "" if frame.arrived is None else frame.source
        if key not in watchers:
            watchers[key] = _Watcher(names, encoder)
        watchers[key].add(frame, found)

    with ThreadPoolExecutor(1) as pool:
        encoder = _Encoder(pool)
        try:
            yield write
        finally:
            for watcher in watchers.values():
                watcher.finish()
            encoder.finish()


class _Clip:
    """One file. A full disk ends the clip, and detection goes on."""

    def __init__(self, path: Path) -> None:
        self._video = VideoWriter(path)
        self._cut_short = False

    def write(self, frame: Frame, found: Tracked) -> None:
        if self._cut_short:
            return
        pixels = writable_copy(frame.pixels)
        found.paint(pixels)
        try:
            self._video.write(pixels, frame.seconds)
        except DiskFull as error:
            self._cut_short = True
            log.warning("%s is cut short or lost. %s", self._video.path.name, error)

    def close(self) -> None:
        with suppress(DiskFull):
            self._video.close()


class _Encoder:
    """Runs jobs in order. When it falls behind, a file waits for it, but a camera leaves frames out of the clip."""

    def __init__(self, pool: ThreadPoolExecutor) -> None:
        self._pool = pool
        self._jobs: deque[tuple[Future[None], int]] = deque()  # With the bytes that each holds.
        self._held = self._skipped = 0

    def write(self, clip: _Clip, frame: Frame, found: Tracked) -> None:
        while self._jobs and (self._jobs[0][0].done() or (self._is_behind() and frame.arrived is None)):
            self._collect()
        if self._is_behind():
            self._skipped += 1
        else:
            self.run(partial(clip.write, frame, found), _bytes_of(frame))

    def run(self, job: Callable[[], None], size: int = 0) -> None:
        self._jobs.append((self._pool.submit(job), size))
        self._held += size

    def finish(self) -> None:
        while self._jobs:
            self._collect()
        if self._skipped:
            log.warning("%d frames were left out of clips, because saving them could not keep up.", self._skipped)

    def _is_behind(self) -> bool:
        return self._held > 1.5 * MEMORY_BYTES

    def _collect(self) -> None:
        job, size = self._jobs.popleft()
        self._held -= size
        job.result()


class _Watcher:
    """Remembers a source's last seconds, and decides when its clips begin and end."""

    def __init__(self, names: Names, encoder: _Encoder) -> None:
        self._names, self._encoder = names, encoder
        self._sequence = ""
        self._recent: deque[tuple[Frame, Tracked]] = deque()
        self._followed: dict[int, float] = {}  # The time until which each id keeps the clip going.
        self._clip: _Clip | None = None
        self._began = self._ends = 0.0

    def add(self, frame: Frame, found: Tracked) -> None:
        now, sequence = frame.seconds, sequence_of(frame)
        if sequence != self._sequence:
            self.finish()
            self._sequence = sequence
            self._recent.clear()
        elif now > self._ends:
            self.finish()
        while self._recent and self._recent[0][0].seconds < now - BEFORE_SECONDS:
            self._recent.popleft()

        if found.events:
            if self._clip and now - self._began > LONGEST_SECONDS:
                self.finish()
            self._followed.update((event.id, now + FOLLOW_SECONDS) for event in found.events)
            if self._clip is None:
                self._clip, self._began = _Clip(self._names.claim(_clip_stem(frame, found), ".mp4")), now
        if self._clip is None:
            self._remember(frame, found)
            return
        if found.events or any(now < self._followed.get(id_, now) for id_ in found.tracker_id.tolist()):
            self._ends = now + AFTER_SECONDS
        self._recent.append((frame, found))
        while self._recent:
            self._encoder.write(self._clip, *self._recent.popleft())

    def finish(self) -> None:
        if self._clip:
            self._encoder.run(self._clip.close)
        self._clip = None
        self._followed.clear()

    def _remember(self, frame: Frame, found: Tracked) -> None:
        least_gap = BEFORE_SECONDS * _bytes_of(frame) / MEMORY_BYTES
        if not self._recent or frame.seconds - self._recent[-1][0].seconds >= least_gap:
            self._recent.append((frame, found))


def _bytes_of(frame: Frame) -> int:
    return frame.image.nbytes if isinstance(frame.image, np.ndarray) else 1 << 16  # An image file is read when needed.


def _clip_stem(frame: Frame, found: Tracked) -> str:
    """Name a clip by its source, its time of day or position in the file, and its first event's class."""
    when = f"{int(frame.seconds):05}s" if frame.arrived is None else time.strftime("%Y%m%d-%H%M%S")
    class_name = "-".join(re.findall(r"\w+", found.events[0].class_name))
    # A file's name may have 255 bytes.
    return "-".join(
        part.encode(errors="replace")[:100].decode(errors="ignore") for part in (sequence_stem(frame), when, class_name)
    )
