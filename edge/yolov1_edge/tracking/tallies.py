"""Turning the tracks of one source into crossings of one line, or visits to one zone."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Container, Iterable, NamedTuple

from yolov1_edge.tracking.motion import Box
from yolov1_edge.tracking.regions import Line, Point, Zone
from yolov1_edge.tracking.results import Event

# Boxes jitter. So an object has only crossed a line, or left a zone, once it is beyond it by this share of its size.
MARGIN = 0.25
# An object that is hidden as it crosses may come out with a new id. Its two tracks are then this near to each other.
_LONGEST_GAP = 2.5  # In its own widths or heights.
_SHARED_SECONDS = 0.5  # A hidden track is reported for a moment more, so the two may overlap in time.


class Position(NamedTuple):
    """Where a track is now. The points and the size are in fractions of the frame, and the box is in pixels."""

    id: int
    class_name: str
    confidence: float
    xyxy: Box
    point: Point
    size: Point
    first_point: Point

    def event(self, kind: str, region: str, direction: str | None = None, dwell: float | None = None) -> Event:
        return Event(kind, self.id, self.class_name, self.confidence, self.xyxy, region, direction, dwell)


@dataclass
class _Approach:
    """One track's standing with a line. Offsets are those of `Line.offset`, so the "in" side is above 0."""

    latest: Position
    first_offset: float
    offset: float
    counted_in: bool  # The side that the counts have it on.
    began: float
    last_seen: float
    went_through: bool = False  # Whether it last changed sides between the line's ends.
    furthest: float = 0.0  # How far it has been from the line since it was last counted.
    has_forerunner: bool = False

    @property
    def is_in(self) -> bool:
        return self.offset > 0

    def continues(self, lost: _Approach) -> bool:
        """Say whether this track began just beyond the line when `lost` ended before it, and goes on the same way."""
        before, after = lost.latest, self.latest
        gap = math.hypot(*((after.first_point[axis] - before.point[axis]) / before.size[axis] for axis in (0, 1)))
        return (
            not self.has_forerunner
            and after.class_name == before.class_name
            and self.began > lost.last_seen - _SHARED_SECONDS
            and gap < _LONGEST_GAP
            and self.is_in == (self.first_offset > 0) != lost.is_in
            and abs(self.offset) > abs(self.first_offset) + MARGIN
        )


class LineTally:
    def __init__(self, line: Line) -> None:
        self.line, self.name = line, line.name
        # These are replaced and never changed, so that an earlier frame's result keeps its own counts.
        self.counts = {"in": 0, "out": 0}
        self.counts_by_class: dict[str, dict[str, int]] = {}
        self._approaches: dict[int, _Approach] = {}

    def update(self, positions: Iterable[Position], living: Container[int], seconds: float) -> list[Event]:
        events = []
        for id_ in [id_ for id_ in self._approaches if id_ not in living]:
            events += self._end(self._approaches.pop(id_))
        for position in positions:
            approach = self._approaches.get(position.id) or self._begin(position, seconds)
            offset = self.line.offset(position.point, position.size)
            if (offset > 0) != (approach.offset > 0):
                approach.went_through = self.line.is_met_by(approach.latest.point, position.point)
            approach.latest, approach.offset, approach.last_seen = position, offset, seconds
            if (offset > 0) != approach.counted_in:
                if abs(offset) > MARGIN:
                    events += self._settle(approach)
            elif abs(offset) > approach.furthest:
                approach.furthest = abs(offset)
        return events

    def _begin(self, position: Position, seconds: float) -> _Approach:
        """Start from the track's first box, since a fast object can cross before its track is confirmed."""
        offset = self.line.offset(position.first_point, position.size)
        first = position._replace(point=position.first_point)
        approach = _Approach(first, offset, offset, offset > 0, seconds, seconds, furthest=abs(offset))
        self._approaches[position.id] = approach
        return approach

    def _end(self, lost: _Approach) -> list[Event]:
        """Decide whether a track that has been given up had crossed."""
        if lost.is_in != lost.counted_in:  # It went out of sight just past the line, as through a door.
            return self._settle(lost) if lost.furthest > MARGIN else []
        if abs(lost.offset) < lost.furthest - MARGIN:  # It was heading for the line, and may have crossed unseen.
            for other in self._approaches.values():
                if other.continues(lost) and self.line.is_met_by(lost.latest.point, other.latest.first_point):
                    other.has_forerunner = True
                    return [self._count(other)]
        return []

    def _settle(self, approach: _Approach) -> list[Event]:
        approach.counted_in, approach.furthest = approach.is_in, abs(approach.offset)
        return [self._count(approach)] if approach.went_through else []

    def _count(self, approach: _Approach) -> Event:
        direction, class_name = "in" if approach.is_in else "out", approach.latest.class_name
        of_class = self.counts_by_class.get(class_name, {"in": 0, "out": 0})
        self.counts_by_class = {**self.counts_by_class, class_name: {**of_class, direction: of_class[direction] + 1}}
        self.counts = {**self.counts, direction: self.counts[direction] + 1}
        return approach.latest.event("crossed", self.name, direction=direction)


@dataclass
class _Visit:
    latest: Position
    began: float
    last_inside: float


class ZoneTally:
    """A track that is out of sight stays inside until the tracker gives it up."""

    def __init__(self, zone: Zone) -> None:
        self.zone, self.name = zone, zone.name
        self._visits: dict[int, _Visit] = {}

    @property
    def counts(self) -> dict[str, int]:
        return {"inside": len(self._visits)}

    @property
    def counts_by_class(self) -> dict[str, dict[str, int]]:
        names = [visit.latest.class_name for visit in self._visits.values()]
        return {name: {"inside": names.count(name)} for name in dict.fromkeys(names)}

    @property
    def dwell(self) -> dict[int, float]:
        return {id_: visit.last_inside - visit.began for id_, visit in self._visits.items()}

    def update(self, positions: Iterable[Position], living: Container[int], seconds: float) -> list[Event]:
        events = [self._leave(id_) for id_ in list(self._visits) if id_ not in living]
        for position in positions:
            visit, inside = self._visits.get(position.id), self.zone.contains(position.point)
            if visit:
                visit.latest = position
                if inside:
                    visit.last_inside = seconds
                elif self.zone.distance(position.point, position.size) > MARGIN:
                    events.append(self._leave(position.id))
            elif inside:
                self._visits[position.id] = _Visit(position, seconds, seconds)
                events.append(position.event("entered", self.name))
        return events

    def _leave(self, id_: int) -> Event:
        visit = self._visits.pop(id_)
        return visit.latest.event("left", self.name, dwell=visit.last_inside - visit.began)
