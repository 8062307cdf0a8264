"""What rounding does to a layer's weights, and taking back the systematic part of that."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from yolov1_tf.export.graph.node import Node


def rounded_kernel(node: Node) -> np.ndarray:
    """Return the kernel as the file will store it: in 255 symmetric steps for each output channel."""
    kernel, bias = node.weights
    columns = kernel.reshape(-1, len(bias))
    step = np.maximum(np.abs(columns).max(axis=0), 1e-20) / np.float32(127)
    return (np.rint(columns / step) * step).reshape(kernel.shape)


def with_corrected_bias(node: Node, mean_input: np.ndarray) -> Node:
    """Inputs after a ReLU are all positive, so a channel's rounding errors add up to a shift. Subtract it.

    This is the bias correction of Nagel et al. (2019), with the input's mean measured.
    """
    kernel, bias = node.weights
    errors = [rounded_kernel(node) - kernel, np.zeros_like(bias)]
    shifts = node.compute(errors, np.stack([mean_input] * 2)).numpy()  # A batch of one can be far slower than two.
    return replace(node, weights=[kernel, bias - shifts.reshape(-1, len(bias)).mean(axis=0)])
