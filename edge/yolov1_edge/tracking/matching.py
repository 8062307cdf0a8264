"""Deciding which of a frame's boxes belongs to which track."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from typing import Sequence

from yolov1_edge.detections import NO_ID
from yolov1_edge.tracking.motion import Box
from yolov1_edge.tracking.tracklet import Sighting, Track

# A pair's cost is its squared distance, in standard deviations of position, size and colour.
_HIGHEST_COST = 8.0
_HIGHEST_COST_OF_WEAK_BOX = 6.0
_COST_OF_ANOTHER_CLASS = 2.0
# These only decide who chooses first: confirmed tracks before new ones, and strong boxes before weak ones.
_NEW_TRACK_WAITS = 4.0
_LOST_TRACK_WAITS_A_SECOND = 1.5
_WEAK_BOX_WAITS = 1.0
# Overlaps, as intersection over union.
_SECOND_GUESS_OVERLAP = 0.6  # Two boxes of different classes that overlap this much are two guesses at one object.
_SECOND_BOX_OVERLAP = 0.43  # A doubtful box that overlaps a matched one this much shows the same object.
_NEW_OBJECT_OVERLAP = 0.3  # A box must overlap the others less than this to start a track.
_SWERVED_OVERLAP = 0.4  # With its last box, for a track to take a box that does not fit its prediction.
_HIDDEN_SHARE = 0.47  # A track is behind another object if that one's box covers this much of it.


class Matching:
    """One frame's sightings, and in `owners` the track that each has been given to, by position."""

    def __init__(self, sightings: Sequence[Sighting], conf: float) -> None:
        # In order from left to right, so that a crowd's boxes need not all be compared with each other.
        self.sightings = _without_second_guesses(sorted(sightings))
        self._centres = [sighting.x for sighting in self.sightings]
        self._widest = max([box[2] - box[0] for _, box, _, _, _ in sightings], default=0.0)
        self._conf = conf
        self.owners: dict[int, Track] = {}

    def pair(self, tracks: Sequence[Track], now: float) -> list[Track]:
        """Give out the sightings, the likeliest pair first. Returns the tracks that get none."""
        waiting = dict(enumerate(tracks))
        for _, number, position in sorted(self._possible_pairs(tracks, now)):
            if number in waiting and position not in self.owners:
                doubtful = tracks[number].id == NO_ID or self.sightings[position].score < self._conf
                if not (doubtful and self._repeats_another(position, _SECOND_BOX_OVERLAP)):
                    self.owners[position] = waiting.pop(number)
        return list(waiting.values())

    def leftovers(self) -> list[int]:
        """Return the positions of the strong sightings that have no track, best first."""
        free = [
            position
            for position, sighting in enumerate(self.sightings)
            if sighting.score >= self._conf and position not in self.owners
        ]
        return sorted(free, key=lambda position: -self.sightings[position].score)

    def is_separate(self, position: int) -> bool:
        return not self._repeats_another(position, _NEW_OBJECT_OVERLAP)

    def hides(self, box: Box) -> bool:
        least = _HIDDEN_SHARE * _area(box)
        return any(_shared_area(box, other.box) > least for other in self._matched_near(box))

    def _possible_pairs(self, tracks: Sequence[Track], now: float) -> list[tuple[float, int, int]]:
        """Return each pair's turn, the track's number and the sighting's position."""
        pairs = []
        for number, track in enumerate(tracks):
            motion = track.motion
            wait = _NEW_TRACK_WAITS if track.id == NO_ID else _LOST_TRACK_WAITS_A_SECOND * (now - track.last_seen)
            reach = math.sqrt(_HIGHEST_COST * motion.x_spread)
            for position in self._between(motion.x - reach, motion.x + reach):
                _, box, score, class_id, colours = self.sightings[position]
                cost = math.dist(colours, track.colours) ** 2
                if cost > _HIGHEST_COST:  # This is the quicker part, and it rules out most neighbours.
                    continue
                cost += motion.surprise(box)
                if class_id != track.class_id:
                    cost += _COST_OF_ANOTHER_CLASS
                if score >= self._conf:
                    if cost < _HIGHEST_COST:
                        pairs.append((cost + wait, number, position))
                elif cost < _HIGHEST_COST_OF_WEAK_BOX and class_id in track.votes:
                    pairs.append((cost + wait + _WEAK_BOX_WAITS, number, position))
        return pairs

    def _repeats_another(self, position: int, overlap: float) -> bool:
        _, box, _, class_id, _ = self.sightings[position]
        return any(other.class_id == class_id and iou(box, other.box) > overlap for other in self._matched_near(box))

    def _matched_near(self, box: Box) -> list[Sighting]:
        nearby = self._between(box[0] - self._widest / 2, box[2] + self._widest / 2)
        return [self.sightings[position] for position in nearby if position in self.owners]

    def _between(self, low: float, high: float) -> range:
        """Return the positions of the sightings whose centre is in this range."""
        return range(bisect_left(self._centres, low), bisect_right(self._centres, high))


def _without_second_guesses(sightings: list[Sighting]) -> list[Sighting]:
    """Keep only the likeliest class for each object. `sightings` are in order from left to right."""
    if len({sighting.class_id for sighting in sightings}) < 2:
        return sightings
    outscored = set()
    for position, (x, box, score, class_id, _) in enumerate(sightings):
        furthest = x + (box[2] - box[0]) / 3  # A box whose centre is beyond this cannot overlap enough.
        for other_position in range(position + 1, len(sightings)):
            other = sightings[other_position]
            if other.x > furthest:
                break
            if other.class_id != class_id and iou(box, other.box) > _SECOND_GUESS_OVERLAP:
                outscored.add(position if score < other.score else other_position)
    return [sighting for position, sighting in enumerate(sightings) if position not in outscored]


def swerved(tracks: Sequence[Track], sighting: Sighting) -> Track | None:
    """Return the track whose last box `sighting` overlaps most, whatever its speed and colours were."""
    alike = [track for track in tracks if sighting.class_id in track.votes]
    best = max(alike, key=lambda track: iou(track.latest.box, sighting.box), default=None)
    return best if best and iou(best.latest.box, sighting.box) > _SWERVED_OVERLAP else None


def iou(first: Box, second: Box) -> float:
    shared = _shared_area(first, second)
    return shared and shared / (_area(first) + _area(second) - shared)


def _shared_area(first: Box, second: Box) -> float:
    if first[0] >= second[2] or second[0] >= first[2] or first[1] >= second[3] or second[1] >= first[3]:
        return 0.0
    width = min(first[2], second[2]) - max(first[0], second[0])
    return width * (min(first[3], second[3]) - max(first[1], second[1]))


def _area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])
