"""Giving each object in a video one id for as long as it is in view."""

from __future__ import annotations

import math

import numpy as np

from yolov1_edge.detections import NO_ID, Detections
from yolov1_edge.tracking.colours import NO_COLOURS, box_colours
from yolov1_edge.tracking.matching import Matching, swerved
from yolov1_edge.tracking.motion import Motion
from yolov1_edge.tracking.results import Event, Tracked
from yolov1_edge.tracking.tracklet import Sighting, Track

WEAK_SHARE = 0.4  # Boxes that score this share of the threshold can continue a track, but never start one.
# A track of two or more boxes gets its id when their scores add up to this many thresholds. Frames that are close
# together repeat each other's mistakes, so a young track needs more.
_CONFIRMING_SCORE, _CONFIRMING_SCORE_WHEN_YOUNG = 2.0, 2.6
_YOUNG_SECONDS = 0.25
# How long a track waits for its next box.
_NEW_SECONDS = 0.3
_LOST_SECONDS = 2.5
_RESTING_SECONDS = 10.0  # At most; an object at rest is waited for as long as it had rested.
_HIDDEN_SECONDS = 0.6  # How long a track that is behind another object is still reported.
_HIDDEN_SHARE_OF_AGE = 0.65
_SHORTEST_STEP = 0.001


class Tracker:
    """Follows the objects of one source. Give it detections down to a score of `WEAK_SHARE * conf`.

    Args:
        conf: the lowest score that can start a track.
    """

    def __init__(self, conf: float) -> None:
        self.conf = conf
        self._tracks: list[Track] = []
        self._last_id = 0
        self._size_wh = (0, 0)
        self._now = 0.0  # A clock of its own, which goes forward even if the source's does not.
        self._source_seconds: float | None = None
        self._step = math.inf  # The time between the last two frames.

    def update(self, found: Detections, seconds: float, pixels: np.ndarray | None = None) -> Tracked:
        """Take the next frame's detections and its time. Its RGB `pixels`, at any size, help to tell objects apart."""
        if found.size_wh != self._size_wh:  # Positions in a picture of another size mean nothing.
            self._tracks, self._size_wh = [], found.size_wh
        previous = self._now
        self._advance(seconds)
        now = self._now

        matching = Matching(self._sightings(found, pixels), self.conf)
        unmatched = matching.pair_loners(matching.pair(self._tracks, now))
        for position, track in matching.owners.items():
            track.add(matching.sightings[position], now)
        # Of these tracks, the last box still says where the object is.
        nearby = [track for track in unmatched if track.last_seen == previous or track.rested_seconds > _LOST_SECONDS]
        for position in matching.leftovers():
            if matching.is_separate(position):
                matching.owners[position] = self._adopt(matching.sightings[position], nearby)

        shown = list(matching.owners.values())
        confirmed = [track for track in shown if track.id == NO_ID and self._is_convincing(track)]
        for track in confirmed:
            track.id = self._last_id = self._last_id + 1
        shown += [track for track in unmatched if self._was_just_seen(track) and matching.hides(track.motion.box)]
        return self._result(found, seconds, shown, confirmed)

    def _advance(self, seconds: float) -> None:
        """Forget the tracks that have waited too long, and predict where the others are."""
        usual_step, previous_seconds, self._source_seconds = self._step, self._source_seconds, seconds
        if previous_seconds is None:
            return
        step = self._step = max(seconds - previous_seconds, _SHORTEST_STEP)
        self._now += step
        # However slow the source, a new track gets one more frame, and a confirmed one six.
        new_seconds, lost_seconds = max(_NEW_SECONDS, 1.5 * usual_step), max(_LOST_SECONDS, 6.5 * usual_step)
        kept = []
        for track in self._tracks:
            unseen = self._now - track.last_seen
            if unseen <= (new_seconds if track.id == NO_ID else lost_seconds):
                track.motion.predict(step)
                kept.append(track)
            elif track.id != NO_ID and unseen <= min(_RESTING_SECONDS, track.rested_seconds):
                track.motion = Motion(track.latest.box, self._size_wh)
                kept.append(track)
        self._tracks = kept

    def _sightings(self, found: Detections, pixels: np.ndarray | None) -> list[Sighting]:
        if pixels is None:
            colours = [NO_COLOURS] * len(found)
        else:
            colours = box_colours(pixels, found.scaled_to(pixels.shape[1::-1])).tolist()
        lowest = WEAK_SHARE * self.conf
        rows = zip(found.xyxy.tolist(), found.confidence.tolist(), found.class_id.tolist(), colours)
        return [
            Sighting((box[0] + box[2]) * 0.5, box, score, class_id, colour)
            for box, score, class_id, colour in rows
            if score >= lowest and box[2] > box[0] and box[3] > box[1]
        ]

    def _adopt(self, sighting: Sighting, nearby: list[Track]) -> Track:
        """Find a track for a box that fits no prediction. Its object has turned sharply, or changed, or is new."""
        track = swerved(nearby, sighting)
        if track is None:
            track = Track(sighting, self._now, Motion(sighting.box, self._size_wh))
            self._tracks.append(track)
        else:
            nearby.remove(track)
            if track.motion.is_far_from(sighting.box):
                track.motion.doubt()
            track.add(sighting, self._now)
        return track

    def _is_convincing(self, track: Track) -> bool:
        age = track.last_seen - track.first_seen
        needed = _CONFIRMING_SCORE if age > _YOUNG_SECONDS else _CONFIRMING_SCORE_WHEN_YOUNG
        return age > 0 and sum(track.votes.values()) >= needed * self.conf

    def _was_just_seen(self, track: Track) -> bool:
        longest = min(_HIDDEN_SECONDS, _HIDDEN_SHARE_OF_AGE * (track.last_seen - track.first_seen))
        return track.id != NO_ID and 0 < self._now - track.last_seen <= longest

    def _result(self, found: Detections, seconds: float, shown: list[Track], confirmed: list[Track]) -> Tracked:
        shown = [track for track in shown if track.id != NO_ID or track.latest.score >= self.conf]
        shown.sort(key=lambda track: -track.latest.score)
        xyxy = np.array([track.motion.box for track in shown], np.float32).reshape(-1, 4)
        xyxy = np.minimum(np.maximum(xyxy, 0), np.array(found.size_wh * 2, np.float32))
        events = [
            Event("appeared", track.id, found.class_names[track.class_id], track.latest.score, track.latest.box)
            for track in confirmed
        ]
        return Tracked(
            xyxy,
            np.array([track.latest.score for track in shown], np.float32),
            np.array([track.class_id for track in shown], int),
            found.class_names,
            found.size_wh,
            found.backend,
            tracker_id=np.array([track.id for track in shown], int),
            seconds=seconds,
            events=tuple(events),
            first_boxes={track.id: track.first_box for track in self._tracks if track.id != NO_ID},
        )
