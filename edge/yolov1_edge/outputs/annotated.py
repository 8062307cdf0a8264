"""Pictures and videos with their boxes drawn."""

from __future__ import annotations

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator

from yolov1_edge.atomic import replacing
from yolov1_edge.detections import Detections
from yolov1_edge.drawing import PICTURE_SUFFIXES, paint_boxes, save_picture
from yolov1_edge.errors import InputError
from yolov1_edge.files import Names
from yolov1_edge.outputs import Output, stem_of
from yolov1_edge.parallel import worker_count
from yolov1_edge.sources.capture import quiet_opencv, stated_frames
from yolov1_edge.sources.frame import Frame

LIVE_RATE = 15.0
# An MP4 plays only once it is closed, so a power cut costs at most this much of a camera's recording.
SEGMENT_SECONDS = 300
_MAX_GAP_SECONDS = 5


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
            draw_picture(lambda: save_picture(found.draw(frame.image), path))
        else:
            key = "" if frame.arrived is None else frame.source
            if key not in recorders:
                recorders[key] = _Recorder(names)
                closing.callback(recorders[key].finish)
            draw_frame(lambda: recorders[key].add(frame, found))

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


class _Recorder:
    """Writes frames to MP4 files. A camera's are repeated or skipped, so that its recording plays in real time."""

    def __init__(self, names: Names) -> None:
        self._names, self._file = names, ExitStack()
        self._segment: tuple[str, tuple[int, int]] | None = None
        self._start = self._latest = 0.0
        self._written = 0

    def add(self, frame: Frame, found: Detections) -> None:
        live = frame.arrived is not None
        overdue = frame.seconds - self._start > SEGMENT_SECONDS or frame.seconds - self._latest > _MAX_GAP_SECONDS
        if (frame.source, found.size_wh) != self._segment or (live and overdue):
            self.finish()
            path = self._names.claim(stem_of(frame), ".mp4")
            self._writer = self._file.enter_context(self._open(path, frame.rate or LIVE_RATE, found.size_wh))
            self._segment, self._start, self._written = (frame.source, found.size_wh), frame.seconds, 0
        self._latest = frame.seconds
        copies = int((frame.seconds - self._start) * LIVE_RATE) + 1 - self._written if live else 1
        if copies > 0:
            bgr = frame.pixels[..., ::-1].copy()
            paint_boxes(bgr[..., ::-1], found.xyxy, found.captions, found.class_id.tolist())
            for _ in range(copies):
                self._writer.write(bgr)
                self._written += 1

    def finish(self) -> None:
        self._file.close()

    @contextmanager
    def _open(self, path: Path, rate: float, size_wh: tuple[int, int]) -> Iterator[Any]:
        cv2 = quiet_opencv()
        failure = InputError(f"Cannot write {path}. Check the folder's permissions and the free space.")
        with replacing(path) as draft:
            location = str(draft.absolute())
            writer = cv2.VideoWriter(location, cv2.CAP_FFMPEG, cv2.VideoWriter_fourcc(*"mp4v"), rate, size_wh)
            if not writer.isOpened():
                raise failure
            yield writer
            writer.release()
            if stated_frames(location) != self._written:  # OpenCV does not report a full disk.
                raise failure
