"""PyAV, the binding to FFmpeg that reads and writes all video."""

from __future__ import annotations

from typing import Any

from yolov1_edge.errors import InputError

INSTALL_AV = "pip install --upgrade av"
_OLDEST = (12, 3)  # Earlier releases, such as Pi OS Bookworm's, cannot tell that a video is in portrait.


def import_av() -> Any:
    try:
        import av
    except ImportError:
        raise InputError(f"Video files, streams and recordings need PyAV. Run: {INSTALL_AV}") from None
    if _release(av) < _OLDEST:
        raise InputError(f"PyAV {av.__version__} is too old for video files, streams and recordings. Run: {INSTALL_AV}")
    return av


def open_for_reading(location: str, **options: Any) -> Any:
    av = import_av()
    if _release(av) < (19,):  # These refuse a video whose title is not UTF-8, unless told otherwise.
        options["metadata_errors"] = "replace"
    return av.open(location, **options)


def _release(av: Any) -> tuple[int, ...]:
    return tuple(map(int, av.__version__.split(".")[:2]))


class Converter:
    """Changes the pixel format of one video's frames. PyAV by itself would set FFmpeg up again for every frame."""

    def __init__(self) -> None:
        av = import_av()
        self._reformat = av.video.reformatter.VideoReformatter().reformat
        # Newer releases spread each frame over threads, which takes longer while the codec keeps every core busy.
        self._options = {"threads": 1} if _release(av) >= (17,) else {}

    def __call__(self, frame: Any, pixel_format: str, **size: int) -> Any:
        return self._reformat(frame, format=pixel_format, **size, **self._options)
