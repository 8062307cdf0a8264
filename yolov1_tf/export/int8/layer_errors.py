"""Which layers int8 hurts most, for the report of `yolov1 compare`."""

from __future__ import annotations

from typing import Mapping, Sequence

import numpy as np
import tensorflow as tf

from yolov1_edge.spec import ModelSpec
from yolov1_tf.export.graph.node import Node
from yolov1_tf.export.graph.running import run_graph
from yolov1_tf.export.int8.ranges import Range
from yolov1_tf.export.int8.rounding import rounded_kernel
from yolov1_tf.training.losses.imitation import ImitationLoss

_AT_ONCE = 2  # A backward pass keeps every tensor, and fresh memory costs more time than the arithmetic does.


def layer_errors(
    exact: Sequence[Node],
    corrected: Sequence[Node],
    ranges: Mapping[str, Range],
    spec: ModelSpec,
    images: np.ndarray,
    wanted: np.ndarray,
) -> tuple[tuple[str, float], ...]:
    """Return each layer's share of the harm that rounding does to the output, largest first.

    The graph runs with every layer rounded, and its loss against the float output `wanted` is taken. A layer's part
    in that loss is the error that it adds, times the loss's gradient there. One backward pass gives them all.
    """
    stored = {node.name: [rounded_kernel(node), node.weights[1]] for node in corrected if node.adjustable}
    loss = ImitationLoss(spec)
    added: dict[str, tf.Tensor] = {}

    def step(node: Node, *inputs: tf.Tensor) -> tf.Tensor:
        output = node.run(node.arrays(), *inputs)
        if not node.sets_range:
            return output
        with tape.stop_recording():
            inexact = node.run(stored[node.name], *inputs) if node.adjustable else output
            added[node.name] = ranges[node.name].round(inexact) - output
        tape.watch(added[node.name])
        return output + added[node.name]

    parts = dict.fromkeys(ranges, 0.0)
    for start in range(0, len(images) - 1, _AT_ONCE):
        batch = slice(start, start + _AT_ONCE)
        with tf.GradientTape() as tape:
            output = run_graph(exact, tf.constant(images[batch]), step)[exact[-1].name]
            harm = loss(wanted[batch], output * spec.output_scale + spec.output_offset)
        for name, gradient in tape.gradient(harm, added).items():
            parts[name] += float(np.vdot(added[name], gradient))
    total = sum(part for part in parts.values() if part > 0) or 1.0
    ranked = sorted(parts, key=parts.__getitem__, reverse=True)
    return tuple((name, round(max(0.0, parts[name]) / total, 4)) for name in ranked)
