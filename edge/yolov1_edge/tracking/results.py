"""What tracking and counting add to a frame's detections."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any, Mapping, NamedTuple

import numpy as np
from PIL import Image

from yolov1_edge.detections import Detections
from yolov1_edge.images import ImageLike, read_image, to_pillow, writable_copy
from yolov1_edge.sources.frame import Frame
from yolov1_edge.tracking.motion import Box
from yolov1_edge.tracking.regions import Region

EVENT_KINDS = ("appeared", "crossed", "entered", "left")


class Event(NamedTuple):
    """Something that one track did. The class, score and box are those of its latest sighting."""

    kind: str  # One of EVENT_KINDS.
    id: int
    class_name: str
    confidence: float
    xyxy: Box
    region: str | None = None  # The name of the line or zone.
    direction: str | None = None  # "in" or "out", for "crossed".
    dwell: float | None = None  # The seconds spent in the zone, for "left".

    def __str__(self) -> str:
        words = [self.class_name, f"#{self.id}", self.kind, self.region, self.direction and f"going {self.direction}"]
        return " ".join(filter(None, words)) + ("" if self.dwell is None else f" after {self.dwell:.1f} s")

    def to_dict(self) -> dict[str, Any]:
        fields = {
            "event": self.kind,
            "id": self.id,
            "class": self.class_name,
            "score": round(self.confidence, 3),
            "xyxy": [round(edge, 2) for edge in self.xyxy],
            "line" if self.kind == "crossed" else "zone": self.region,
            "direction": self.direction,
            "dwell": None if self.dwell is None else round(self.dwell, 3),
        }
        return {key: value for key, value in fields.items() if value is not None}


@dataclass(frozen=True, eq=False)
class Tracked(Detections):
    """Detections with a `tracker_id`, smoothed boxes and voted classes. `count` fills in `counts` and what follows."""

    tracker_id: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    seconds: float = 0.0  # The frame's time in its source.
    events: tuple[Event, ...] = ()  # What happened in this frame.
    first_boxes: Mapping[int, Box] = field(default_factory=dict)  # Where each track began, by id; hidden ones too.
    counts: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # {"door": {"in": 3, "out": 1}}
    counts_by_class: Mapping[str, Mapping[str, Mapping[str, int]]] = field(default_factory=dict)
    dwell: Mapping[str, Mapping[int, float]] = field(default_factory=dict)  # Seconds so far, by zone and then by id.
    regions: tuple[Region, ...] = ()
    anchor_height: float = 0.5  # How far down a box its counted point is.

    def to_dict(self) -> dict[str, Any]:
        fields = {"seconds": round(self.seconds, 3), **super().to_dict()}
        if self.counts:
            fields.update(counts=self.counts, counts_by_class=self.counts_by_class)
        if self.dwell:
            fields["dwell"] = {
                zone: {str(id_): round(seconds, 3) for id_, seconds in stays.items()}
                for zone, stays in self.dwell.items()
            }
        return fields

    def totals(self) -> list[str]:
        """Describe each line and zone, as in "door: 3 in, 1 out (cat 1 in, 0 out; dog 2 in, 1 out)"."""
        sentences = []
        for name, counts in self.counts.items():
            details = [f"{class_name} {_in_words(each)}" for class_name, each in self.counts_by_class[name].items()]
            details += [f"#{id_} for {seconds:.0f} s" for id_, seconds in self.dwell.get(name, {}).items()]
            sentences.append(f"{name}: {_in_words(counts)}" + (f" ({'; '.join(details)})" if details else ""))
        return sentences

    def draw(self, image: ImageLike) -> Image.Image:
        pixels = writable_copy(read_image(image).pixels)
        self.paint(pixels)
        return to_pillow(pixels)

    def paint(self, pixels: np.ndarray) -> None:
        from yolov1_edge.tracking.overlay import paint_anchors, paint_region

        super().paint(pixels)
        for region in self.regions:
            paint_region(pixels, region, f"{region.name}: {_in_words(self.counts[region.name])}")
        if self.regions:
            paint_anchors(pixels, self.scaled_to(pixels.shape[1::-1]), self.anchor_height)


def _in_words(counts: Mapping[str, int]) -> str:
    """Return one line's or zone's counts as "3 in, 1 out" or "2 inside"."""
    return ", ".join(f"{number} {word}" for word, number in counts.items())


def sequence_of(frame: Frame) -> str:
    """Name the video or the camera that `frame` is part of. For an image file, that is its folder."""
    return frame.source if frame.number is not None else os.path.dirname(os.path.abspath(frame.source))
