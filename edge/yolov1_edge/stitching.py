"""Merging what the tiles and the whole image show, so that each object comes out once and whole."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Iterator, Sequence

import numpy as np

from yolov1_edge.boxes import Scored
from yolov1_edge.preprocessing import Placement

# A weaker sighting helps to shape an object's box only if it scores at least this share of the object's score.
_SHAPING_SHARE = 0.25
_NOISE = 0.01  # Sightings below this score are very many, and shape nothing of worth.
# A box that ends near a tile's edge may go on beyond it. Near is a share of the tile's width plus one of the box's.
_NEAR_BY_TILE, _NEAR_BY_BOX = 0.01, 0.05
_SAME_OBJECT_IOU = 0.5
_FRAGMENT_TRUST = 0.5  # The factor on the score of a cut box that no other view completes.
_WHOLE_INPUT = np.array([[0.0, 0.0, 1.0, 1.0]])
_SIDES = range(4)  # Left, top, right and bottom, as in a box.


@dataclass
class _Sighting:
    """An object as one or more views show it. A view is a tile, or the whole image."""

    score: float
    class_id: int
    box: list[float]
    # For each side, the summed scores of the views that saw where the object ends. 0 means that the side is cut.
    support: list[float]
    views: set[int]

    def agreement(self, other: _Sighting) -> float:
        """Return the IoU of the two boxes, leaving out what lies beyond a cut, where only one of them could see."""
        own, others = self.box, other.box
        if own[0] >= others[2] or own[2] <= others[0] or own[1] >= others[3] or own[3] <= others[1]:
            return 0.0
        shared = max(own[0], others[0]), max(own[1], others[1]), min(own[2], others[2]), min(own[3], others[3])
        own_area = _area([own[side] if other.support[side] else shared[side] for side in _SIDES])
        other_area = _area([others[side] if self.support[side] else shared[side] for side in _SIDES])
        return _area(shared) / (own_area + other_area - _area(shared))

    def absorb(self, weaker: _Sighting) -> None:
        """A cut side moves out to wherever the other sighting reaches. A side that both saw is averaged."""
        self.views |= weaker.views
        if weaker.score < _SHAPING_SHARE * self.score:
            return
        for side, outermost in enumerate((min, min, max, max)):
            total = self.support[side] + weaker.support[side]
            if self.support[side]:
                self.box[side] += (weaker.box[side] - self.box[side]) * weaker.support[side] / total
            else:
                self.box[side] = outermost(self.box[side], weaker.box[side])
            self.support[side] = total


def lowest_useful_score(conf: float) -> float:
    """Return the threshold for each view. A piece that is too weak to report may still complete a stronger one."""
    return min(conf, max(conf * _SHAPING_SHARE, _NOISE))


def stitch(found: Sequence[Sequence[Scored]], placements: Sequence[Placement], conf: float, iou: float) -> list[Scored]:
    """Merge the boxes of the whole image, which come first, with those of its tiles. Returns them best first."""
    tile_wh = np.divide(placements[1].size_wh, placements[1].extent_wh).tolist()
    sightings = list(_whole_image_sightings(found[0], placements[0].size_wh, tile_wh))
    for view in range(1, len(found)):
        if found[view]:
            sightings += _tile_sightings(found[view], view, placements[view], tile_wh[0])
    objects = sorted(sightings, key=lambda sighting: -sighting.score)
    # The two ends of a long object only meet once each has grown, so merging repeats until nothing changes.
    while True:
        before, objects = objects, _merge_once(objects, tile_wh[0], min(iou, _SAME_OBJECT_IOU))
        if len(objects) == len(before):
            break
    scored = [(each.score * (1 if all(each.support) else _FRAGMENT_TRUST), each.class_id, each.box) for each in objects]
    return sorted((each for each in scored if each[0] >= conf), key=lambda each: -each[0])


def _whole_image_sightings(
    found: Sequence[Scored], size_wh: Sequence[int], tile_wh: Sequence[float]
) -> Iterator[_Sighting]:
    """The tiles show a small object far better, so its score here shrinks with its size, as far as they are sharper."""
    sharpness = min(tile_wh[0] / size_wh[0], tile_wh[1] / size_wh[1])
    for score, class_id, (left, top, right, bottom) in found:
        tiles_across = max((right - left) / tile_wh[0], (bottom - top) / tile_wh[1])
        score *= min(1.0, max(tiles_across, sharpness))
        yield _Sighting(score, class_id, [left, top, right, bottom], [score] * 4, {0})


def _tile_sightings(found: Sequence[Scored], view: int, placement: Placement, tile: float) -> Iterator[_Sighting]:
    window = placement.to_image(_WHOLE_INPUT)[0].tolist()
    image = (0, 0, *placement.size_wh)
    can_cut = [abs(window[side] - image[side]) > 0.5 for side in _SIDES]  # Nothing goes on beyond the image.
    for score, class_id, box in found:
        near = [_NEAR_BY_TILE * tile + _NEAR_BY_BOX * length for length in (box[2] - box[0], box[3] - box[1])] * 2
        support = [0.0 if can_cut[side] and abs(box[side] - window[side]) < near[side] else score for side in _SIDES]
        yield _Sighting(score, class_id, list(box), support, {view})


def _merge_once(ranked: Sequence[_Sighting], square: float, iou: float) -> list[_Sighting]:
    """Give each sighting to a stronger one that agrees with it. One view never shows the same object twice.

    Objects are filed by class and by the squares of the image that they touch, so only neighbours are compared.
    """
    objects = []
    filed: dict[tuple[int, int, int], list[_Sighting]] = defaultdict(list)
    for sighting in ranked:
        left, top, right, bottom = (int(edge / square) for edge in sighting.box)
        files = [filed[sighting.class_id, x, y] for x in range(left, right + 1) for y in range(top, bottom + 1)]
        for neighbour in (each for file in files for each in file):
            if neighbour.agreement(sighting) > iou and neighbour.views.isdisjoint(sighting.views):
                neighbour.absorb(sighting)
                break
        else:
            objects.append(sighting)
            for file in files:
                file.append(sighting)
    return objects


def _area(box: Sequence[float]) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])
