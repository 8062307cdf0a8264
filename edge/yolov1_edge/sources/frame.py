"""One picture from a source."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from yolov1_edge.images import read_image


class Frame(NamedTuple):
    source: str  # A path, or a camera's name without any password.
    image: Path | np.ndarray  # An image file, not yet read, or RGB pixels.
    number: int | None = None  # From 0 in a video or a camera, counting dropped frames too. None for an image file.
    seconds: float = 0.0  # Since the video's start, or since the camera's first frame.
    rate: float = 0.0  # A video file's frames a second.
    arrived: float | None = None  # When a live frame reached this process, by `time.monotonic`.
    dropped: int = 0  # How many of a live source's frames a newer one has replaced so far.

    @property
    def pixels(self) -> np.ndarray:
        return read_image(self.image).pixels

    @property
    def age(self) -> float | None:
        """Seconds since a live frame arrived. The camera's own delay and the network's come on top."""
        return None if self.arrived is None else time.monotonic() - self.arrived

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of a `detect --json` line."""
        fields: dict[str, Any] = {"source": self.source}
        if self.number is not None:
            fields.update(frame=self.number, seconds=round(self.seconds, 3))
        age = self.age
        if age is not None:
            fields.update(time=round(time.time() - age, 3), age_ms=round(1000 * age, 1), dropped=self.dropped)
        return fields
