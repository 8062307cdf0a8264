"""Joining tensors' channels."""

from __future__ import annotations

from typing import ClassVar, Sequence

import tensorflow as tf

from yolov1_tf.export.graph.node import Node
from yolov1_tf.export.graph.onnx_graph import OnnxGraph


class Concatenate(Node):
    layer_types = ("Concatenate",)
    tflite_versions: ClassVar = {"CONCATENATION": 3, "QUANTIZE": 3}  # QUANTIZE brings the inputs to one range.
    supported: ClassVar = {"axis": (-1, 3)}
    sets_range = True

    def compute(self, weights: Sequence[tf.Tensor], *inputs: tf.Tensor) -> tf.Tensor:
        return tf.concat(inputs, axis=-1)

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        return graph.add("Concat", *inputs, axis=1)
