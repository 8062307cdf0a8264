"""Darknet's locally connected layer, which has a kernel and a bias for every position."""

from __future__ import annotations

from typing import ClassVar, Sequence

import numpy as np
import tensorflow as tf

from yolov1_tf.export.graph.node import Node
from yolov1_tf.export.graph.onnx_graph import OnnxGraph
from yolov1_tf.models.locally_connected import connect_locally


class LocallyConnected(Node):
    layer_types = ("LocallyConnected",)
    tflite_versions: ClassVar = {
        "ADD": 5,
        "CONCATENATION": 3,
        "FULLY_CONNECTED": 10,
        "MUL": 7,
        "RELU6": 3,
        "RESHAPE": 1,
        "STRIDED_SLICE": 6,
    }
    sets_range = True

    def arrays(self) -> Sequence[np.ndarray]:
        """Each position's kernel is an array of its own, so that the file need not slice one huge array."""
        kernels, bias = self.weights
        return [*kernels, bias]

    def compute(self, weights: Sequence[tf.Tensor], *inputs: tf.Tensor) -> tf.Tensor:
        *kernels, bias = weights
        return connect_locally(inputs[0], kernels, bias, self.config["size"], self.config["stride"])

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        """Gather each position's patch, and multiply all of them by their own kernels at once."""
        kernels, bias = self.weights
        height, width, channels = self.input_shape
        size, stride = self.config["size"], self.config["stride"]
        places = np.arange(height * width, dtype=np.int64).reshape(height, width)
        windows = np.lib.stride_tricks.sliding_window_view(places, (size, size))[::stride, ::stride]
        pixels = graph.add("Reshape", graph.channels_last(*inputs), (-1, channels))
        patches = graph.add("Reshape", graph.add("Gather", pixels, windows.ravel()), (len(kernels), 1, -1))
        products = graph.add("Reshape", graph.add("MatMul", patches, kernels), (1, *self.output_shape))
        return graph.channels_first(graph.add("Add", products, bias))
