"""One image's labels as a file gives them, and what every format needs in order to turn its shapes into boxes."""

from __future__ import annotations

import math
from typing import Any, Callable, Iterable, NamedTuple, Sequence

from yolov1_edge.errors import InputError

Box = Sequence[float]  # Left, top, right and bottom.
NO_BOX: Box = ()
UNKNOWN_SIZE = (0, 0)
# What Python raises when a parsed file lacks a key, or has text, a list or a huge integer where a number should be.
MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError)


class Label(NamedTuple):
    """One object. `xyxy` is NO_BOX for a point or a line. `place` gives the file and line, for messages."""

    name: str
    xyxy: Box
    difficult: bool
    place: Callable[[], str]


class Annotation(NamedTuple):
    """An image's labels: in pixels of the `size_wh` that the tool saw, or in fractions of the image if that is None."""

    labels: list[Label]
    size_wh: tuple[float, float] | None
    upright: bool = False  # The tool is known to show photos upright, whichever size it writes.


def malformed(place: object, expected: str, error: Exception) -> InputError:
    """Turn one of the MALFORMED errors into a message. One that is already a message stays as it is."""
    if isinstance(error, InputError):
        return error
    lacking = f" There is no {error}." if isinstance(error, KeyError) else ""
    return InputError(f"{place}: expected {expected}.{lacking} Correct it, or export it again.")


def box_from_corner(left: Any, top: Any, width: Any, height: Any) -> Box:
    left, top = float(left), float(top)
    return left, top, left + float(width), top + float(height)


def box_from_centre(x: Any, y: Any, width: Any, height: Any) -> Box:
    x, y, half_width, half_height = float(x), float(y), float(width) / 2, float(height) / 2
    return x - half_width, y - half_height, x + half_width, y + half_height


def box_around(points: Iterable[Sequence[Any]]) -> Box:
    xs, ys = zip(*((float(x), float(y)) for x, y in points))
    if math.isnan(sum(xs) + sum(ys)):  # `min` and `max` would pass over it.
        return (math.nan,) * 4
    return min(xs), min(ys), max(xs), max(ys)


def rotated_box(box: Box, degrees: float, is_ellipse: bool = False) -> Box:
    """Return the upright box around `box`, or around the ellipse inside it, once that is turned about its centre."""
    if not degrees:
        return box
    left, top, right, bottom = box
    width, height = right - left, bottom - top
    angle = math.radians(degrees % 180)
    cosine, sine = round(abs(math.cos(angle)), 12), round(abs(math.sin(angle)), 12)
    if is_ellipse:
        size = math.hypot(width * cosine, height * sine), math.hypot(width * sine, height * cosine)
    else:
        size = width * cosine + height * sine, width * sine + height * cosine
    return box_from_centre(left + width / 2, top + height / 2, *size)
