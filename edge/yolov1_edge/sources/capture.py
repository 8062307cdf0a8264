"""USB cameras and GStreamer pipelines, through OpenCV."""

from __future__ import annotations

import re
import sys
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from yolov1_edge.addresses import pipeline_name
from yolov1_edge.errors import InputError
from yolov1_edge.resizing import opencv
from yolov1_edge.sources.live import Pictures

_APPSINK = "videoconvert ! video/x-raw,format=BGR ! appsink drop=true max-buffers=1"
_VIDEO_DEVICES = Path("/sys/class/video4linux")


@lru_cache(maxsize=1)
def quiet_opencv() -> Any:
    """Return cv2 with its logs turned off, since they print pipelines with their passwords."""
    cv2 = opencv()
    if cv2 is None:
        raise InputError("USB cameras and GStreamer pipelines need OpenCV. `yolov1 doctor` says how to get it here.")
    (cv2 if hasattr(cv2, "setLogLevel") else cv2.utils.logging).setLogLevel(0)
    return cv2


def has_gstreamer() -> bool:
    cv2 = quiet_opencv()
    return cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER)


def usb_pictures(device: int | str, size_wh: tuple[int, int] | None) -> Pictures:
    cv2 = quiet_opencv()
    # Left to choose, a board's OpenCV takes GStreamer, which ignores the format and the size that are asked below.
    with _opened(device, cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY) as capture:
        if size_wh:
            # USB 2 carries large uncompressed frames only a few times a second.
            capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter_fourcc(*"MJPG"))
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, size_wh[0])
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size_wh[1])
        yield from _pictures(capture)


def ask_permission(number: int) -> None:
    """Let macOS ask whether the camera may be used. It asks only for the main thread, and does not wait."""
    if sys.platform == "darwin":
        with _opened(number) as capture:
            if not capture.isOpened():
                raise InputError(
                    f"Camera {number} does not open. If macOS asks for permission, give it and run this again. "
                    "Otherwise, look under Privacy & Security in System Settings, and check that it is connected."
                )


def gstreamer_pictures(pipeline: str) -> Pictures:
    """A pipeline without an appsink gets one that gives BGR."""
    if not has_gstreamer():
        raise InputError("This OpenCV has no GStreamer. Use the system's OpenCV, not pip's: `yolov1 doctor` says how.")
    whole = pipeline if re.search(r"!\s*appsink", pipeline) else f"{pipeline} ! {_APPSINK}"
    with _opened(whole, quiet_opencv().CAP_GSTREAMER) as capture:
        if not capture.isOpened():
            raise InputError(
                f"The pipeline {pipeline_name(pipeline)} does not start. Check that its camera is connected and not "
                "in use, or run it with gst-launch-1.0, which names the cause."
            )
        yield from _pictures(capture)


def jetson_pipeline(sensor: int, size_wh: tuple[int, int] | None) -> str:
    """Capture the camera's whole view. The Jetson's own converter scales it, before it reaches the processor."""
    name = _VIDEO_DEVICES / f"video{sensor}" / "name"
    # At 1080p, the IMX219 of the Pi's Camera Module 2 reads only the middle quarter of its sensor.
    if name.exists() and "imx219" in name.read_text():
        mode, default_wh = "width=1640,height=1232", (640, 480)
    else:
        mode, default_wh = "width=1920,height=1080", (640, 360)
    width, height = size_wh or default_wh
    return (
        f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),{mode},framerate=30/1 "
        f"! nvvidconv ! video/x-raw,width={width},height={height},format=BGRx"
    )


@contextmanager
def _opened(*arguments: Any) -> Iterator[Any]:
    capture = quiet_opencv().VideoCapture(*arguments)
    try:
        yield capture
    finally:
        capture.release()


def _pictures(capture: Any) -> Pictures:
    while True:
        delivered, bgr = capture.read()
        if not delivered:
            return
        # A view costs nothing, and the resize then reorders only the pixels that it keeps.
        yield bgr[..., 2::-1] if bgr.ndim == 3 else np.dstack([bgr] * 3)
