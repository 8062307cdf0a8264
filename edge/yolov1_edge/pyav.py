"""PyAV, the binding to FFmpeg that reads and writes all video."""

from __future__ import annotations

from typing import Any

from yolov1_edge.errors import InputError

_OLDEST = (12, 3)  # Earlier releases, such as Pi OS Bookworm's, cannot tell that a video is in portrait.


def import_av() -> Any:
    advice = "Run: pip install 'av>=12.3'"
    try:
        import av
    except ImportError:
        raise InputError(f"Video files, streams and recordings need PyAV, which is not installed. {advice}") from None
    if tuple(map(int, av.__version__.split(".")[:2])) < _OLDEST:
        raise InputError(f"PyAV {av.__version__} is too old for video files, streams and recordings. {advice}")
    return av


class Converter:
    """Changes the pixel format of one video's frames. PyAV by itself would set FFmpeg up again for every frame."""

    def __init__(self) -> None:
        self._reformat = import_av().video.reformatter.VideoReformatter().reformat
        # Newer releases spread each frame over threads, which takes longer while the codec keeps every core busy.
        self._options = {"threads": 1} if "threads" in self._reformat.__doc__ else {}

    def __call__(self, frame: Any, pixel_format: str, **size: int) -> Any:
        return self._reformat(frame, format=pixel_format, **size, **self._options)
