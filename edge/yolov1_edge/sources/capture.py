"""Video files, streams, USB cameras and GStreamer pipelines, through OpenCV."""

from __future__ import annotations

import os
import re
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Generator, Iterator

import numpy as np

from yolov1_edge.errors import InputError, missing_extra
from yolov1_edge.resizing import opencv
from yolov1_edge.sources.frame import Frame
from yolov1_edge.sources.live import TIMEOUT_SECONDS

Pictures = Generator[np.ndarray, None, None]
_UNKNOWN_RATE = 25.0
_APPSINK = "videoconvert ! video/x-raw,format=BGR ! appsink drop=true max-buffers=1"


@lru_cache(maxsize=1)
def quiet_opencv() -> Any:
    """Return cv2 with its own logs and FFmpeg's turned off, since they print addresses with their passwords."""
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    cv2 = opencv()
    if cv2 is None:
        raise missing_extra("OpenCV, which video and cameras need,", "video")
    (cv2 if hasattr(cv2, "setLogLevel") else cv2.utils.logging).setLogLevel(0)
    return cv2


def has_gstreamer() -> bool:
    cv2 = quiet_opencv()
    return cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER)


def video_frames(name: str, location: str) -> Iterator[Frame]:
    """Yield every frame of a video, upright. One that stops well short of its stated length is an error."""
    cv2 = quiet_opencv()
    with _ffmpeg(location) as capture:
        stated, rate = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
        rate = rate if 0 < rate <= 1000 else _UNKNOWN_RATE
        count, seconds = 0, 0.0
        for pixels in _pictures(capture):
            stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            seconds = stamp if stamp > seconds or not count else seconds + 1 / rate  # A raw stream has no stamps.
            yield Frame(name, pixels, count, seconds, rate)
            count += 1
    if not count:
        raise InputError(f"{name} is not a readable video. Check that it exists and plays.")
    # Some containers only estimate the count from their duration, so the time must fall short too.
    if max(count, seconds * rate + 1) < 0.9 * stated - 1:
        raise InputError(f"{name} ends at frame {count} of {stated:.0f}. Copy it again.")


def stated_frames(location: str) -> int:
    """Return a recording's length. A live stream has none."""
    with _ffmpeg(location) as capture:
        return max(0, int(capture.get(quiet_opencv().CAP_PROP_FRAME_COUNT)))


def stream_pictures(url: str) -> Pictures:
    with _ffmpeg(url) as capture:
        yield from _pictures(capture)


def usb_pictures(device: int | str, size_wh: tuple[int, int] | None) -> Pictures:
    cv2 = quiet_opencv()
    with _opened(device, cv2.CAP_V4L2 if isinstance(device, str) else cv2.CAP_ANY) as capture:
        if size_wh:
            # USB 2 carries large uncompressed frames only a few times a second.
            capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter_fourcc(*"MJPG"))
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, size_wh[0])
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size_wh[1])
        yield from _pictures(capture)


def gstreamer_pictures(pipeline: str) -> Pictures:
    """A pipeline without an appsink gets one that gives BGR."""
    if not has_gstreamer():
        raise InputError("This OpenCV has no GStreamer. Use the system's OpenCV, not pip's: `yolov1 doctor` says how.")
    whole = pipeline if re.search(r"!\s*appsink", pipeline) else f"{pipeline} ! {_APPSINK}"
    with _opened(whole, quiet_opencv().CAP_GSTREAMER) as capture:
        yield from _pictures(capture)


def jetson_pipeline(sensor: int, size_wh: tuple[int, int] | None) -> str:
    """The Jetson's own converter scales the frames, before they reach the processor."""
    width, height = size_wh or (640, 360)
    return (
        f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),width=1920,height=1080,framerate=30/1 "
        f"! nvvidconv ! video/x-raw,width={width},height={height},format=BGRx"
    )


@contextmanager
def _opened(*arguments: Any) -> Iterator[Any]:
    capture = quiet_opencv().VideoCapture(*arguments)
    try:
        yield capture
    finally:
        capture.release()


@contextmanager
def _ffmpeg(location: str) -> Iterator[Any]:
    cv2, limit = quiet_opencv(), 1000 * TIMEOUT_SECONDS
    timeouts = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, limit, cv2.CAP_PROP_READ_TIMEOUT_MSEC, limit]
    with _opened(location, cv2.CAP_FFMPEG, timeouts if "://" in location else []) as capture:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # The default differs between releases.
        yield capture


def _pictures(capture: Any) -> Pictures:
    while True:
        delivered, bgr = capture.read()
        if not delivered:
            return
        # A view costs nothing, and the resize then reorders only the pixels that it keeps.
        yield bgr[..., 2::-1] if bgr.ndim == 3 else np.dstack([bgr] * 3)
