"""What the losses share: reading the output grid, and box overlap that gradients can pass through."""

from __future__ import annotations

from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from yolov1_edge.decoding import cell_corners
from yolov1_edge.spec import ModelSpec
from yolov1_tf.training.inputs.batches import IGNORED, Objects

Tensor = Any
EPSILON = 1e-9
IGNORE_IOU = 0.4


class Predictions(NamedTuple):
    """An output grid taken apart. Axis 1 runs over the cells, row by row, and axis 2 over a cell's boxes."""

    xy: Tensor  # (batch, cells, B, 2), in cells from the cell's corner.
    root_wh: Tensor  # (batch, cells, B, 2), square roots of image fractions.
    xyxy: Tensor  # (batch, cells, B, 4), in image fractions.
    confidence: Tensor  # (batch, cells, B)
    classes: Tensor  # (batch, cells, 1 or B, C)


class GridLoss(keras.losses.Loss):
    """A Keras loss between (batch, slots, 6) objects, laid out as in `Batch`, and the output grid.

    It sums over an image and averages over the batch.
    """

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(dtype="float32")
        self.spec = spec
        self.grid_wh = np.array(spec.cells_across_wh, np.float32)
        self.cell_xy = cell_corners(spec)

    def terms(self, objects: Tensor, output: Tensor) -> dict[str, Tensor]:
        """Return each named term for each image."""
        raise NotImplementedError

    def call(self, objects: Tensor, output: Tensor) -> Tensor:
        return sum(self.terms(objects, output).values())

    def predictions(self, output: Tensor) -> Predictions:
        cells = ops.reshape(output, (-1, len(self.cell_xy), self.spec.channels))
        xy, root_wh, confidence, classes = self.spec.layout.split(cells, ops.reshape)
        centre, half_size = (xy + self.cell_xy[:, None]) / self.grid_wh, ops.square(root_wh) / 2
        xyxy = ops.concatenate([centre - half_size, centre + half_size], axis=-1)
        return Predictions(xy, root_wh, xyxy, confidence, classes)

    def one_hot_classes(self, truth: Objects) -> Tensor:
        return ops.one_hot(ops.cast(truth.class_id, "int32"), len(self.spec.class_names))


def overlap_and_union(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Return the shared and the joint area of xyxy boxes, which broadcast."""
    left, top, right, bottom = ops.unstack(first, axis=-1)
    other_left, other_top, other_right, other_bottom = ops.unstack(second, axis=-1)
    width = ops.relu(ops.minimum(right, other_right) - ops.maximum(left, other_left))
    shared = width * ops.relu(ops.minimum(bottom, other_bottom) - ops.maximum(top, other_top))
    union = (right - left) * (bottom - top) + (other_right - other_left) * (other_bottom - other_top) - shared
    return shared, ops.maximum(union, EPSILON)


def iou(first: Tensor, second: Tensor) -> Tensor:
    shared, union = overlap_and_union(first, second)
    return shared / union


def on_ignored_object(xyxy: Tensor, truth: Objects) -> Tensor:
    """Return 1.0 for each of the (batch, cells, B, 4) boxes that lies on an ignored object, and else 0.0."""
    overlaps = iou(ops.stop_gradient(xyxy)[:, None], truth.xyxy[:, :, None, None])
    return ops.cast(ops.any((overlaps > IGNORE_IOU) & (truth.state == IGNORED)[:, :, None, None], axis=1), "float32")


def first_best(scores: Tensor, axis: int) -> Tensor:
    """Mark the first maximum along `axis` with 1.0, for axes of unknown length too."""
    best = ops.cast(scores == ops.max(scores, axis=axis, keepdims=True), "float32")
    return best * ops.cast(ops.cumsum(best, axis=axis) == 1, "float32")
