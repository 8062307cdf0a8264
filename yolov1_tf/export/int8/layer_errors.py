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


def layer_errors(
    exact: Sequence[Node],
    corrected: Sequence[Node],
    ranges: Mapping[str, Range],
    spec: ModelSpec,
    images: np.ndarray,
    wanted: np.ndarray,
) -> tuple[tuple[str, float], ...]:
    """Return each layer's share of the harm that rounding does to the output, largest first.

    The graph runs once with every layer rounded, and its loss against the float output `wanted` is taken. A layer's
    part in that loss is the error that it adds, times the loss's gradient there. One backward pass gives them all.
    """
    rounded = {node.name: node for node in corrected}
    added: dict[str, tf.Tensor] = {}

    def step(node: Node, *inputs: tf.Tensor) -> tf.Tensor:
        output = node.run(node.arrays(), *inputs)
        if not node.sets_range:
            return output
        with tape.stop_recording():
            stored = rounded[node.name]
            inexact = stored.run([rounded_kernel(stored), stored.weights[1]], *inputs) if node.adjustable else output
            added[node.name] = ranges[node.name].round(inexact) - output
        tape.watch(added[node.name])
        return output + added[node.name]

    with tf.GradientTape() as tape:
        output = run_graph(exact, tf.constant(images), step)[exact[-1].name]
        loss = ImitationLoss(spec)(wanted, output * spec.output_scale + spec.output_offset)
    gradients = tape.gradient(loss, added)
    parts = {name: max(0.0, float(np.vdot(added[name], gradients[name]))) for name in added}
    total = sum(parts.values()) or 1.0
    return tuple((name, round(parts[name] / total, 4)) for name in sorted(parts, key=parts.__getitem__, reverse=True))
