"""Darknet's activation. TFLite cannot fuse it into a convolution, so it is an operation of its own."""

from __future__ import annotations

from typing import ClassVar, Sequence

import tensorflow as tf

from yolov1_tf.export.graph.node import Node
from yolov1_tf.export.graph.onnx_graph import OnnxGraph


class LeakyRelu(Node):
    layer_types = ("LeakyReLU",)
    tflite_versions: ClassVar = {"LEAKY_RELU": 2}
    sets_range = True

    def compute(self, weights: Sequence[tf.Tensor], *inputs: tf.Tensor) -> tf.Tensor:
        return tf.nn.leaky_relu(inputs[0], self.config["negative_slope"])

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        return graph.add("LeakyRelu", *inputs, alpha=self.config["negative_slope"])
