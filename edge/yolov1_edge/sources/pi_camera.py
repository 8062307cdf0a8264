"""The Raspberry Pi's camera, through picamera2."""

from __future__ import annotations

import os
from typing import Generator

import numpy as np

from yolov1_edge.errors import InputError
from yolov1_edge.sources.live import TIMEOUT_SECONDS


def pi_pictures(number: int, size_wh: tuple[int, int] | None) -> Generator[np.ndarray, None, None]:
    os.environ.setdefault("LIBCAMERA_LOG_LEVELS", "ERROR")
    try:
        from picamera2 import Picamera2
    except (ImportError, ValueError) as error:  # A numpy newer than the system's gives the ValueError.
        advice = "Install apt's python3-picamera2, and run: yolov1 doctor"
        raise InputError(f"picamera2 does not load ({error}). {advice}") from error
    with Picamera2(number) as camera:
        # picamera2 names formats backwards: BGR888 has its bytes in R, G, B order.
        main = {"format": "BGR888", "size": size_wh or (640, 480)}
        camera.configure(camera.create_video_configuration(main=main))
        camera.start()
        try:
            while True:
                yield camera.capture_array("main", wait=TIMEOUT_SECONDS)
        finally:
            camera.cancel_all_and_flush()  # After a loose cable, closing would wait for ever.
