"""Adding tensors of one shape."""

from __future__ import annotations

from typing import ClassVar, Sequence

import tensorflow as tf

from yolov1_tf.export.graph.node import Node
from yolov1_tf.export.graph.onnx_graph import OnnxGraph


class Add(Node):
    layer_types = ("Add",)
    tflite_versions: ClassVar = {"ADD": 5}
    sets_range = True

    def compute(self, weights: Sequence[tf.Tensor], *inputs: tf.Tensor) -> tf.Tensor:
        return sum(inputs[1:], inputs[0])

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        return graph.add("Sum", *inputs)
