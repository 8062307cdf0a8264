"""Giving a stored network another input size or other classes, from the graph that its file holds."""

from __future__ import annotations

from dataclasses import replace
from typing import Mapping, Sequence

import keras

from yolov1_edge.errors import InputError
from yolov1_edge.spec import ModelSpec
from yolov1_tf.models.heads.convolutional import trimmed
from yolov1_tf.models.heads.output import output_grid
from yolov1_tf.models.network import OUTPUT_LAYER, Network
from yolov1_tf.models.presets import preset_of, with_size
from yolov1_tf.models.transfer import copy_output


def rebuilt(source: Network, spec: ModelSpec) -> Network:
    """Return the layers of `source` under the input and the output layer that `spec` asks for, with random weights."""
    images = keras.Input((*spec.input_hw, 3), name="images")
    features = replay(source.model, images)[features_layer(source.model).name]
    return Network(keras.Model(images, output_grid(features, spec), name=source.model.name), spec)


def resized(source: Network, input_hw: tuple[int, int]) -> Network:
    """Return a convolutional network with the same weights and another input size."""
    if not source.is_convolutional:
        raise InputError(f"The {source.spec.architecture} model has dense layers, which fit one size. Omit --size.")
    network = Network(at_size(source.model, input_hw), with_size(resizable_spec(source), input_hw))
    copy_output(source, network)
    return network


def resizable_spec(network: Network) -> ModelSpec:
    """Return the network's spec, with its cells' size in pixels if it is convolutional."""
    spec = network.spec
    return (
        replace(spec, stride=spec.stride or preset_of(spec.architecture).stride) if network.is_convolutional else spec
    )


def at_size(model: keras.Model, input_hw: tuple[int, int]) -> keras.Model:
    images = keras.Input((*input_hw, 3), name="images")
    return keras.Model(images, replay(model, images, with_weights=True)[model.layers[-1].name], name=model.name)


def features_layer(model: keras.Model) -> keras.Layer:
    """Return the layer from whose output the grid is predicted."""
    return producer(model.get_layer(OUTPUT_LAYER).input)


def producer(tensor: keras.KerasTensor) -> keras.Layer:
    return tensor._keras_history.operation


def inputs_of(layer: keras.Layer) -> Sequence[keras.KerasTensor]:
    return keras.tree.flatten(layer.input)


def replay(
    model: keras.Model,
    images: keras.KerasTensor,
    with_weights: bool = False,
    known: Mapping[str, keras.KerasTensor] | None = None,
    prefix: str = "",
) -> dict[str, keras.KerasTensor]:
    """Apply copies of the model's layers to `images`, and return their outputs by the layers' names.

    Layers whose outputs are `known` are not copied, and the copies' names start with `prefix`.
    """
    outputs = {model.layers[0].name: images, **(known or {})}
    for layer in model.layers:
        if layer.name in outputs:
            continue
        if isinstance(layer, keras.layers.Dense) and layer.name == OUTPUT_LAYER:  # It may be huge, and fits one size.
            break
        inputs = [outputs[producer(tensor).name] for tensor in inputs_of(layer)]
        if isinstance(layer, keras.layers.Cropping2D):  # How much overhangs depends on the size, so `trimmed` decides.
            outputs[layer.name] = inputs[0]
            continue
        copy = type(layer).from_config({**layer.get_config(), "name": prefix + layer.name})
        outputs[layer.name] = copy(trimmed(inputs, copy.name) if len(inputs) > 1 else inputs[0])
        if with_weights:
            copy.set_weights(layer.get_weights())
    return outputs
