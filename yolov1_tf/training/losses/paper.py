"""The loss of Redmon et al. (2016), equation 3, with darknet's rules where the paper is silent."""

from __future__ import annotations

from keras import ops

from yolov1_edge.spec import ModelSpec
from yolov1_tf.training.inputs.batches import Objects
from yolov1_tf.training.losses.grid import GridLoss, Tensor, iou, on_ignored_object
from yolov1_tf.training.losses.responsibility import Responsibility

LAMBDA_COORD = 5.0
LAMBDA_NOOBJ = 0.5


class PaperLoss(GridLoss):
    """Sum-squared error in five terms.

    Args:
        rescore: train a responsible box's confidence to its IoU; otherwise to 1.
        assignment: how boxes with their own classes share out a cell's objects. See `Responsibility`.
    """

    def __init__(self, spec: ModelSpec, rescore: bool = True, assignment: str = "distinct") -> None:
        super().__init__(spec)
        self.rescore = rescore
        self.responsibility = Responsibility(spec, assignment)

    def terms(self, objects: Tensor, output: Tensor) -> dict[str, Tensor]:
        """Every array here runs over (image, cell i, box j), as the paper's sums do."""
        truth, predicted = Objects.of(objects), self.predictions(output)

        # Each object has one responsible box. The paper's indicators mark those boxes, and all the others.
        pairs = self.responsibility.pairs(truth, predicted.xyxy)
        has_object = ops.sum(pairs, axis=-1)
        # The paper has no ignored objects. A box on one is neither right nor a false alarm, so it is in no term.
        has_no_object = (1 - has_object) * (1 - on_ignored_object(predicted.xyxy, truth))

        # What each responsible box should have predicted.
        true_xyxy = _of_its_object(pairs, truth.xyxy)
        true_centre = (true_xyxy[..., :2] + true_xyxy[..., 2:]) / 2
        true_xy = true_centre * self.grid_wh - self.cell_xy[:, None]
        # Only the target is rooted. The network predicts the root itself, so a negative output is harmless.
        true_root_wh = ops.sqrt(true_xyxy[..., 2:] - true_xyxy[..., :2])
        true_confidence = ops.stop_gradient(iou(predicted.xyxy, true_xyxy)) if self.rescore else 1.0
        true_classes = _of_its_object(pairs, self.one_hot_classes(truth))

        # The five lines of equation 3.
        centre_error = ops.sum(ops.square(predicted.xy - true_xy), axis=-1)
        size_error = ops.sum(ops.square(predicted.root_wh - true_root_wh), axis=-1)
        confidence_error = ops.square(predicted.confidence - true_confidence)
        false_confidence = ops.square(predicted.confidence)
        class_error = ops.sum(ops.square(predicted.classes - true_classes), axis=-1)
        return {
            "centre": LAMBDA_COORD * _sum_over_cells_and_boxes(has_object * centre_error),
            "size": LAMBDA_COORD * _sum_over_cells_and_boxes(has_object * size_error),
            "object": _sum_over_cells_and_boxes(has_object * confidence_error),
            "no_object": LAMBDA_NOOBJ * _sum_over_cells_and_boxes(has_no_object * false_confidence),
            "class": _sum_over_cells_and_boxes(has_object * class_error),
        }


def _of_its_object(pairs: Tensor, values: Tensor) -> Tensor:
    """Give each box the row of (images, slots, columns) `values` that belongs to its object, or zeros."""
    return ops.einsum("ncbs,nsk->ncbk", pairs, values)


def _sum_over_cells_and_boxes(values: Tensor) -> Tensor:
    return ops.sum(values, axis=(1, 2))
