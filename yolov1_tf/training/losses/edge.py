"""The edge recipe's loss: GIoU for boxes, cross-entropy for confidence and classes, and several cells an object."""

from __future__ import annotations

from typing import Sequence

import numpy as np
from keras import ops

from yolov1_edge.spec import ModelSpec
from yolov1_tf.training.inputs.batches import REAL, Objects
from yolov1_tf.training.losses.grid import (
    EPSILON,
    GridLoss,
    Tensor,
    first_best,
    iou,
    on_ignored_object,
    overlap_and_union,
)

BOX_WEIGHT = 2.5
LABEL_SMOOTHING = 0.02
RADIUS = 2.5  # Cells further than this from an object's centre cannot take it.
# With fewer, a small object goes only to cells that are already on it, and offsets are never learned.
MIN_POSITIVES, MAX_POSITIVES = 4, 9
MAX_CLASS_WEIGHT = 4.0


class EdgeLoss(GridLoss):
    """Each object goes to the nearby cells that already predict it best, so crowded objects spread to free cells.

    A predictor is whatever owns a class distribution: a cell with its B boxes, or one box with `classes_per_box`.
    mAP counts every class alike, so given `class_counts`, rare classes weigh more in the box and class terms.
    """

    def __init__(self, spec: ModelSpec, class_counts: Sequence[int] = ()) -> None:
        super().__init__(spec)
        counts = np.maximum(class_counts or [1] * len(spec.class_names), 1)
        weights = np.minimum(np.sqrt(counts.max() / counts), MAX_CLASS_WEIGHT)
        self.class_weights = (weights / np.average(weights, weights=counts)).astype(np.float32)

    def terms(self, objects: Tensor, output: Tensor) -> dict[str, Tensor]:
        spec, predicted = self.spec, self.predictions(output)
        count, boxes = len(self.cell_xy) * spec.class_sets, spec.boxes_per_cell // spec.class_sets
        xyxy = ops.reshape(predicted.xyxy, (-1, count, boxes, 4))
        logits = ops.reshape(predicted.confidence, (-1, count, boxes))
        log_classes = ops.log_softmax(ops.reshape(predicted.classes, (-1, count, len(spec.class_names))))
        truth = Objects.of(objects)
        true_xyxy, true_classes = truth.xyxy, self.one_hot_classes(truth)

        overlaps = iou(ops.stop_gradient(xyxy)[:, None], true_xyxy[:, :, None, None])  # (batch, slots, count, boxes)
        agreement = ops.einsum("nsc,npc->nsp", true_classes, ops.exp(ops.stop_gradient(log_classes)))
        assigned = self._assign(truth, ops.max(overlaps, axis=-1), agreement)
        positive = ops.sum(assigned, axis=1)[..., None]
        target_xyxy = ops.einsum("nsp,nsk->npk", assigned, true_xyxy)[:, :, None]
        target_classes = ops.einsum("nsp,nsc->npc", assigned, true_classes)

        shared, union = overlap_and_union(xyxy, target_xyxy)
        hull = ops.maximum(xyxy[..., 2:], target_xyxy[..., 2:]) - ops.minimum(xyxy[..., :2], target_xyxy[..., :2])
        giou = shared / union - 1 + union / ops.maximum(hull[..., 0] * hull[..., 1], EPSILON)
        responsible = positive * first_best(ops.stop_gradient(giou), axis=-1)
        target_confidence = responsible * ops.stop_gradient(shared / union)
        counted = ops.maximum(responsible, 1 - on_ignored_object(xyxy, truth))
        smoothed = (1 - LABEL_SMOOTHING) * target_classes + LABEL_SMOOTHING / len(spec.class_names)
        weight = ops.sum(target_classes * self.class_weights, axis=-1, keepdims=True)
        return {
            "box": BOX_WEIGHT * ops.sum(weight * responsible * (1 - giou), axis=(1, 2)),
            "confidence": ops.sum(counted * (ops.softplus(logits) - target_confidence * logits), axis=(1, 2)),
            "class": -ops.sum(weight * smoothed * log_classes, axis=(1, 2)),
        }

    def _assign(self, truth: Objects, overlaps: Tensor, agreement: Tensor) -> Tensor:
        """Return (batch, slots, predictors), 1.0 where a predictor answers for an object."""
        cell_centres = self.cell_xy.repeat(self.spec.class_sets, axis=0) + 0.5
        centre = (truth.xyxy[..., :2] + truth.xyxy[..., 2:]) / 2 * self.grid_wh
        # Even an object smaller than a cell reaches the four cells around its centre.
        reach = ops.clip((truth.xyxy[..., 2:] - truth.xyxy[..., :2]) / 2 * self.grid_wh, 1.0, RADIUS)
        across, down = (ops.abs(centre[..., axis, None] - cell_centres[:, axis]) for axis in (0, 1))
        near = (across <= reach[..., :1]) & (down <= reach[..., 1:]) & (truth.state[..., None] == REAL)
        near = ops.cast(near, "float32")
        closeness = ops.exp(-(ops.square(across) + ops.square(down)) / (2 * RADIUS**2))
        quality = near * closeness * ops.square(overlaps + 0.02) * ops.sqrt(ops.sqrt(agreement + 1e-4))

        # An object takes as many predictors as its best IoUs add up to (as in YOLOX).
        most = min(MAX_POSITIVES, len(cell_centres))
        wanted = ops.maximum(
            ops.round(ops.sum(ops.top_k(near * overlaps, most)[0], axis=-1, keepdims=True)), MIN_POSITIVES
        )
        ranked = ops.top_k(quality, most)[0]
        bar = ops.min(ops.where(ops.arange(most, dtype="float32") < wanted, ranked, 2.0), axis=-1, keepdims=True)
        chosen = near * ops.cast(quality >= bar, "float32")
        # A contested predictor goes first to an object whose best it is, so that small objects keep one.
        return chosen * first_best(chosen * (quality + 2 * ops.cast(quality >= ranked[..., :1], "float32")), axis=1)
