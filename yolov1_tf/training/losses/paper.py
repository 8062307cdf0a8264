"""The loss of Redmon et al. (2016), equation 3, with darknet's rules where the paper is silent."""

from __future__ import annotations

from keras import ops

from yolov1_edge.spec import ModelSpec
from yolov1_tf.training.inputs.batches import REAL
from yolov1_tf.training.losses.grid import GridLoss, Predictions, Tensor, first_best, iou

LAMBDA_COORD = 5.0
LAMBDA_NOOBJ = 0.5
_IMPOSSIBLE = -1e9


class PaperLoss(GridLoss):
    """Sum-squared error in five terms.

    Args:
        rescore: train a responsible box's confidence to its IoU; otherwise to 1.
        assignment: with classes for each box, "distinct" pairs boxes with different objects, best IoU first,
            and "overlap" gives every box the object that it overlaps most.
    """

    def __init__(self, spec: ModelSpec, rescore: bool = True, assignment: str = "distinct") -> None:
        super().__init__(spec)
        self.rescore, self.assignment = rescore, assignment

    def terms(self, objects: Tensor, output: Tensor) -> dict[str, Tensor]:
        predicted = self.predictions(output)
        pairs = self._pair(objects, predicted)

        def of_its_object(values: Tensor) -> Tensor:
            return ops.einsum("ncbs,nsk->ncbk", pairs, values)

        true_xyxy = of_its_object(objects[..., :4])
        true_xy = (true_xyxy[..., :2] + true_xyxy[..., 2:]) / 2 * self.grid_wh - self.cell_xy[:, None]
        # Only the target is rooted. The network predicts the root itself, so a negative output is harmless.
        true_root_wh = ops.sqrt(true_xyxy[..., 2:] - true_xyxy[..., :2])
        true_confidence = ops.stop_gradient(iou(predicted.xyxy, true_xyxy)) if self.rescore else 1.0
        true_classes = of_its_object(ops.one_hot(ops.cast(objects[..., 4], "int32"), len(self.spec.class_names)))
        responsible = ops.sum(pairs, axis=-1)  # The paper's indicator for object, cell i, box j.

        def total(indicator: Tensor, error: Tensor) -> Tensor:
            return ops.sum(indicator[..., None] * ops.square(error), axis=(1, 2, 3))

        return {
            "centre": LAMBDA_COORD * total(responsible, predicted.xy - true_xy),
            "size": LAMBDA_COORD * total(responsible, predicted.root_wh - true_root_wh),
            "object": total(responsible, (predicted.confidence - true_confidence)[..., None]),
            "no_object": LAMBDA_NOOBJ * total(1 - responsible, predicted.confidence[..., None]),
            "class": total(responsible, predicted.classes - true_classes),
        }

    def _pair(self, objects: Tensor, predicted: Predictions) -> Tensor:
        """Return (batch, cells, B, slots), 1.0 where a box is responsible for an object."""
        boxes, truths = ops.stop_gradient(predicted.xyxy)[:, :, :, None], objects[:, None, None, :, :4]
        home = ops.minimum(ops.floor(_centre_and_size(truths)[..., :2] * self.grid_wh), self.cell_xy[-1])
        in_cell = ops.all(home == self.cell_xy[:, None, None], axis=-1) & (objects[:, None, None, :, 5] == REAL)
        # The highest IoU wins. Among boxes that overlap nothing, darknet takes the nearest.
        overlap = iou(boxes, truths)
        distance = ops.sum(ops.square(_centre_and_size(boxes) - _centre_and_size(truths)), axis=-1)
        fit = ops.where(in_cell, ops.where(overlap > 0, overlap, -distance / (1 + distance)), _IMPOSSIBLE)

        if self.spec.classes_per_box and self.assignment == "overlap":
            return first_best(fit, axis=3) * ops.cast(in_cell, "float32")
        pairs = ops.zeros_like(fit)
        for _ in range(self.spec.class_sets):  # A cell finds as many objects as it has class distributions.
            best_box = first_best(ops.max(fit, axis=3, keepdims=True), axis=2)
            best = best_box * first_best(fit, axis=3) * ops.cast(fit > _IMPOSSIBLE, "float32")
            pairs = pairs + best
            taken = ops.max(best, axis=2, keepdims=True) + ops.max(best, axis=3, keepdims=True)
            fit = ops.where(taken > 0, _IMPOSSIBLE, fit)
        return pairs


def _centre_and_size(xyxy: Tensor) -> Tensor:
    return ops.concatenate([(xyxy[..., :2] + xyxy[..., 2:]) / 2, xyxy[..., 2:] - xyxy[..., :2]], axis=-1)
