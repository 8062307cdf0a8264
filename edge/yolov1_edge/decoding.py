"""From a network's output grid to scored boxes."""

from __future__ import annotations

import math
from typing import Collection, NamedTuple

import numpy as np

from yolov1_edge.boxes import suppress
from yolov1_edge.class_groups import ClassGroups
from yolov1_edge.detections import Detections
from yolov1_edge.layout import CellLayout
from yolov1_edge.preprocessing import Placement
from yolov1_edge.spec import ModelSpec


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
        self, spec: ModelSpec, scale: float = 1.0, zero_point: int = 0, classes: Collection[str] = (), backend: str = ""
    ) -> None:
        self.spec, self._backend = spec, backend
        self.groups = ClassGroups(spec.class_names, classes)
        self._layout = CellLayout(spec.boxes_per_cell, len(spec.class_names), spec.class_sets)
        channel_scale = np.array(spec.output_scale or np.ones(spec.channels), np.float32)
        channel_offset = np.array(spec.output_offset or np.zeros(spec.channels), np.float32)
        self._scale = channel_scale * np.float32(scale)
        self._offset = channel_offset - self._scale * zero_point
        self._confidences = self._layout.positions().confidence
        self._cell_xy = cell_corners(spec)
        self._cell_wh = 1 / np.array(spec.cells_across_wh, np.float32)

    def values(self, output: np.ndarray) -> np.ndarray:
        """Undo the quantization of an array whose last axis is a cell's channels."""
        return output * self._scale + self._offset

    def candidates(self, output: np.ndarray, conf: float = 0.0) -> Candidates:
        """Decode the boxes that could score `conf` or more; with 0, every box, in grid order."""
        spec = self.spec
        cells = output.reshape(-1, spec.channels)
        # The threshold moves to the stored values, so the other cells are never touched.
        floor = (self._confidence_floor(conf) - self._offset[self._confidences]) / self._scale[self._confidences]
        cell, slot = np.nonzero(cells[:, self._confidences] >= floor)
        parts, each = self._layout.split(self.values(cells[cell])), np.arange(len(cell))
        confidence, classes = parts.confidence[each, slot], parts.classes[each, slot % spec.class_sets]
        centre = (self._cell_xy[cell] + parts.xy[each, slot]) * self._cell_wh
        half = parts.root_wh[each, slot] ** 2 / 2
        xyxy = np.concatenate([centre - half, centre + half], axis=1)
        if spec.coding == "linear":  # Two negative factors must not make a positive score.
            return Candidates(xyxy, np.maximum(confidence, 0), np.maximum(classes, 0))
        classes = np.exp(classes - classes.max(axis=1, keepdims=True))
        return Candidates(xyxy, 0.5 + 0.5 * np.tanh(confidence / 2), classes / classes.sum(axis=1, keepdims=True))

    def detections(self, output: np.ndarray, placement: Placement, conf: float, iou: float) -> Detections:
        """Send every pair of box and class that scores `conf` or more through NMS."""
        xyxy, confidence, classes = self.candidates(output, conf)
        xyxy = placement.to_image(xyxy).astype(np.float32)
        visible = (xyxy[:, 2] > xyxy[:, 0]) & (xyxy[:, 3] > xyxy[:, 1])
        scores = (confidence * visible)[:, None] * self.groups.probabilities(classes)
        box_id, class_id = np.nonzero(scores >= max(conf, 1e-12))
        order = np.argsort(-scores[box_id, class_id], kind="stable")
        order = order[suppress(xyxy, box_id[order], class_id[order], iou)]
        box_id, class_id = box_id[order], class_id[order]
        score = np.minimum(scores[box_id, class_id], 1)
        class_id = self.groups.ids[class_id]
        return Detections(xyxy[box_id], score, class_id, self.groups.names, placement.size_wh, self._backend)

    def _confidence_floor(self, conf: float) -> float:
        if conf <= 0:
            return -math.inf
        if self.spec.coding == "linear":  # A linear class value can exceed 1, so any positive confidence may pass.
            return 0.0
        return math.log(conf / max(1 - conf, 1e-6)) - 1e-3
