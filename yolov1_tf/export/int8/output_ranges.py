"""Giving each kind of output its own int8 steps.

A tensor has one scale. Shared between logits that span 20 and sizes that span 1, it would leave a box about
a dozen possible widths. So each kind is stretched over the same range inside the last layer, and the spec
tells the decoder how to undo that.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from yolov1_edge.spec import ModelSpec
from yolov1_tf.export.graph.node import Node
from yolov1_tf.export.int8.ranges import Range

OUTPUT_RANGE = Range(0.0, 6.0)  # A fused ReLU6 cuts off whatever falls outside.
_MARGIN = 0.05
_MIN_SPAN = 1e-3
# A confidence below this scores nothing, so no steps are spent there.
CONFIDENCE_FLOOR = {"logit": -9.0, "linear": 0.0}


def channel_kinds(spec: ModelSpec) -> np.ndarray:
    return spec.layout.join("centre", "size", "confidence", "class")


def constant_channels(outputs: np.ndarray) -> np.ndarray:
    """Find the channels that never change. A model made with --keep has some, far from the others of their kind."""
    return np.ptp(outputs.reshape(-1, outputs.shape[-1]), axis=0) == 0


def spread_outputs(last: Node, spec: ModelSpec, outputs: np.ndarray) -> tuple[Node, ModelSpec]:
    """Return the last layer, rescaled so that the float `outputs` fill OUTPUT_RANGE, and the spec that reads it."""
    kinds, constant = channel_kinds(spec), constant_channels(outputs)
    # A constant channel keeps these: its value is all in the offset.
    scale, offset = np.full(spec.channels, _MIN_SPAN / OUTPUT_RANGE.high), outputs[0, 0, 0].astype(float)
    for kind in set(kinds[~constant].tolist()):
        channels = (kinds == kind) & ~constant
        low, high = float(outputs[..., channels].min()), float(outputs[..., channels].max())
        if kind == "confidence":
            low = max(low, CONFIDENCE_FLOOR[spec.coding])
        else:
            low, high = low - _MARGIN * (high - low), high + _MARGIN * (high - low)
        scale[channels], offset[channels] = max(high - low, _MIN_SPAN) / OUTPUT_RANGE.high, low
    units = last.output_shape[-1]  # A dense layer repeats the channels for every cell.
    weights = last.scaled_weights(np.resize(1 / scale, units), np.resize(-offset / scale, units))
    spec = replace(spec, output_scale=tuple(scale.tolist()), output_offset=tuple(offset.tolist()))
    return replace(last, weights=weights, activation="relu6"), spec
