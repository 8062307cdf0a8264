"""Turning the tracks of one source into crossings of one line, or visits to one zone."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Container, Iterable, NamedTuple

from yolov1_edge.tracking.motion import Box
from yolov1_edge.tracking.regions import Line, Point, Zone
from yolov1_edge.tracking.results import Event

# Boxes jitter. So an object has only crossed a line, or left a zone, once it is beyond it by this share of its size.
MARGIN = 0.25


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
    """One track's standing with a line."""

    latest: Position
    is_in: bool  # The side that it is on now.
    counted_in: bool  # The side that the counts have it on.
    went_through: bool = False  # Whether it last changed sides between the line's ends.
    was_clear: bool = False  # Whether it has ever been beyond the margin.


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
            approach = self._approaches.pop(id_)
            if approach.was_clear:  # It may have gone out of sight just past the line, as through a door.
                events += self._settle(approach)
        for position in positions:
            approach = self._approaches.get(position.id) or self._begin(position)
            offset = self.line.offset(position.point, position.size)
            if (offset > 0) != approach.is_in:
                approach.is_in = offset > 0
                approach.went_through = self.line.is_met_by(approach.latest.point, position.point)
            approach.latest = position
            if abs(offset) > MARGIN:
                approach.was_clear = True
                events += self._settle(approach)
        return events

    def _begin(self, position: Position) -> _Approach:
        """Start from the track's first box, since a fast object can cross before its track is confirmed."""
        offset = self.line.offset(position.first_point, position.size)
        first = position._replace(point=position.first_point)
        self._approaches[position.id] = _Approach(first, offset > 0, offset > 0, was_clear=abs(offset) > MARGIN)
        return self._approaches[position.id]

    def _settle(self, approach: _Approach) -> list[Event]:
        if approach.is_in == approach.counted_in:
            return []
        approach.counted_in = approach.is_in
        if not approach.went_through:
            return []
        direction, class_name = "in" if approach.is_in else "out", approach.latest.class_name
        of_class = self.counts_by_class.get(class_name, {"in": 0, "out": 0})
        self.counts_by_class = {**self.counts_by_class, class_name: {**of_class, direction: of_class[direction] + 1}}
        self.counts = {**self.counts, direction: self.counts[direction] + 1}
        return [approach.latest.event("crossed", self.name, direction=direction)]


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
