"""Pictures and videos with their boxes drawn."""

from __future__ import annotations

import logging
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Callable, Iterator

from PIL import Image

from yolov1_edge.atomic import replacing
from yolov1_edge.detections import Detections
from yolov1_edge.drawing import PICTURE_SUFFIXES
from yolov1_edge.files import DRAWING_MARK, DiskFull, Names, check_space
from yolov1_edge.images import writable_copy
from yolov1_edge.outputs import Output, stem_of
from yolov1_edge.outputs.video import VideoWriter
from yolov1_edge.parallel import worker_count
from yolov1_edge.sources.frame import Frame

log = logging.getLogger(__name__)

LIVE_RATE = 15.0  # The most frames a second that are recorded of a camera.
SEGMENT_SECONDS = 300
_MAX_GAP_SECONDS = 5
_PAUSE_SECONDS = 60  # How long to wait before looking at a full disk again.
_SOFTWARE_TAG = 0x0131


@contextmanager
def annotated(folder: Path) -> Iterator[Output]:
    """Draw each image into a picture, and each video or camera into MP4 files, on other threads."""
    folder.mkdir(parents=True, exist_ok=True)
    names = Names(folder)
    recorders: dict[str, _Recorder] = {}  # Each camera's, and under "" the current video file's.

    def write(frame: Frame, found: Detections) -> None:
        if frame.number is None:
            suffix = Path(frame.source).suffix
            path = names.claim(stem_of(frame), suffix if suffix.lower() in PICTURE_SUFFIXES else ".jpg")
            draw_picture(lambda: _save_drawing(found.draw(frame.image), path))
        else:
            key = "" if frame.arrived is None else frame.source
            if key not in recorders:
                recorders[key] = _Recorder(names)
                closing.callback(recorders[key].finish)
            add = recorders[key].add_live if key else recorders[key].add
            draw_frame(lambda: add(frame, found))

    with ExitStack() as closing, _background(worker_count()) as draw_picture, _background(1) as draw_frame:
        yield write


@contextmanager
def _background(workers: int) -> Iterator[Callable[[Callable[[], None]], None]]:
    """Yield a function that starts a job. It waits while too many are unfinished, and raises their errors."""
    pending: deque[Future[None]] = deque()

    def start(job: Callable[[], None]) -> None:
        pending.append(pool.submit(job))
        while pending and (len(pending) > 2 * workers or pending[0].done()):
            pending.popleft().result()

    with ThreadPoolExecutor(workers) as pool:
        yield start
        for job in pending:
            job.result()


def _save_drawing(picture: Image.Image, path: Path) -> None:
    exif = Image.Exif()
    exif[_SOFTWARE_TAG] = DRAWING_MARK
    with replacing(path) as draft:
        picture.save(draft, quality=90, exif=exif)


class _Recorder:
    """Writes frames to MP4 files, each at its own time. A new source or a new size starts a new file."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._video: VideoWriter | None = None
        self._showing: tuple[str, tuple[int, int]] | None = None  # The source and the size of the open file.
        self._start = self._latest = 0.0
        self._paused_until: float | None = None

    def add(self, frame: Frame, found: Detections) -> None:
        if (frame.source, found.size_wh) != self._showing:
            self.finish()
        if self._video is None:
            self._video = VideoWriter(self._names.claim(stem_of(frame), ".mp4"))
            self._showing, self._start = (frame.source, found.size_wh), frame.seconds
        pixels = writable_copy(frame.pixels)
        found.paint(pixels)
        self._video.write(pixels, frame.seconds)
        self._latest = frame.seconds

    def add_live(self, frame: Frame, found: Detections) -> None:
        """A camera never ends. So it is recorded in pieces, and a full disk stops only the recording."""
        if self._paused_until is not None and frame.seconds < self._paused_until:
            return
        if self._video and int(frame.seconds * LIVE_RATE) == int(self._latest * LIVE_RATE):
            return
        try:
            if frame.seconds - self._start > SEGMENT_SECONDS or frame.seconds - self._latest > _MAX_GAP_SECONDS:
                self.finish()
            if self._paused_until is not None:
                check_space(self._names.folder)
                log.warning("There is room again, so the recording of %s goes on.", frame.source)
                self._paused_until = None
            self.add(frame, found)
        except DiskFull as error:
            if self._paused_until is None:
                log.warning("%s Until then %s is not recorded, but detection goes on.", error, frame.source)
            self._paused_until = frame.seconds + _PAUSE_SECONDS
            with suppress(DiskFull):
                self.finish()

    def finish(self) -> None:
        video, self._video = self._video, None
        if video:
            video.close()
