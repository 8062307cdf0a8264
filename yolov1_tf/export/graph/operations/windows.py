"""Operations that slide a window over a picture."""

from __future__ import annotations

from typing import Any, ClassVar, Sequence

import tensorflow as tf

from yolov1_tf.export.graph.node import Node
from yolov1_tf.export.graph.onnx_graph import OnnxGraph


class Convolution(Node):
    layer_types = ("Conv2D",)
    tflite_versions: ClassVar = {"CONV_2D": 7}
    supported: ClassVar = {"dilation_rate": ((1, 1),), "groups": (1,)}
    sets_range = adjustable = prunable = True

    def compute(self, weights: Sequence[tf.Tensor], *inputs: tf.Tensor) -> tf.Tensor:
        kernel, bias = weights
        return tf.nn.bias_add(tf.nn.conv2d(inputs[0], kernel, **_tensorflow_window(self)), bias)

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        kernel, bias = self.weights
        return graph.add("Conv", *inputs, kernel.transpose(3, 2, 0, 1), bias, **_onnx_window(self, kernel.shape[:2]))


class DepthwiseConvolution(Node):
    layer_types = ("DepthwiseConv2D",)
    tflite_versions: ClassVar = {"DEPTHWISE_CONV_2D": 7}
    supported: ClassVar = {"dilation_rate": ((1, 1),), "depth_multiplier": (1,)}
    sets_range = adjustable = True

    def compute(self, weights: Sequence[tf.Tensor], *inputs: tf.Tensor) -> tf.Tensor:
        kernel, bias = weights
        return tf.nn.bias_add(tf.nn.depthwise_conv2d(inputs[0], kernel, **_tensorflow_window(self)), bias)

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        kernel, bias = self.weights
        window = _onnx_window(self, kernel.shape[:2])
        return graph.add("Conv", *inputs, kernel.transpose(2, 3, 0, 1), bias, group=len(bias), **window)


class MaxPool(Node):
    layer_types = ("MaxPooling2D",)
    tflite_versions: ClassVar = {"MAX_POOL_2D": 3}

    def compute(self, weights: Sequence[tf.Tensor], *inputs: tf.Tensor) -> tf.Tensor:
        return tf.nn.max_pool2d(inputs[0], self.config["pool_size"], **_tensorflow_window(self))

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        return graph.add("MaxPool", *inputs, **_onnx_window(self, self.config["pool_size"]))


def _tensorflow_window(node: Node) -> dict[str, Any]:
    return {"strides": [1, *node.config["strides"], 1], "padding": node.config["padding"].upper()}


def _onnx_window(node: Node, size: Sequence[int]) -> dict[str, list[int]]:
    """Keras's "same" pads just enough for the output's size, and puts an odd pixel last."""
    strides = node.config["strides"]
    covered = [(node.output_shape[axis] - 1) * strides[axis] + size[axis] for axis in (0, 1)]
    padding = [max(0, covered[axis] - node.input_shape[axis]) for axis in (0, 1)]
    before, after = [total // 2 for total in padding], [total - total // 2 for total in padding]
    return {"kernel_shape": list(size), "strides": list(strides), "pads": before + after}
