"""Running a folded graph in TensorFlow. Calibration, fine-tuning and the TFLite writer all go through this."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np
import tensorflow as tf

from yolov1_tf.export.graph.node import INPUT, Node


def run_graph(nodes: Sequence[Node], images: Any, step: Callable[..., Any]) -> dict[str, Any]:
    """Return every node's output by name. `step` maps a node and its inputs to its output."""
    tensors = {INPUT: images}
    for node in nodes:
        tensors[node.name] = step(node, *(tensors[name] for name in node.inputs))
    return tensors


class FloatStep(tf.Module):
    """The `step` that runs each node as it is.

    It holds the weights as variables. As constants in a graph, the paper's 1.1 GB would be copied about twenty times.
    """

    def __init__(self, nodes: Sequence[Node]) -> None:
        super().__init__()
        self.weights = {node.name: [tf.Variable(array, trainable=False) for array in node.arrays()] for node in nodes}

    def __call__(self, node: Node, *inputs: tf.Tensor) -> tf.Tensor:
        return node.run(self.weights[node.name], *inputs)


def as_images(pixels: Sequence[np.ndarray]) -> np.ndarray:
    """Turn (height, width, 3) uint8 inputs into the batch that a graph takes, in 0..1."""
    return np.stack(pixels) * np.float32(1 / 255)
