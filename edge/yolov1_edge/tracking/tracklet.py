"""One object, followed through time."""

from __future__ import annotations

from typing import NamedTuple

from yolov1_edge.detections import NO_ID
from yolov1_edge.tracking.motion import Box, Motion

_COLOUR_SECONDS = 2.5  # How long a track's colours take to follow a change.
# The variance of the next box's colours. A track's own colours are a mean, which is unsure while it has few boxes.
_COLOUR_SPREAD, _COLOUR_SPREAD_OF_ONE_BOX = 0.75, 2.0
_RESTING_REACH = 0.5  # An object is at rest while it stays within this share of its size.


class Sighting(NamedTuple):
    """One detected box."""

    x: float  # Its centre's. This comes first, so that sightings sort from left to right.
    box: Box
    score: float
    class_id: int
    colours: list[float]


class Track:
    def __init__(self, sighting: Sighting, now: float, motion: Motion) -> None:
        self.id = NO_ID  # Until the track is confirmed.
        self.first_box, self.latest = sighting.box, sighting
        self.first_seen = self.last_seen = self._resting_since = now
        self.motion = motion
        self.colours, self.class_id = sighting.colours, sighting.class_id
        self.votes = {sighting.class_id: sighting.score}  # The sum of the scores for each class.
        self._resting_place = self.motion.x, self.motion.y
        self._sightings = 1
        self.colour_spread = _COLOUR_SPREAD + _COLOUR_SPREAD_OF_ONE_BOX

    @property
    def rested_seconds(self) -> float:
        """How long it had stayed in one place when it was last seen."""
        return self.last_seen - self._resting_since

    def add(self, sighting: Sighting, now: float) -> None:
        _, box, score, class_id, colours = sighting
        motion, votes = self.motion, self.votes
        motion.correct(box)

        votes[class_id] = votes.get(class_id, 0.0) + score
        if votes[class_id] > votes[self.class_id]:
            self.class_id = class_id

        self._sightings += 1
        self.colour_spread = _COLOUR_SPREAD + _COLOUR_SPREAD_OF_ONE_BOX / self._sightings
        seconds = now - self.last_seen
        share = max(1 / self._sightings, min(0.2, seconds / _COLOUR_SECONDS))
        self.colours = [old + share * (new - old) for old, new in zip(self.colours, colours)]

        x, y = self._resting_place
        if abs(motion.x - x) > _RESTING_REACH * motion.width or abs(motion.y - y) > _RESTING_REACH * motion.height:
            self._resting_place, self._resting_since = (motion.x, motion.y), now
        self.latest, self.last_seen = sighting, now
