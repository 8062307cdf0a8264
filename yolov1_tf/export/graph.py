"""Running a folded graph in TensorFlow. Calibration, fine-tuning and conversion all go through this."""

from __future__ import annotations

from typing import Callable, Mapping, Sequence

import tensorflow as tf

from yolov1_edge.errors import InputError
from yolov1_tf.export.folding import INPUT, Node
from yolov1_tf.models.locally_connected import connect_locally

_ACTIVATIONS = {"linear": lambda x: x, "relu": tf.nn.relu, "relu6": tf.nn.relu6}


def run_graph(nodes: Sequence[Node], images: tf.Tensor, step: Callable[..., tf.Tensor]) -> dict[str, tf.Tensor]:
    """Return every node's output by name. `step` maps a node and its inputs to its output."""
    tensors = {INPUT: images}
    for node in nodes:
        tensors[node.name] = step(node, *(tensors[name] for name in node.inputs))
    return tensors


def with_weights(weights: Mapping[str, Sequence[tf.Tensor]]) -> Callable[..., tf.Tensor]:
    """Return the plain `step`, for weights by node name."""
    return lambda node, *inputs: apply(node, weights[node.name], *inputs)


def variables(nodes: Sequence[Node]) -> dict[str, list[tf.Variable]]:
    """As constants in a graph, the paper's 1.1 GB of weights would be copied about twenty times."""

    def arrays(node: Node) -> Sequence:
        return [*node.weights[0], node.weights[1]] if node.kind == "LocallyConnected" else node.weights

    return {node.name: [tf.Variable(array, trainable=False) for array in arrays(node)] for node in nodes}


def apply(node: Node, weights: Sequence[tf.Tensor], *inputs: tf.Tensor) -> tf.Tensor:
    """`weights` is the kernel, or a locally connected layer's many, and then the bias."""
    return _ACTIVATIONS[node.activation](_operate(node, weights, *inputs))


def _operate(node: Node, weights: Sequence[tf.Tensor], x: tf.Tensor, *others: tf.Tensor) -> tf.Tensor:
    config = node.config
    if node.kind in ("Conv2D", "DepthwiseConv2D"):
        convolve = tf.nn.conv2d if node.kind == "Conv2D" else tf.nn.depthwise_conv2d
        x = convolve(x, weights[0], [1, *config["strides"], 1], config["padding"].upper())
        return tf.nn.bias_add(x, weights[1])
    if node.kind == "Dense":
        return tf.nn.bias_add(tf.matmul(x, weights[0]), weights[1])
    if node.kind == "LocallyConnected":
        return connect_locally(x, weights[:-1], weights[-1], config["size"], config["stride"])
    if node.kind == "LeakyReLU":
        return tf.nn.leaky_relu(x, config["negative_slope"])
    if node.kind == "Add":
        return sum(others, x)
    if node.kind == "ZeroPadding2D":
        return tf.pad(x, [(0, 0), *config["padding"], (0, 0)])
    if node.kind == "Cropping2D":
        (top, _), (left, _) = config["cropping"]
        return tf.slice(x, (0, top, left, 0), (x.shape[0], *node.output_shape))
    if node.kind == "MaxPooling2D":
        return tf.nn.max_pool2d(x, config["pool_size"], config["strides"], config["padding"].upper())
    if node.kind == "UpSampling2D":
        return tf.image.resize(x, node.output_shape[:2], config["interpolation"])
    if node.kind in ("Flatten", "Reshape"):
        return tf.reshape(x, (x.shape[0], *node.output_shape))
    raise InputError(f"The {node.kind} layer {node.name} cannot be converted. Use a model from `yolov1 train`.")
