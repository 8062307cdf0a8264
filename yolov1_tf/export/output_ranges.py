"""Giving each kind of output its own int8 steps.

A tensor has one scale. Shared between logits that span 20 and sizes that span 1, it would leave a box about
a dozen possible widths. So each kind is stretched over the same range inside the last layer, and the spec
tells the decoder how to undo that.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

import numpy as np

from yolov1_edge.spec import ModelSpec
from yolov1_tf.export.folding import Node

_TOP = 6.0  # A fused ReLU6 cuts off whatever falls outside.
_MARGIN = 0.05
# A confidence below this scores nothing, so no steps are spent there.
CONFIDENCE_FLOOR = {"logit": -9.0, "linear": 0.0}


def channel_kinds(spec: ModelSpec) -> np.ndarray:
    boxes = ["centre", "centre", "size", "size", "confidence"] * spec.boxes_per_cell
    return np.array(boxes + ["class"] * (spec.channels - len(boxes)))


def spread_outputs(nodes: Sequence[Node], spec: ModelSpec, outputs: np.ndarray) -> ModelSpec:
    """Rescale the last layer in place to the ranges of the float `outputs`, and return the spec that reads it."""
    kinds = channel_kinds(spec)
    scale, offset = np.empty(spec.channels), np.empty(spec.channels)
    for kind in set(kinds.tolist()):
        values = outputs[..., kinds == kind]
        low, high = float(values.min()), float(values.max())
        margin = _MARGIN * (high - low)
        if kind == "confidence":
            low, margin = max(low, CONFIDENCE_FLOOR[spec.coding]), 0
        scale[kinds == kind], offset[kinds == kind] = max(high - low + 2 * margin, 1e-3) / _TOP, low - margin
    last = next(node for node in reversed(nodes) if node.weights)
    count = len(last.weights[1])  # A dense layer repeats the channels for every cell.
    last.rescale(np.resize(1 / scale, count), np.resize(-offset / scale, count))
    last.activation = "relu6"
    return replace(spec, output_scale=tuple(scale.tolist()), output_offset=tuple(offset.tolist()))
