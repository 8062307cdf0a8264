"""A folded graph as a TFLite file."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Callable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from yolov1_edge.errors import InputError
from yolov1_tf.export.folding import INPUT, Node
from yolov1_tf.framework import silenced
from yolov1_tf.models.darknet import LEAK
from yolov1_tf.models.locally_connected import connect_locally

_ACTIVATIONS: dict[str, Callable[[tf.Tensor], tf.Tensor]] = {
    "linear": lambda x: x,
    "relu": tf.nn.relu,
    "relu6": tf.nn.relu6,
    "leaky": partial(tf.nn.leaky_relu, alpha=LEAK),
}


def to_tflite(
    nodes: Sequence[Node], input_hw: tuple[int, int], precision: str, calibration: Sequence[np.ndarray] = ()
) -> bytes:
    """Convert for a batch of one. `precision` is int8, fp16 or fp32; int8 needs preprocessed uint8 images."""

    # As constants in the graph, the paper's 1.1 GB of weights would be copied about twenty times.
    holder = tf.Module()
    holder.weights = {node.name: _variables(node) for node in nodes}

    def run(images: tf.Tensor) -> tf.Tensor:
        tensors = {INPUT: images}
        for node in nodes:
            result = _apply(node, holder.weights[node.name], *(tensors[name] for name in node.inputs))
            tensors[node.name] = _ACTIVATIONS[node.activation](result)
        return tensors[nodes[-1].name]

    def samples() -> Iterator[list[np.ndarray]]:
        for number, pixels in enumerate(calibration):
            images = pixels[None] * np.float32(1 / 255)
            if number == 0:  # With both extremes seen, the input's 256 steps are exactly the pixel values.
                images[0, 0, 0, :2] = 0, 1
            yield [images]

    function = tf.function(run, autograph=False).get_concrete_function(tf.TensorSpec((1, *input_hw, 3), name=INPUT))
    with silenced(1, 2), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Statistics for quantized inputs")  # Calibration supplies them.
        converter = tf.lite.TFLiteConverter.from_concrete_functions([function], holder)
        if precision != "fp32":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if precision == "fp16":
            converter.target_spec.supported_types = [tf.float16]
        if precision == "int8":
            converter.representative_dataset = samples
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
            converter.inference_input_type = converter.inference_output_type = tf.int8
        return converter.convert()


def _variables(node: Node) -> list[tf.Variable]:
    """Return the node's kernel, or a locally connected layer's many, and then its bias."""
    arrays = [*node.weights[0], node.weights[1]] if node.kind == "LocallyConnected" else node.weights
    return [tf.Variable(array, trainable=False) for array in arrays]


def _apply(node: Node, weights: Sequence[tf.Variable], x: tf.Tensor, *others: tf.Tensor) -> tf.Tensor:
    config = node.config
    if node.kind in ("Conv2D", "DepthwiseConv2D"):
        convolve = tf.nn.conv2d if node.kind == "Conv2D" else tf.nn.depthwise_conv2d
        x = convolve(x, weights[0], [1, *config["strides"], 1], config["padding"].upper())
        return tf.nn.bias_add(x, weights[1])
    if node.kind == "Dense":
        return tf.nn.bias_add(tf.matmul(x, weights[0]), weights[1])
    if node.kind == "LocallyConnected":
        return connect_locally(x, weights[:-1], weights[-1], config["size"], config["stride"])
    if node.kind == "Add":
        return sum(others, x)
    if node.kind == "ZeroPadding2D":
        return tf.pad(x, [(0, 0), *config["padding"], (0, 0)])
    if node.kind == "Cropping2D":
        (top, _), (left, _) = config["cropping"]
        return tf.slice(x, (0, top, left, 0), (1, *node.output_shape))
    if node.kind == "MaxPooling2D":
        return tf.nn.max_pool2d(x, config["pool_size"], config["strides"], config["padding"].upper())
    if node.kind == "UpSampling2D":
        return tf.image.resize(x, node.output_shape[:2], config["interpolation"])
    if node.kind in ("Flatten", "Reshape"):
        return tf.reshape(x, (1, *node.output_shape))
    raise InputError(f"The {node.kind} layer {node.name} cannot be converted. Use a model from `yolov1 train`.")
