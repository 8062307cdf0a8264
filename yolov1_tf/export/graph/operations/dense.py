"""A fully connected layer."""

from __future__ import annotations

from typing import ClassVar, Sequence

import tensorflow as tf

from yolov1_tf.export.graph.node import Node
from yolov1_tf.export.graph.onnx_graph import OnnxGraph


class Dense(Node):
    layer_types = ("Dense",)
    tflite_versions: ClassVar = {"FULLY_CONNECTED": 10}
    sets_range = adjustable = prunable = True

    def compute(self, weights: Sequence[tf.Tensor], *inputs: tf.Tensor) -> tf.Tensor:
        kernel, bias = weights
        return tf.nn.bias_add(tf.matmul(inputs[0], kernel), bias)

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        return graph.add("Gemm", *inputs, *self.weights)
