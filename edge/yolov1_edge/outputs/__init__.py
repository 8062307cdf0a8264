"""Where results go. An output is a context manager that yields a function of a frame and its detections."""

from __future__ import annotations

import io
import re
from pathlib import Path
from typing import Callable

from yolov1_edge.detections import Detections
from yolov1_edge.sources.frame import Frame

Output = Callable[[Frame, Detections], object]


def drawn_jpeg(frame: Frame, found: Detections, longest_side: int) -> bytes:
    """Return a small picture of the frame with its results drawn on it."""
    from yolov1_edge.drawing import small_picture

    jpeg = io.BytesIO()
    found.draw(small_picture(frame.image, longest_side)).save(jpeg, "JPEG", quality=80)
    return jpeg.getvalue()


def stem_of(frame: Frame) -> str:
    """Return the start of a file name for what is made from `frame`."""
    if frame.arrived is None and "://" not in frame.source:
        return Path(frame.source).stem
    return "-".join(re.findall(r"[A-Za-z0-9]+", frame.source))[:80]
