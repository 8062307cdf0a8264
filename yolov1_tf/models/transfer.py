"""Starting a network from sensible values or from another network's weights."""

from __future__ import annotations

import keras
import numpy as np

from yolov1_edge.spec import ModelSpec
from yolov1_tf.models.network import OUTPUT_LAYER, Network


def initialise_output(network: Network, seed: int) -> None:
    """Begin with every cell predicting a centred, middling box with low confidence."""
    spec, layer = network.spec, network.model.get_layer(OUTPUT_LAYER)
    box = [0.5, 0.5, 0.45, 0.45, -4.0 if spec.coding == "logit" else 0.0]
    cell = np.zeros(spec.channels, np.float32)
    cell[: 5 * spec.boxes_per_cell] = box * spec.boxes_per_cell
    kernel = np.random.default_rng(seed).standard_normal(layer.kernel.shape, np.float32)
    layer.set_weights([kernel * (0.03 / np.sqrt(kernel.shape[-2])), np.resize(cell, layer.bias.shape)])


def copy_layers(source: keras.Model, target: keras.Model) -> list[str]:
    """Copy the weights of every layer, except the output, whose name and shapes agree. Returns their names."""
    donors = {layer.name: layer for layer in source.layers if layer.weights and layer.name != OUTPUT_LAYER}
    copied = []
    for layer in target.layers:
        donor = donors.get(layer.name)
        if donor and [weight.shape for weight in donor.weights] == [weight.shape for weight in layer.weights]:
            layer.set_weights(donor.get_weights())
            copied.append(layer.name)
    return copied


def copy_output(source: Network, target: Network) -> None:
    """Copy the output channels that mean the same in both networks. Classes match by name."""
    donor, layer = (network.model.get_layer(OUTPUT_LAYER) for network in (source, target))
    cells = layer.bias.shape[0] // target.spec.channels  # 1 for a convolution, the whole grid for a dense layer.
    if donor.kernel.shape[:-1] != layer.kernel.shape[:-1] or donor.bias.shape[0] != cells * source.spec.channels:
        return
    known = {meaning: channel for channel, meaning in enumerate(_meanings(source.spec))}
    pairs = [(channel, known[meaning]) for channel, meaning in enumerate(_meanings(target.spec)) if meaning in known]
    into, out_of = map(list, zip(*pairs))
    weights = [weight.copy() for weight in layer.get_weights()]
    for new, old in zip(weights, donor.get_weights()):
        old = old.reshape(-1, cells, source.spec.channels)
        new.reshape(-1, cells, target.spec.channels)[..., into] = old[..., out_of]
    layer.set_weights(weights)


def _meanings(spec: ModelSpec) -> list[tuple[object, ...]]:
    fields = ("x", "y", "w", "h", f"{spec.coding} confidence")
    boxes = [(box, field) for box in range(spec.boxes_per_cell) for field in fields]
    return [*boxes, *((box, spec.coding, name) for box in range(spec.class_sets) for name in spec.class_names)]
