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
_HIGHEST_COST_OF_WEAK_BOX = 6.5
_COST_OF_ANOTHER_CLASS = 2.0
_LONER_ROOM = 1.5  # A track is a loner if no matched box is within this many of its widths.
_HIGHEST_COST_OF_LONER = 10.0
_LONER_COLOUR_WEIGHT = 0.3
# These only decide who chooses first: confirmed tracks before new ones, and strong boxes before weak ones.
_NEW_TRACK_WAITS = 4.0
_LOST_TRACK_WAITS_A_SECOND = 1.2
_WEAK_BOX_WAITS = 1.5
# Overlaps, as intersection over union.
_SECOND_GUESS_OVERLAP = 0.6  # Two boxes of different classes that overlap this much are two guesses at one object.
_SECOND_BOX_OVERLAP = 0.43  # A doubtful box that overlaps a matched one this much shows the same object.
_NEW_OBJECT_OVERLAP = 0.22  # A box must overlap the others less than this to start a track.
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

    def pair_loners(self, tracks: list[Track]) -> list[Track]:
        """Be more lenient where nothing is near that could hide an object or be mistaken for it.

        A small object's box takes in much background, so its colours change as it moves. Returns the tracks left over.
        """
        free = [(position, each) for position, each in enumerate(self.sightings) if position not in self.owners]
        pairs = []
        for number, track in enumerate(tracks):
            motion = track.motion
            reach = math.sqrt(_HIGHEST_COST_OF_LONER * motion.x_spread)
            for position, (x, box, _, class_id, colours) in free:
                if -reach < x - motion.x < reach and class_id in track.votes:
                    cost = _LONER_COLOUR_WEIGHT * math.dist(colours, track.colours) ** 2 / track.colour_spread
                    cost += motion.surprise(box, _HIGHEST_COST_OF_LONER - cost)
                    if cost < _HIGHEST_COST_OF_LONER and self._is_alone(motion.box):
                        pairs.append((cost, number, position))
        if not pairs:
            return tracks
        waiting = dict(enumerate(tracks))
        for _, number, position in sorted(pairs):
            if number in waiting and position not in self.owners and not self._repeats_another(position, 0):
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
        return any(_shared_area(box, other.box) > least for other in self._matched_touching(box))

    def _possible_pairs(self, tracks: Sequence[Track], now: float) -> list[tuple[float, int, int]]:
        """Return each pair's turn, the track's number and the sighting's position."""
        pairs, centres = [], self._centres
        for number, track in enumerate(tracks):
            motion = track.motion
            wait = _NEW_TRACK_WAITS if track.id == NO_ID else _LOST_TRACK_WAITS_A_SECOND * (now - track.last_seen)
            reach = math.sqrt(_HIGHEST_COST * motion.x_spread)
            for position in range(bisect_left(centres, motion.x - reach), bisect_right(centres, motion.x + reach)):
                _, box, score, class_id, colours = self.sightings[position]
                cost = math.dist(colours, track.colours) ** 2 / track.colour_spread
                if cost > _HIGHEST_COST:  # This is the quicker part, and it rules out most neighbours.
                    continue
                cost += motion.surprise(box, _HIGHEST_COST - cost)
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
        for other in self._matched_touching(box):
            if other.class_id == class_id and iou(box, other.box) > overlap:
                return True
        return False

    def _is_alone(self, box: Box) -> bool:
        room = _LONER_ROOM * (box[2] - box[0])
        return not self._matched_touching((box[0] - room, box[1], box[2] + room, box[3]))

    def _matched_touching(self, box: Box) -> list[Sighting]:
        """Return the sightings that have a track and overlap `box` at all."""
        left, top, right, bottom = box
        touching, centres, reach = [], self._centres, self._widest * 0.5
        for position in range(bisect_left(centres, left - reach), bisect_right(centres, right + reach)):
            if position in self.owners:
                other = self.sightings[position]
                other_left, other_top, other_right, other_bottom = other.box
                if other_left < right and left < other_right and other_top < bottom and top < other_bottom:
                    touching.append(other)
        return touching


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
    left, top, right, bottom = first
    other_left, other_top, other_right, other_bottom = second
    # These conditionals are min and max, whose calls would take most of the time.
    width = (right if right < other_right else other_right) - (left if left > other_left else other_left)
    height = (bottom if bottom < other_bottom else other_bottom) - (top if top > other_top else other_top)
    return width * height if width > 0 and height > 0 else 0.0


def _area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])
