"""Writing H.264 video that plays in a browser, and that survives a power cut."""

from __future__ import annotations

import errno
import os
import time
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from yolov1_edge.errors import InputError
from yolov1_edge.files import DRAWING_MARK, DiskFull, check_space
from yolov1_edge.images import as_stored
from yolov1_edge.pyav import Converter, import_av
from yolov1_edge.resizing import opencv

_TICKS_A_SECOND = 90_000
_NOMINAL_RATE = 30  # The encoder wants one, but each frame is shown at its own time.
_SYNC_SECONDS = 2
# An ordinary MP4 has its index at the end, and is useless without it. This one has an index for each second.
_MP4_OPTIONS = {"movflags": "empty_moov+default_base_moof", "frag_duration": "1000000", "flush_packets": "1"}
# With zerolatency the encoder holds no frames back. Without the colour space, a player would guess it from the size.
_H264_OPTIONS = {"preset": "ultrafast", "tune": "zerolatency", "crf": "23", "g": "60", "colorspace": "smpte170m"}
_PIXEL_FORMATS = {"RGB": "rgb24", "BGR": "bgr24", "RGBA": "rgba", "BGRA": "bgra"}


class VideoWriter:
    """Writes one MP4 file, which must not exist yet. Use it in a `with` block, or call `close`.

    Unlike our other files, it grows under its own name: whenever it is cut off, all but the last seconds play.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._av, self._convert, self._closing = import_av(), Converter(), ExitStack()
        self._stream: Any = None
        self._start = self._synced = 0.0
        self._tick = -1

    def __enter__(self) -> VideoWriter:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, pixels: np.ndarray, seconds: float) -> None:
        """Add RGB `pixels` at a time on any rising clock. Every frame is scaled to the size of the first.

        Raises DiskFull before the disk is. What was written until then still plays.
        """
        with self._named_errors():
            if self._stream is None:
                self._open(*pixels.shape[:2])
                self._start = seconds
            frame = self._yuv_frame(pixels)
            tick = max(self._tick + 1, round((seconds - self._start) * _TICKS_A_SECOND))
            frame.pts, frame.time_base = tick, Fraction(1, _TICKS_A_SECOND)
            for packet in self._stream.encode(frame):
                # This counts only for the last frame, which then lasts as long as the one before it.
                packet.duration = tick - self._tick if tick else _TICKS_A_SECOND // _NOMINAL_RATE
                self._container.mux(packet)
            self._tick = tick
            if time.monotonic() - self._synced > _SYNC_SECONDS:
                self._sync()
                check_space(self.path.parent)

    def close(self) -> None:
        with self._named_errors():
            self._closing.close()

    def _open(self, height: int, width: int) -> None:
        if "libx264" not in self._av.codecs_available:
            raise InputError("This PyAV cannot write H.264 video. Run: pip install --force-reinstall av")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        check_space(self.path.parent)
        self._file = self._closing.enter_context(self.path.open("xb"))  # FFmpeg opens it again, but cannot sync it.
        self._closing.callback(self._sync)
        self._synced = time.monotonic()
        self._container = self._av.open(os.path.abspath(self.path), "w", "mp4", container_options=_MP4_OPTIONS)
        self._closing.callback(self._container.close)
        self._container.metadata["comment"] = DRAWING_MARK
        self._stream = self._container.add_stream("libx264", _NOMINAL_RATE, options=dict(_H264_OPTIONS))
        self._encoder = self._stream.codec_context
        self._encoder.width, self._encoder.height = width + width % 2, height + height % 2  # Browsers need even sizes.
        self._stream.time_base = self._encoder.time_base = Fraction(1, _TICKS_A_SECOND)

    def _yuv_frame(self, pixels: np.ndarray) -> Any:
        stored, order = as_stored(pixels)
        order, cv2, size = order.replace("X", "A"), opencv(), (self._encoder.height, self._encoder.width)
        if cv2 and pixels.shape[:2] == size:  # FFmpeg's own conversion takes longer than the encoding.
            planes = cv2.cvtColor(stored, getattr(cv2, f"COLOR_{order}2YUV_I420"))
            return self._av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        frame = self._av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(stored), _PIXEL_FORMATS[order])
        return self._convert(frame, "yuv420p", height=size[0], width=size[1])

    def _sync(self) -> None:
        os.fsync(self._file.fileno())
        self._synced = time.monotonic()

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, self._av.FFmpegError) as error:
            if error.errno == errno.ENOSPC:
                raise DiskFull(self.path.parent) from error
            raise InputError(f"Cannot write {self.path}: {error.strerror}.") from error
