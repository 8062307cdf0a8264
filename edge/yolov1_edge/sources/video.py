"""Video files and network streams, through PyAV."""

from __future__ import annotations

import logging
import time
from contextlib import contextmanager, suppress
from typing import Any, Iterator

import numpy as np

from yolov1_edge.deep_images import to_eight_bits
from yolov1_edge.errors import InputError
from yolov1_edge.images import MAX_PIXELS
from yolov1_edge.pyav import Converter, import_av, open_for_reading
from yolov1_edge.sources.frame import Frame
from yolov1_edge.sources.live import TIMEOUT_SECONDS, Pictures, StillPicture

log = logging.getLogger(__name__)

_UNKNOWN_RATE = 25.0
_LENGTH_SLACK_SECONDS = 0.25
_KEY_FRAME_WAIT_SECONDS = 60
_STEADY_CLOCKS = ("mov", "matroska", "avi", "flv")  # In other formats, time stamps may start again.
_RAW_STREAMS = ("h264", "hevc")  # FFmpeg gives these an average rate of 25, whatever their encoder has declared.


def video_frames(name: str, location: str) -> Iterator[Frame]:
    """Yield every frame that can be decoded, upright. A video that stops short of its stated length is an error."""
    count, seconds, start = 0, 0.0, 0.0
    try:
        with _opened(location) as container:
            reader = _Reader(container, threads="AUTO")
            for pixels, stamp in _whole_video(reader, location):
                if not count:
                    start = stamp or 0.0
                elif stamp is not None and stamp - start > seconds:
                    seconds = stamp - start
                else:  # A raw stream has no time stamps.
                    seconds += 1 / reader.rate
                yield Frame(name, pixels, count, seconds, reader.rate)
                count += 1
            missing = reader.missing_seconds()
    except _Unreadable as error:
        if count:
            raise InputError(f"{name} ends at frame {count} ({error}). Copy it again.") from None
        raise InputError(f"{name} is not a readable video ({error}). Check that it exists and plays.") from None
    if not count:
        raise InputError(f"{name} is not a readable video: none of its frames decodes. Check that it plays.")
    if missing > _LENGTH_SLACK_SECONDS:
        raise InputError(f"{name} ends at frame {count}, {missing:.1f} seconds before it should. Copy it again.")
    if reader.damaged:
        lost = max(1, reader.undecoded)  # Frames that build on a damaged one may be lost with it.
        log.warning("%s is damaged: %d of its frames could not be decoded, and were skipped.", name, lost)


def _whole_video(reader: _Reader, location: str) -> Iterator[tuple[np.ndarray, float | None]]:
    """Damage among the last frames costs all that the decoder's threads hold, so those are read again without them."""
    last = None
    for pixels, last in reader.pictures():
        yield pixels, last
    if reader.undecoded > 0 and last is not None and reader.kind in _STEADY_CLOCKS:
        with suppress(_Unreadable), _opened(location) as container:  # A damaged index may refuse the seek.
            container.seek(int(last * import_av().time_base))
            again = _Reader(container, threads="SLICE")
            for pixels, stamp in again.pictures():
                if stamp is not None and stamp > last:
                    reader.undecoded -= 1
                    yield pixels, stamp
            reader.damaged |= again.damaged


def stream_pictures(url: str) -> Pictures:
    with _opened(url) as container:
        reader, count = _Reader(container, threads="SLICE"), 0  # Decoding several frames at once would delay each.
        with suppress(import_av().FFmpegError):  # However the connection ends, it is opened again.
            for pixels, _ in reader.pictures(_KEY_FRAME_WAIT_SECONDS):
                yield pixels
                count += 1
        if count == 1 and _holds_images(container):
            raise StillPicture


def is_recording(location: str) -> bool:
    """Tell a video that has an end from a live stream, and from whatever is no video."""
    with suppress(_Unreadable, InputError), _opened(location) as container:
        is_text = container.format.name == "tty"  # FFmpeg plays a .txt file as a terminal would.
        return not is_text and not _holds_images(container) and bool(container.duration or container.size > 0)
    return False


class _Unreadable(Exception):
    """FFmpeg's reason, without the address that PyAV's own errors quote."""


@contextmanager
def _opened(location: str) -> Iterator[Any]:
    av, remote = import_av(), "://" in location
    options = {"rtsp_flags": "prefer_tcp"} if remote else {}  # Over UDP, a busy network damages frames.
    timeout = TIMEOUT_SECONDS if remote else None
    try:
        with open_for_reading(location, options=options, timeout=timeout) as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise _Unreadable("it has no pictures that FFmpeg can decode")
            yield container
    except av.FFmpegError as error:
        raise _Unreadable("it does not answer" if isinstance(error, av.ExitError) else error.strerror) from None


