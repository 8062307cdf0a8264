"""The Raspberry Pi's camera, through picamera2."""

from __future__ import annotations

import os
from typing import Any

from yolov1_edge.errors import InputError
from yolov1_edge.sources.live import TIMEOUT_SECONDS, Pictures

_DEFAULT_WIDTH = 640
_WHOLE_VIEW = 0.95  # A mode that joins neighbouring pixels may leave out a few at the sensor's edge.


def pi_pictures(number: int, size_wh: tuple[int, int] | None) -> Pictures:
    os.environ.setdefault("LIBCAMERA_LOG_LEVELS", "ERROR")
    try:
        from picamera2 import Picamera2
    except (ImportError, ValueError) as error:  # A numpy newer than the system's gives the ValueError.
        advice = "Install apt's python3-picamera2, and run: yolov1 doctor"
        raise InputError(f"picamera2 does not load ({error}). {advice}") from error
    with Picamera2(number) as camera:
        camera.configure(camera.create_video_configuration(**_streams(camera.sensor_modes, size_wh)))
        camera.start()
        try:
            while True:
                yield camera.capture_array("main", wait=TIMEOUT_SECONDS)
        finally:
            camera.cancel_all_and_flush()  # After a loose cable, closing would wait for ever.


def _streams(sensor_modes: list[dict[str, Any]], size_wh: tuple[int, int] | None) -> dict[str, Any]:
    """Choose the smallest sensor mode that sees the whole view, and is as large as the frames.

    Left to choose, picamera2 takes the mode nearest in size, which may read only the middle of the sensor.
    """
    streams: dict[str, Any] = {}
    modes = [mode for mode in sensor_modes if "crop_limits" in mode]  # A USB camera has none.
    width, height = size_wh or (_DEFAULT_WIDTH, 480)
    if modes:
        widest = max(map(_area_seen, modes))
        whole = [mode for mode in modes if _area_seen(mode) >= _WHOLE_VIEW * widest]
        whole.sort(key=lambda mode: (mode["size"], -mode["bit_depth"]))
        if not size_wh:  # Frames of another shape than the sensor's would be cut from its middle.
            height = 2 * round(width * whole[0]["size"][1] / whole[0]["size"][0] / 2)
        mode = next((mode for mode in whole if mode["size"][0] >= width and mode["size"][1] >= height), whole[-1])
        streams["sensor"] = {"output_size": mode["size"], "bit_depth": mode["bit_depth"]}
    # picamera2 names formats backwards: BGR888 has its bytes in R, G, B order.
    return {**streams, "main": {"format": "BGR888", "size": (width, height)}}


def _area_seen(mode: dict[str, Any]) -> int:
    _, _, width, height = mode["crop_limits"]
    return width * height
