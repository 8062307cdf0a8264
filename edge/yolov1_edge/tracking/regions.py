"""Lines and zones, in fractions of the frame: (0, 0) is its top-left corner and (1, 1) its bottom-right."""

from __future__ import annotations

import math
from itertools import combinations
from typing import Iterable, Sequence, Tuple, Union

from yolov1_edge.errors import InputError

Point = Tuple[float, float]
MAX_CORNERS = 100
_TOLERANCE = 1e-6


class Line:
    """Counts what crosses it. Seen from `start` towards `end`, "in" is from left to right.

    So a line from the frame's left to its right counts downward as "in".
    """

    def __init__(self, name: str, start: Point, end: Point) -> None:
        self.name = _checked_name(name)
        self.points = self.start, self.end = _checked_points(name, [start, end])
        if math.dist(*self.points) < _TOLERANCE:
            raise InputError(f"The line '{name}' starts and ends at the same point. Give two different points.")
        if any(self.start[axis] == self.end[axis] and self.start[axis] in (0, 1) for axis in (0, 1)):
            raise InputError(f"The line '{name}' lies on the frame's edge, where nothing can cross it. Move it inward.")

    def offset(self, point: Point, size: Point) -> float:
        """Return how far `point` is on the "in" side, in units of an object that has this width and height."""
        across, down = self.end[0] - self.start[0], self.end[1] - self.start[1]
        return _turn(self.start, self.end, point) / math.hypot(across * size[1], down * size[0])

    def is_met_by(self, before: Point, after: Point) -> bool:
        """Say whether a step from one side to the other goes between the line's ends, and not around them."""
        return _turn(before, after, self.start) * _turn(before, after, self.end) <= _TOLERANCE**2


class Zone:
    """Says what is inside a polygon, and for how long. Give its corners in order around it."""

    def __init__(self, name: str, corners: Iterable[Point]) -> None:
        self.name = _checked_name(name)
        points = _checked_points(name, corners)
        if len(points) > MAX_CORNERS:
            raise InputError(f"The zone '{name}' has {len(points)} corners. Give at most {MAX_CORNERS}.")
        # A corner given twice in a row, or the first again at the end, changes nothing.
        self.points = tuple(point for point, following in _sides(points) if point != following)
        self._sides = _sides(self.points)
        if len(self.points) < 3:
            raise InputError(f"The zone '{name}' needs at least three corners. For a rectangle, give all four.")
        if any(_intersect(*pair) for pair in combinations(self._sides, 2)):
            raise InputError(f"The sides of the zone '{name}' cross each other. Give its corners in order around it.")
        if abs(sum(_turn((0, 0), start, end) for start, end in self._sides)) < _TOLERANCE:
            raise InputError(f"The zone '{name}' has no area, because its corners are in a row. Move one of them.")

    def contains(self, point: Point) -> bool:
        """A ray from a point that is inside passes through an odd number of sides."""
        x, y = point
        inside = False
        for (x0, y0), (x1, y1) in self._sides:
            if (y0 > y) != (y1 > y) and x < x0 + (y - y0) * (x1 - x0) / (y1 - y0):
                inside = not inside
        return inside

    def distance(self, point: Point, size: Point) -> float:
        """Return how far `point` is from the outline, in units of an object that has this width and height."""
        corners = [((x - point[0]) / size[0], (y - point[1]) / size[1]) for x, y in self.points]
        return min(_distance_from_origin(start, end) for start, end in _sides(corners))


Region = Union[Line, Zone]


def _checked_name(name: str) -> str:
    if not (isinstance(name, str) and name.strip() and name.isprintable()):
        raise InputError(f"A line or zone needs a name of plain text, such as 'door', not {name!r}.")
    return name


def _checked_points(name: str, given: Iterable[Point]) -> tuple[Point, ...]:
    try:
        points = tuple((float(x), float(y)) for x, y in given)
    except (TypeError, ValueError):
        raise InputError(f"Each point of '{name}' must be two numbers, x and y.") from None
    for x, y in points:
        if not (0 <= x <= 1 and 0 <= y <= 1):
            raise InputError(
                f"The point ({x:g}, {y:g}) of '{name}' is outside the frame. Points are fractions from 0 to 1, "
                "so divide pixels by the frame's width and height."
            )
    return points


def _sides(corners: Sequence[Point]) -> list[tuple[Point, Point]]:
    return list(zip(corners, [*corners[1:], *corners[:1]]))


def _turn(start: Point, end: Point, point: Point) -> float:
    """Return the cross product: above 0 if `point` is to the right of someone who walks from `start` to `end`."""
    return (end[0] - start[0]) * (point[1] - start[1]) - (end[1] - start[1]) * (point[0] - start[0])


def _intersect(first: tuple[Point, Point], second: tuple[Point, Point]) -> bool:
    """Say whether each segment has the other's ends on opposite sides. Sharing an end does not count."""
    return all(_turn(*one, other[0]) * _turn(*one, other[1]) < 0 for one, other in ((first, second), (second, first)))


def _distance_from_origin(start: Point, end: Point) -> float:
    across, down = end[0] - start[0], end[1] - start[1]
    along = -(start[0] * across + start[1] * down) / (across * across + down * down)
    along = min(max(along, 0), 1)
    return math.hypot(start[0] + along * across, start[1] + along * down)
