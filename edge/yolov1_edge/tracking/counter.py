"""Counting one source's tracks at lines and in zones."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterable

from yolov1_edge.errors import InputError, unknown_name
from yolov1_edge.tracking.motion import Box
from yolov1_edge.tracking.regions import Line, Point, Region, Zone
from yolov1_edge.tracking.results import Tracked
from yolov1_edge.tracking.tallies import LineTally, Position, ZoneTally

ANCHORS = {"centre": 0.5, "bottom": 1.0}  # How far down its box is the point that stands for an object.
_JUST_INSIDE = 1 - 1e-9  # A box that the frame cuts off must still be in a zone that reaches the frame's edge.


class Counter:
    """Keeps the counts of one source.

    Args:
        regions: the lines and zones, each with a name of its own.
        anchor: the point of a box that is counted, "centre" or "bottom". Bottom suits a zone drawn on the floor.
    """

    def __init__(self, regions: Iterable[Region], anchor: str = "centre") -> None:
        self.regions = tuple(regions)
        names = [region.name for region in self.regions]
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"Two lines or zones are named '{name}'. Give each a name of its own.")
        if anchor not in ANCHORS:
            raise unknown_name("anchor", anchor, ANCHORS)
        self._down = ANCHORS[anchor]
        self._zones = [ZoneTally(region) for region in self.regions if isinstance(region, Zone)]
        lines = [LineTally(region) for region in self.regions if isinstance(region, Line)]
        self._tallies: list[LineTally | ZoneTally] = [*lines, *self._zones]

    def update(self, found: Tracked) -> Tracked:
        """Take the next frame's tracks, and return them with the counts so far and this frame's events."""
        positions, events = self._positions(found), list(found.events)
        for tally in self._tallies:
            events += tally.update(positions, found.first_boxes, found.seconds)
        return replace(
            found,
            events=tuple(events),
            counts={tally.name: tally.counts for tally in self._tallies},
            counts_by_class={tally.name: tally.counts_by_class for tally in self._tallies},
            dwell={tally.name: tally.dwell for tally in self._zones},
            regions=self.regions,
            anchor_height=self._down,
        )

    def _positions(self, found: Tracked) -> list[Position]:
        width, height = found.size_wh

        def anchor_of(box: Box) -> Point:
            x, y = (box[0] + box[2]) / 2 / width, (box[1] + self._down * (box[3] - box[1])) / height
            return x, (y if y < 1 else _JUST_INSIDE)

        positions = []
        rows = zip(found.tracker_id.tolist(), found.class_id.tolist(), found.confidence.tolist(), found.xyxy.tolist())
        for id_, class_id, score, box in rows:
            size = (box[2] - box[0]) / width, (box[3] - box[1]) / height
            if id_ in found.first_boxes and size[0] > 0 and size[1] > 0:
                first_point = anchor_of(found.first_boxes[id_])
                positions.append(
                    Position(id_, found.class_names[class_id], score, box, anchor_of(box), size, first_point)
                )
        return positions