def _holds_images(container: Any) -> bool:
    return container.format.name == "image2" or container.format.name.endswith("_pipe")


def _keep_freed_frames() -> None:
    """Free one large array, which costs nothing because it was never written to.

    glibc keeps twice as much freed memory as the largest block that it has seen freed, up to blocks of 32 MiB.
    Otherwise it would return most frames' memory to the kernel, and fetch it again: a seventh of the time at 1080p.
    """
    np.empty(31 << 20, np.uint8)


class _Reader:
    """Decodes a container's first video stream, and goes on past damaged frames."""

    def __init__(self, container: Any, threads: str) -> None:
        self._container, self._stream = container, container.streams.video[0]
        self._stream.codec_context.thread_type = threads
        self._stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        self._av, self._convert = import_av(), Converter()
        self._packets_read, self._seconds_read = 0, 0.0
        self.kind = container.format.name.split(",")[0]  # FFmpeg's "mov" covers MP4.
        self.damaged = False  # Whether the decoder has refused a packet.
        self.undecoded = 0  # Packets read, less the frames that came of them.
        declared = self._stream.codec_context.framerate if self.kind in _RAW_STREAMS else None
        rate = float(declared or self._stream.average_rate or self._stream.guessed_rate or 0)
        self.rate = rate if 0 < rate <= 1000 else _UNKNOWN_RATE
        _keep_freed_frames()

    def pictures(self, patience: float = float("inf")) -> Iterator[tuple[np.ndarray, float | None]]:
        """Yield RGB pixels and their time stamps, and give up after `patience` seconds without any."""
        latest = time.monotonic()
        for packet in self._packets():
            for frame in self._decode(packet):
                self.undecoded -= 1
                yield self._upright_rgb(frame), None if frame.pts is None else float(frame.pts * self._stream.time_base)
                latest = time.monotonic()
            if time.monotonic() - latest > patience:
                raise _Unreadable("none of its frames decodes")

    def missing_seconds(self) -> float:
        """Return how much of the length that the file states was not there to read."""
        kind, stream = self.kind, self._stream
        if kind == "avi":  # FFmpeg shortens the duration of an AVI file that was cut off, but not its count.
            stated = stream.frames / self.rate
        elif kind == "mov" and stream.duration and self._packets_read < stream.frames:
            stated = float(stream.duration * stream.time_base)
        elif kind in ("matroska", "flv") and self._container.duration:
            stated = self._container.duration / self._av.time_base
        else:  # The file is whole, or its format only estimates a length.
            return 0.0
        return stated - self._seconds_read - 1 / self.rate

    def _packets(self) -> Iterator[Any]:
        """Yield the video's packets, and then None, which asks the decoder for the frames that it still holds."""
        try:
            for packet in self._container.demux():  # Sound counts towards a file's length too.
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None:
                    end = float((stamp + (packet.duration or 0)) * packet.time_base)
                    self._seconds_read = max(self._seconds_read, end)
                if packet.size and packet.stream.index == self._stream.index:
                    self._packets_read += 1
                    self.undecoded += not packet.is_discard
                    yield packet
        except IndexError:  # At the end of a file in which a new stream appeared on the way, PyAV cannot find it.
            pass
        except self._av.FFmpegError:
            yield None
            raise
        yield None

    def _decode(self, packet: Any) -> list[Any]:
        try:
            return self._stream.codec_context.decode(packet)
        except self._av.EOFError:
            return []
        except self._av.FFmpegError:
            self.damaged = True
            return []

    def _upright_rgb(self, frame: Any) -> np.ndarray:
        # Before release 14.1, PyAV gives the rotation with the stream.
        degrees = frame.rotation if hasattr(frame, "rotation") else self._stream.side_data.get("DISPLAYMATRIX", 0)
        turns = round(degrees / 90) % 4
        if frame.format.name.startswith("gray1"):  # 10 to 16 bits.
            grey = to_eight_bits(self._convert(frame, "gray16le").to_ndarray())
            return np.dstack([np.rot90(grey, turns)] * 3)
        if not turns:
            return self._convert(frame, "rgb24").to_ndarray()
        whole_pixels = self._convert(frame, "rgba").to_ndarray().view(np.uint32)  # These turn faster than bytes.
        return np.rot90(whole_pixels, turns).copy().view(np.uint8)[..., :3]
