"""Which box is responsible for which object, in the paper's loss."""

from __future__ import annotations

import numpy as np
from keras import ops

from yolov1_edge.decoding import cell_corners
from yolov1_edge.spec import ModelSpec
from yolov1_tf.training.inputs.batches import REAL, Objects
from yolov1_tf.training.losses.grid import Tensor, first_best, iou

_IMPOSSIBLE = -1e9
_BOX_AXIS, _OBJECT_AXIS = 2, 3  # Arrays here are (images, cells, B, slots).


class Responsibility:
    """An object belongs to the cell that holds its centre, and there to the box that fits it best.

    A cell finds as many objects as it has class distributions: one in the paper, and B with classes for each box.
    Then the `assignment` "distinct" pairs boxes with different objects, best fit first, and "overlap" gives every box
    the object that it fits best.
    """

    def __init__(self, spec: ModelSpec, assignment: str) -> None:
        self._spec, self._assignment = spec, assignment
        self._cell_xy = cell_corners(spec)

    def pairs(self, truth: Objects, predicted_xyxy: Tensor) -> Tensor:
        """Return 1.0 where a box is responsible for an object."""
        boxes, objects = ops.stop_gradient(predicted_xyxy)[:, :, :, None], truth.xyxy[:, None, None]
        is_in_cell = self._centre_is_in_cell(objects) & (truth.state[:, None, None] == REAL)
        fit = ops.where(is_in_cell, _fit(boxes, objects), _IMPOSSIBLE)
        if self._spec.classes_per_box and self._assignment == "overlap":
            return first_best(fit, _OBJECT_AXIS) * ops.cast(is_in_cell, "float32")

        pairs = ops.zeros_like(fit)
        for _ in range(self._spec.class_sets):
            best_box = first_best(ops.max(fit, _OBJECT_AXIS, keepdims=True), _BOX_AXIS)
            best_pair = best_box * first_best(fit, _OBJECT_AXIS) * ops.cast(fit > _IMPOSSIBLE, "float32")
            pairs = pairs + best_pair
            object_is_taken = ops.max(best_pair, _BOX_AXIS, keepdims=True) > 0
            box_is_taken = ops.max(best_pair, _OBJECT_AXIS, keepdims=True) > 0
            fit = ops.where(object_is_taken | box_is_taken, _IMPOSSIBLE, fit)
        return pairs

    def _centre_is_in_cell(self, objects: Tensor) -> Tensor:
        centre_in_cells = _centre_and_size(objects)[..., :2] * np.array(self._spec.cells_across_wh, np.float32)
        last_cell = self._cell_xy[-1]  # A centre on the image's far edge still belongs to it.
        home_cell = ops.minimum(ops.floor(centre_in_cells), last_cell)
        return ops.all(home_cell == self._cell_xy[:, None, None], axis=-1)


def _fit(boxes: Tensor, objects: Tensor) -> Tensor:
    """The highest IoU wins. Among boxes that overlap nothing, darknet takes the nearest, so those score below 0."""
    overlap = iou(boxes, objects)
    distance = ops.sum(ops.square(_centre_and_size(boxes) - _centre_and_size(objects)), axis=-1)
    return ops.where(overlap > 0, overlap, -distance / (1 + distance))


def _centre_and_size(xyxy: Tensor) -> Tensor:
    return ops.concatenate([(xyxy[..., :2] + xyxy[..., 2:]) / 2, xyxy[..., 2:] - xyxy[..., :2]], axis=-1)
