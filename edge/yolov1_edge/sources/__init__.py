"""Whatever a user names as a source, as frames. Files give every frame, and cameras only their newest."""

from __future__ import annotations

import os
import re
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Generator, Iterator, NamedTuple, Sequence, Union

from yolov1_edge.errors import InputError
from yolov1_edge.files import VIDEO_SUFFIXES, expand, root_of
from yolov1_edge.sources import capture
from yolov1_edge.sources.addresses import has_login, with_escaped_password, without_secrets
from yolov1_edge.sources.frame import Frame
from yolov1_edge.sources.live import Camera, newest_frames
from yolov1_edge.sources.pi_camera import pi_pictures

Source = Union[str, int, "os.PathLike[str]"]
SCHEMES = ("rtsp", "rtsps", "rtmp", "http", "https")


class Video(NamedTuple):
    name: str
    location: str


class Sources:
    """Iterating gives the frames of the files, in order, and then those of the cameras, in turn.

    Args:
        sources: images, videos, folders, globs, stream addresses, USB cameras' numbers or /dev paths,
            `picamera`, `csi` and GStreamer pipelines.
        camera_size: the width and height to ask of a local camera.
        skip: subfolders to leave out.
    """

    def __init__(self, *sources: Source, camera_size: tuple[int, int] | None = None, skip: Sequence[Path] = ()) -> None:
        self.cameras: list[Camera] = []
        self.roots: list[Path] = []  # The folder of each source that is on disk.
        recordings: list[Path | Video] = []
        for source in dict.fromkeys(sources):
            if not isinstance(source, (str, int, os.PathLike)):
                raise InputError(f"Expected a path, an address or a camera's number, got {type(source).__name__}.")
            found = _not_on_disk(source, camera_size)
            if isinstance(found, Camera):
                # Addresses that differ only in their secrets must still be told apart.
                twins = sum(camera.name.partition(" #")[0] == found.name for camera in self.cameras)
                self.cameras.append(found._replace(name=f"{found.name} #{twins + 1}") if twins else found)
            elif found:
                recordings.append(found)
            else:
                self.roots.append(root_of(str(source)))
                recordings += [_recording(path) for path in expand(str(source), skip)]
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
                    yield from capture.video_frames(*recording)
                else:
                    yield Frame(str(recording), recording)
            except InputError as error:
                yield error

    def live(self) -> Generator[Frame, None, None]:
        return newest_frames(self.cameras)


def _recording(path: Path) -> Path | Video:
    # FFmpeg would read a relative name with a colon as a protocol.
    return Video(str(path), os.path.abspath(path)) if path.suffix.lower() in VIDEO_SUFFIXES else path


def _not_on_disk(source: Source, size_wh: tuple[int, int] | None) -> Camera | Video | None:
    """A file or folder wins over a camera of the same name."""
    text = str(source)
    if isinstance(source, int) or (text.isdecimal() and not os.path.exists(text)):
        return Camera(f"camera {text}", partial(capture.usb_pictures, int(text), size_wh))
    if text.startswith(("/dev/video", "/dev/v4l/")):
        return Camera(text, partial(capture.usb_pictures, text, size_wh))
    if os.path.exists(text):
        return None
    name = without_secrets(text)
    board = re.fullmatch(r"(picamera|csi)(?::(\d+))?", text)
    if board and board[1] == "picamera":
        return Camera(name, partial(pi_pictures, int(board[2] or 0), size_wh))
    if board or " ! " in text:
        pipeline = capture.jetson_pipeline(int(board[2] or 0), size_wh) if board else text
        return Camera(name, partial(capture.gstreamer_pictures, pipeline))
    scheme, is_url, rest = text.strip().partition("://")
    if not is_url and not has_login(text):
        return None
    if scheme.lower() not in SCHEMES:
        raise InputError(f"{name} is neither a file nor a stream. An address begins with {'://, '.join(SCHEMES)}://.")
    url = with_escaped_password(f"{scheme.lower()}://{rest}")
    if Path(name.partition("?")[0]).suffix.lower() in VIDEO_SUFFIXES and capture.stated_frames(url):
        return Video(name, url)
    return Camera(name, partial(capture.stream_pictures, url))
