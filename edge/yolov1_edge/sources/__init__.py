"""Whatever a user names as a source, as frames. Files give every frame, and cameras only their newest."""

from __future__ import annotations

import os
import re
from collections import Counter
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Generator, Iterator, NamedTuple, Sequence, Union

from yolov1_edge.addresses import is_address, is_pipeline, pipeline_name, resolve, safe_name, with_escaped_login
from yolov1_edge.errors import InputError
from yolov1_edge.files import VIDEO_SUFFIXES, expand, root_of
from yolov1_edge.images import IMAGE_SUFFIXES, open_image
from yolov1_edge.sources import capture, video
from yolov1_edge.sources.frame import Frame
from yolov1_edge.sources.live import Camera, newest_frames
from yolov1_edge.sources.pi_camera import pi_pictures

Source = Union[str, int, "os.PathLike[str]"]
SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https")
_CAMERA_SUFFIXES = {".mjpg", ".mjpeg"}  # On a network, these are live.


class Video(NamedTuple):
    name: str
    location: str


class Sources:
    """Iterating gives the frames of the files, in order, and then those of the cameras, in turn.

    Args:
        sources: images, videos, folders, globs, stream addresses, USB cameras' numbers or /dev paths,
            `picamera`, `csi` and GStreamer pipelines. `env:NAME` and `@FILE` stand for the addresses in a
            variable and in a file.
        camera_size: the width and height to ask of a local camera.
        skip: the folders that results go to. Subfolders among them, and earlier drawings in them, are left out.
    """

    def __init__(self, *sources: Source, camera_size: tuple[int, int] | None = None, skip: Sequence[Path] = ()) -> None:
        self.cameras: list[Camera] = []
        self.roots: list[Path] = []  # The folder of each source that is on disk.
        recordings: list[Path | Video] = []
        names: Counter[str] = Counter()
        for source in dict.fromkeys(_resolved(sources)):
            found = _not_on_disk(source, camera_size)
            if found is None:
                self.roots.append(root_of(str(source)))
                named_alone = len(sources) == 1 and os.path.isfile(str(source))  # Then it is meant, whatever it is.
                recordings += [_recording(path) for path in expand(str(source), () if named_alone else skip)]
                continue
            names[found.name] += 1
            if names[found.name] > 1:  # Addresses that differ only in what is hidden must still be told apart.
                found = found._replace(name=f"{found.name} #{names[found.name]}")
            if isinstance(found, Camera):
                self.cameras.append(found)
            else:
                recordings.append(found)
        self.recordings = list(dict.fromkeys(recordings))

    @property
    def is_one_image(self) -> bool:
        return len(self.recordings) == 1 and isinstance(self.recordings[0], Path)

    def __iter__(self) -> Iterator[Frame]:
        for frame in self.recorded():
            if isinstance(frame, InputError):
                raise frame
            yield frame
        with closing(self.live()) as frames:
            yield from frames

    def recorded(self) -> Iterator[Frame | InputError]:
        """Yield the files' frames, with an error in the place of what a video lacks."""
        for recording in self.recordings:
            try:
                if isinstance(recording, Video):
                    yield from video.video_frames(*recording)
                else:
                    yield Frame(str(recording), recording)
            except InputError as error:
                yield error

    def live(self) -> Generator[Frame, None, None]:
        return newest_frames(self.cameras)


def _resolved(sources: Sequence[Source]) -> Iterator[Source]:
    for source in sources:
        if not isinstance(source, (str, int, os.PathLike)):
            raise InputError(f"Expected a path, an address or a camera's number, got {type(source).__name__}.")
        yield from resolve(source) if isinstance(source, str) else [source]


def _recording(path: Path) -> Path | Video:
    location = os.path.abspath(path)  # FFmpeg would read a relative name with a colon as a protocol.
    suffix = path.suffix.lower()
    if suffix in VIDEO_SUFFIXES or (suffix not in IMAGE_SUFFIXES and _holds_video(location)):
        return Video(str(path), location)
    return path


def _holds_video(location: str) -> bool:
    """Recorders give their files all kinds of suffixes, so the contents decide. An image is not offered to FFmpeg."""
    if not os.path.isfile(location):
        return False
    with suppress(InputError), open_image(location):
        return False
    return video.is_recording(location)


def _not_on_disk(source: Source, size_wh: tuple[int, int] | None) -> Camera | Video | None:
    """A file or folder wins over a camera of the same name."""
    text = str(source)
    if isinstance(source, int) or (text.isdecimal() and not os.path.exists(text)):
        number = int(text)
        connect, prepare = partial(capture.usb_pictures, number, size_wh), partial(capture.ask_permission, number)
        return Camera(f"camera {text}", connect, prepare)
    if text.startswith(("/dev/video", "/dev/v4l/")):
        return Camera(text, partial(capture.usb_pictures, text, size_wh))
    if os.path.exists(text):
        return None
    board = re.fullmatch(r"(picamera|csi)(?::(\d+))?", text)
    if board and board[1] == "picamera":
        return Camera(text, partial(pi_pictures, int(board[2] or 0), size_wh))
    if board:
        return Camera(text, partial(capture.gstreamer_pictures, capture.jetson_pipeline(int(board[2] or 0), size_wh)))
    if is_pipeline(text):
        return Camera(pipeline_name(text), partial(capture.gstreamer_pictures, text))
    return _on_network(text) if is_address(text) else None


def _on_network(address: str) -> Camera | Video:
    name, url = safe_name(address), with_escaped_login(address)
    if url.partition("://")[0] not in SCHEMES:
        raise InputError(f"{name} is neither a file nor a stream. An address begins with {'://, '.join(SCHEMES)}://.")
    suffix = Path(url.partition("?")[0]).suffix.lower()
    if suffix in VIDEO_SUFFIXES - _CAMERA_SUFFIXES and video.is_recording(url):
        return Video(name, url)
    return Camera(name, partial(video.stream_pictures, url))
