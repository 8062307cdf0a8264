"""From a network's output grid to scored boxes."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Iterable, NamedTuple, Sequence

import numpy as np

from yolov1_edge.boxes import VOTING_SHARE, Scored, suppress
from yolov1_edge.class_groups import ClassGroups
from yolov1_edge.detections import Detections
from yolov1_edge.preprocessing import Placement
from yolov1_edge.spec import ModelSpec

# The rows of the decoder's tables.
_CENTRE, _ROOT_SIZE, _CONFIDENCE, _CLASSES = slice(0, 2), slice(2, 4), 4, slice(5, None)
_MAX_LOGIT, _TINY = 600.0, 1e-300  # These keep even a diverged network's softmax finite.


class Candidates(NamedTuple):
    """Predicted boxes: xyxy (n, 4) in fractions of the input, confidence (n,) and class probabilities (n, C)."""

    xyxy: np.ndarray
    confidence: np.ndarray
    classes: np.ndarray


def cell_corners(spec: ModelSpec) -> np.ndarray:
    """Return each cell's (column, row), row by row."""
    return np.indices(spec.grid_hw, np.float32)[::-1].reshape(2, -1).T


class Decoder:
    """Reads outputs that are stored as `(value / scale) + zero_point`; a float output has scale 1.

    Given `classes`, the others are dropped before NMS, so they use up none of an image's detections.
    """

    def __init__(
        self, spec: ModelSpec, scale: float = 1.0, zero_point: int = 0, classes: Iterable[str] = (), backend: str = ""
    ) -> None:
        self.spec, self._backend = spec, backend
        self.groups = ClassGroups(spec.class_names, classes)
        channel_scale = np.array(spec.output_scale or np.ones(spec.channels), np.float32)
        channel_offset = np.array(spec.output_offset or np.zeros(spec.channels), np.float32)
        self._scale = channel_scale * np.float32(scale)
        self._offset = channel_offset - self._scale * zero_point

        # On a frame's few boxes, each numpy call costs more than its arithmetic. So these tables hold all that can
        # be worked out beforehand. Each has a column for every box of the grid, and a row for each of its numbers.
        self._positions = _box_positions(spec)
        cell, channel = np.divmod(self._positions, spec.channels)
        self._box_scale, self._box_offset = self._scale[channel], self._offset[channel]
        self._box_offset[_CENTRE] += cell_corners(spec)[cell[0]].T
        for table in (self._box_scale, self._box_offset):
            table[_CENTRE] /= np.array(spec.cells_across_wh)[:, None]  # From cells to fractions of the input.
            table[_ROOT_SIZE] *= math.sqrt(0.5)  # So that the square is half the size.
        self._stored_floor = lru_cache(maxsize=8)(self._find_stored_floor)

    def values(self, output: np.ndarray) -> np.ndarray:
        """Undo the quantization of an array whose last axis is a cell's channels."""
        return output * self._scale + self._offset

    def candidates(self, output: np.ndarray, conf: float = 0.0) -> Candidates:
        """Decode the boxes that could score `conf` or more; with 0, every box, in grid order."""
        (likely,) = (output.take(self._positions[_CONFIDENCE]) >= self._stored_floor(conf)).nonzero()
        values = output.take(self._positions.take(likely, axis=1)).astype(np.float32)
        values *= self._box_scale.take(likely, axis=1)
        values += self._box_offset.take(likely, axis=1)
        centre, half_size = values[_CENTRE], np.square(values[_ROOT_SIZE])
        xyxy = np.concatenate([centre - half_size, centre + half_size]).T
        if self.spec.coding == "linear":  # Two negative factors must not make a positive score.
            confidence, classes = np.maximum(values[_CONFIDENCE], 0), np.maximum(values[_CLASSES], 0)
        else:  # A sigmoid and a softmax, which share one call of exp.
            odds = np.exp(np.minimum(values[_CONFIDENCE:], _MAX_LOGIT, dtype=float))
            confidence, classes = odds[0] / (odds[0] + 1), odds[1:] / np.add.reduce(odds[1:], initial=_TINY)
        return Candidates(xyxy, confidence, classes[: len(self.spec.class_names)].T)  # Hidden classes come last.

    def detections(self, output: np.ndarray, placement: Placement, conf: float, iou: float) -> Detections:
        """Return what one output shows, in the pixels of the image that `placement` describes."""
        return self.collect(self.kept_boxes(output, placement, conf, iou), placement.size_wh)

    def kept_boxes(self, output: np.ndarray, placement: Placement, conf: float, iou: float) -> list[Scored]:
        """Send every pair of box and class that scores `conf` or more through NMS."""
        lowest = conf * VOTING_SHARE if self.spec.voting else conf
        xyxy, confidence, classes = self.candidates(output, lowest)
        if not len(xyxy):
            return []
        scores = confidence[:, None] * self.groups.probabilities(classes)
        box_id, group = (scores >= max(lowest, 1e-12)).nonzero()
        scores = scores[box_id, group]
        best_first = (-scores).argsort(kind="stable")
        boxes = placement.to_image(xyxy).tolist()
        ranked = zip(
            scores[best_first].tolist(),
            self.groups.ids[group[best_first]].tolist(),
            [boxes[each] for each in box_id[best_first].tolist()],
        )
        return suppress(ranked, iou, conf, self.spec.voting)

    def collect(self, kept: Sequence[Scored], size_wh: tuple[int, int]) -> Detections:
        """Turn a list of boxes into the result for an image of `size_wh`."""
        xyxy = np.array([box for _, _, box in kept], np.float32).reshape(-1, 4)
        scores = np.array([min(score, 1.0) for score, _, _ in kept], np.float32)
        class_id = np.array([class_id for _, class_id, _ in kept], int)
        return Detections(xyxy, scores, class_id, self.groups.names, size_wh, self._backend)

    def _find_stored_floor(self, conf: float) -> float:
        """Move the threshold to the stored confidences, so that the other boxes are never decoded."""
        if conf <= 0:
            return -math.inf
        # A linear class value can exceed 1, so there any positive confidence may pass.
        floor = 0.0 if self.spec.coding == "linear" else math.log(conf / max(1 - conf, 1e-6)) - 1e-3
        return float(np.min((floor - self._box_offset[_CONFIDENCE]) / self._box_scale[_CONFIDENCE]))


def _box_positions(spec: ModelSpec) -> np.ndarray:
    """Return where each box's x, y, √w, √h, confidence and classes are in the flat output, as (5 + C, boxes)."""
    positions = np.arange(math.prod(spec.grid_hw) * spec.channels).reshape(-1, spec.channels)
    xy, root_wh, confidence, classes = spec.layout.split(positions)
    classes = classes.repeat(spec.boxes_per_cell // spec.class_sets, axis=1)
    by_box = np.concatenate([xy, root_wh, confidence[..., None], classes], axis=-1)
    return by_box.reshape(confidence.size, -1).T.copy()
