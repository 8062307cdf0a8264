"""Tracking and counting as stages of a stream. Each source has its own tracks and counts."""

from __future__ import annotations

import logging
import math
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Callable, Collection, Generator, Iterable, Iterator

from yolov1_edge.detector import Detector
from yolov1_edge.errors import InputError, raise_error, unknown_name
from yolov1_edge.images import read_image
from yolov1_edge.sources import Source, Sources
from yolov1_edge.sources.frame import Frame
from yolov1_edge.tracking.counter import Counter
from yolov1_edge.tracking.regions import Region
from yolov1_edge.tracking.results import EVENT_KINDS, Tracked, sequence_of
from yolov1_edge.tracking.tracker import WEAK_SHARE, Tracker

log = logging.getLogger(__name__)

DEFAULT_FPS = 25.0
_COLOUR_PICTURE_HW = (120, 160)  # An image file is read again for its colours, at the smallest size that covers this.


def track(
    detector: Detector,
    source: Source | Sources,
    on_error: Callable[[InputError], None] = raise_error,
    fps: float | None = None,
) -> Generator[tuple[Frame, Tracked], None, None]:
    """Like `detector.stream`, with an id for each object.

    The images of one folder are the frames of one video, in name order, at `fps` frames a second (25 by default).
    """
    if fps is not None and not 0 < fps < math.inf:
        raise InputError(f"fps must be a number above 0, not {fps}.")
    sources = source if isinstance(source, Sources) else Sources(source)
    numbers = _numbers_in_folders(sources)
    if fps is None and len(numbers) > 1:
        log.info("Taking the images as %g frames a second. If they are not, give --fps.", DEFAULT_FPS)
    if fps is not None and not numbers:
        log.warning("--fps is only for images, so it is ignored. Videos and cameras give each frame's time themselves.")
    rate = fps or DEFAULT_FPS
    trackers: dict[str, Tracker] = defaultdict(lambda: Tracker(detector.conf))
    with closing(detector.with_conf(WEAK_SHARE * detector.conf).stream(sources, on_error)) as stream:
        for frame, found in stream:
            if isinstance(frame.image, Path):
                frame = frame._replace(seconds=numbers[frame.image] / rate, rate=rate)
            pixels = read_image(frame.image, _COLOUR_PICTURE_HW).pixels if len(found) else None
            yield frame, trackers[sequence_of(frame)].update(found, frame.seconds, pixels)


def count(
    tracked: Iterable[tuple[Frame, Tracked]], regions: Iterable[Region], anchor: str = "centre"
) -> Iterator[tuple[Frame, Tracked]]:
    """Add the counts and events of these lines and zones to the results of `track`. `Counter` explains `anchor`."""
    checked = Counter(regions, anchor).regions  # A mistake is reported now, before the stream opens a camera.
    counters: dict[str, Counter] = defaultdict(lambda: Counter(checked, anchor))
    return ((frame, counters[sequence_of(frame)].update(found)) for frame, found in tracked)


def only_events(tracked: Iterable[tuple[Frame, Tracked]], kinds: Collection[str]) -> Iterator[tuple[Frame, Tracked]]:
    """Keep only the events of these kinds, such as ["crossed"]. Every frame still comes through."""
    for kind in kinds:
        if kind not in EVENT_KINDS:
            raise unknown_name("event", kind, EVENT_KINDS)

    def filtered(found: Tracked) -> Tracked:
        return replace(found, events=tuple(event for event in found.events if event.kind in kinds))

    return ((frame, filtered(found) if found.events else found) for frame, found in tracked)


def _numbers_in_folders(sources: Sources) -> dict[Path, int]:
    """Number the images beforehand, so that one that cannot be read still takes up its time."""
    numbers = {}
    totals: dict[Path, int] = defaultdict(int)
    for path in sources.recordings:
        if isinstance(path, Path):
            numbers[path] = totals[path.parent]
            totals[path.parent] += 1
    return numbers
