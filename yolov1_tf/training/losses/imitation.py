"""A loss that needs no labels: how far one output grid is from another of the same layout."""

from __future__ import annotations

from keras import ops

from yolov1_tf.training.losses.grid import GridLoss, Tensor

BOX_WEIGHT = 5.0
_BACKGROUND = 0.002  # Even an empty cell's box and classes count a little, so that they cannot drift.


class ImitationLoss(GridLoss):
    """Zero where the grids agree. Boxes and classes count as much as the original is confident of them."""

    def terms(self, original: Tensor, output: Tensor) -> dict[str, Tensor]:
        wanted, given = self.predictions(original), self.predictions(output)
        if self.spec.coding == "logit":  # Kullback-Leibler divergences.
            sureness = ops.sigmoid(wanted.confidence)
            gap = wanted.confidence - given.confidence
            confidence = sureness * gap + ops.softplus(given.confidence) - ops.softplus(wanted.confidence)
            log_wanted, log_given = ops.log_softmax(wanted.classes), ops.log_softmax(given.classes)
            classes = ops.sum(ops.exp(log_wanted) * (log_wanted - log_given), axis=-1)
        else:
            sureness = ops.clip(wanted.confidence, 0, 1)
            # Any confidence below zero is as good as any other.
            lowest = ops.where(sureness > 0, given.confidence, ops.relu(given.confidence))
            confidence = ops.square(ops.relu(wanted.confidence) - lowest)
            classes = ops.sum(ops.square(wanted.classes - given.classes), axis=-1)
        size = ops.tile(ops.square(wanted.root_wh), (1, 1, 1, 2)) + 0.05
        box = ops.sum(ops.square((wanted.xyxy - given.xyxy) / size), axis=-1)
        weight = sureness + _BACKGROUND
        terms = {"box": BOX_WEIGHT * weight * box, "confidence": confidence, "class": weight * classes}
        return {name: ops.sum(values, axis=(1, 2)) for name, values in terms.items()}
