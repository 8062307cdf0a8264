"""A Keras model as a plain list of operations, with batch norm and ReLUs folded into their convolutions."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from yolov1_edge.errors import InputError

_WEIGHTED = ("Conv2D", "DepthwiseConv2D", "Dense", "LocallyConnected")
INPUT = "images"


@dataclass
class Node:
    """One operation. `kind` and `config` are those of its Keras layer; `inputs` name earlier nodes, or INPUT."""

    name: str
    kind: str
    inputs: list[str]
    config: dict[str, Any]
    output_shape: tuple[int, ...]
    weights: list[np.ndarray]  # Kernel and bias, or nothing.
    activation: str = "linear"  # Or relu or relu6.

    @property
    def sets_range(self) -> bool:
        """Whether int8 gives its output a range of its own. The others only move values about."""
        return bool(self.weights) or self.kind in ("Add", "LeakyReLU")

    def rescale(self, scale: np.ndarray, shift: np.ndarray) -> None:
        """Make the node give `output × scale + shift`, channel by channel, before its activation."""
        kernel, bias = self.weights
        per_channel = scale[:, None] if self.kind == "DepthwiseConv2D" else scale
        self.weights = [kernel * per_channel.astype(np.float32), (bias * scale + shift).astype(np.float32)]


def fold(model: keras.Model) -> list[Node]:
    """Return the inference graph in running order. Its last node is the output."""
    nodes: dict[str, Node] = {}
    source_of = {id(model.inputs[0]): INPUT}
    readers = Counter(id(tensor) for layer in model.layers[1:] for tensor in keras.tree.flatten(layer.input))
    for layer in model.layers[1:]:
        kind, tensors = type(layer).__name__, keras.tree.flatten(layer.input)
        inputs, config = [source_of[id(tensor)] for tensor in tensors], layer.get_config()
        source_of[id(layer.output)] = inputs[0]
        if kind in ("BatchNormalization", "ReLU"):
            host = nodes.get(inputs[0])
            if not host or not host.weights or host.activation != "linear" or readers[id(tensors[0])] > 1:
                raise InputError(f"The layer {layer.name} must directly follow a convolution or dense layer.")
            if kind == "BatchNormalization":
                gamma, beta, mean, variance = layer.get_weights()
                scale = gamma / np.sqrt(variance + layer.epsilon)
                host.rescale(scale, beta - mean * scale)
            else:
                host.activation = "relu6" if layer.max_value else "relu"
        elif kind != "Dropout":
            weights = layer.get_weights()
            if kind in _WEIGHTED and len(weights) == 1:
                weights.append(np.zeros(layer.output.shape[-1], np.float32))
            activation = config.get("activation", "linear")
            nodes[layer.name] = Node(layer.name, kind, inputs, config, layer.output.shape[1:], weights, activation)
            source_of[id(layer.output)] = layer.name
    return list(nodes.values())
