"""The activations that can be fused into the operation before them. Each says how every writer spells it."""

from __future__ import annotations

from typing import Callable, NamedTuple

import numpy as np
import tensorflow as tf

from yolov1_tf.export.graph.onnx_graph import OnnxGraph


class Activation(NamedTuple):
    compute: Callable[[tf.Tensor], tf.Tensor]
    to_onnx: Callable[[OnnxGraph, str], str]


ACTIVATIONS = {
    "linear": Activation(lambda x: x, lambda graph, x: x),
    "relu": Activation(tf.nn.relu, lambda graph, x: graph.add("Relu", x)),
    "relu6": Activation(tf.nn.relu6, lambda graph, x: graph.add("Clip", x, np.float32(0), np.float32(6))),
}
