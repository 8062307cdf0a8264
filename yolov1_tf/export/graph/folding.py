"""A Keras model as a list of nodes, with batch norm and ReLUs folded into the convolutions before them."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import keras
import numpy as np

from yolov1_edge.errors import InputError
from yolov1_tf.export.graph.activations import ACTIVATIONS
from yolov1_tf.export.graph.node import INPUT, Node
from yolov1_tf.export.graph.table import node_types

_RELUS = {None: "relu", 6: "relu6"}  # By the layer's `max_value`.


def fold(model: keras.Model) -> list[Node]:
    """Return the inference graph in running order. Its last node is the output."""
    layers = model.layers[1:]
    reader_count = Counter(id(tensor) for layer in layers for tensor in keras.tree.flatten(layer.input))
    nodes: dict[str, Node] = {}
    node_that_gives = {id(model.inputs[0]): INPUT}
    for layer in layers:
        inputs = [node_that_gives[id(tensor)] for tensor in keras.tree.flatten(layer.input)]
        if isinstance(layer, keras.layers.Dropout):
            name = inputs[0]
        elif isinstance(layer, (keras.layers.BatchNormalization, keras.layers.ReLU)):
            name, host = inputs[0], nodes.get(inputs[0])
            if not host or not host.weights or host.activation != "linear" or reader_count[id(layer.input)] > 1:
                raise _unsupported(layer, "it does not directly follow a convolution or a dense layer")
            nodes[name] = _with_relu(host, layer) if isinstance(layer, keras.layers.ReLU) else _with_norm(host, layer)
        else:
            name = layer.name
            nodes[name] = _node(layer, inputs)
        node_that_gives[id(layer.output)] = name
    return list(nodes.values())


def _node(layer: keras.Layer, inputs: list[str]) -> Node:
    operation, config = node_types().get(type(layer).__name__), layer.get_config()
    if operation is None:
        raise _unsupported(layer, "there is no operation for its kind")
    for setting, values in operation.supported.items():
        if config[setting] not in values:
            raise _unsupported(layer, f"its {setting} is {config[setting]}")
    activation = config.get("activation", "linear")
    if activation not in list(ACTIVATIONS):
        raise _unsupported(layer, f"its activation is {activation}")
    input_shape, output_shape = keras.tree.flatten(layer.input)[0].shape[1:], layer.output.shape[1:]
    weights = layer.get_weights()
    if len(weights) == 1:  # Batch norm will need a bias to fold into.
        weights.append(np.zeros(output_shape[-1], np.float32))
    return operation(layer.name, inputs, config, input_shape, output_shape, weights, activation)


def _with_norm(host: Node, layer: keras.Layer) -> Node:
    gamma, beta, mean, variance = layer.get_weights()
    scale = gamma / np.sqrt(variance + layer.epsilon)
    return replace(host, weights=host.scaled_weights(scale, beta - mean * scale))


def _with_relu(host: Node, layer: keras.Layer) -> Node:
    if layer.max_value not in _RELUS or layer.negative_slope or layer.threshold:
        raise _unsupported(layer, "it is neither a plain ReLU nor a ReLU6")
    return replace(host, activation=_RELUS[layer.max_value])


def _unsupported(layer: keras.Layer, reason: str) -> InputError:
    return InputError(
        f"The {type(layer).__name__} layer '{layer.name}' cannot be converted, because {reason}. "
        "Use a model from `yolov1 train` or `yolov1 import`."
    )
