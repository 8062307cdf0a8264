"""Events as JSON, and a file of them."""

from __future__ import annotations

import json
import os
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator

from yolov1_edge.errors import InputError
from yolov1_edge.outputs import stem_of
from yolov1_edge.sources.frame import Frame
from yolov1_edge.tracking import Tracked
from yolov1_edge.tracking.results import sequence_of

EventOutput = Callable[[Frame, Tracked], object]


def event_records(frame: Frame, found: Tracked) -> list[dict[str, Any]]:
    """Return each of a frame's events with where and when it happened, and the counts so far."""
    context = {**frame.to_dict(), "seconds": round(found.seconds, 3)}
    if found.counts:
        context["counts"] = found.counts
    return [{**event.to_dict(), **context} for event in found.events]


def sequence_stem(frame: Frame) -> str:
    """Return a short name for the camera, video or folder that `frame` is part of."""
    return stem_of(frame._replace(source=sequence_of(frame))) or "images"


@contextmanager
def event_file(path: str | os.PathLike[str]) -> Iterator[EventOutput]:
    """Add a line of JSON to a file for each event. What the file already holds stays."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    ending = _missing_ending(path)
    with path.open("ab", buffering=0) as file:
        if ending:
            file.write(ending)

        def write(frame: Frame, found: Tracked) -> None:
            if not found.events:
                return
            try:
                file.write("".join(json.dumps(record) + "\n" for record in event_records(frame, found)).encode())
            except OSError as error:
                raise InputError(f"Cannot add an event to {path} ({error.strerror}). Check the free space.") from error

        yield write


def _missing_ending(path: Path) -> bytes:
    """Return a line break if a power cut has left the last line unfinished."""
    if not path.is_file() or not path.stat().st_size:
        return b""
    with path.open("rb") as file:
        if not file.read(1024).lstrip(b"\xef\xbb\xbf \r\n").startswith(b'{"event"'):
            raise InputError(f"{path} exists and is not a file of events. Choose another name.")
        file.seek(-1, os.SEEK_END)
        return b"" if file.read() == b"\n" else b"\n"
