"""Starting a network from sensible values or from another network's weights."""

from __future__ import annotations

import keras
import numpy as np

from yolov1_edge.spec import ModelSpec
from yolov1_tf.models.network import OUTPUT_LAYER, Network


def initialise_output(network: Network, seed: int) -> None:
    """Begin with every cell predicting a centred, middling box with low confidence."""
    spec, layer = network.spec, network.model.get_layer(OUTPUT_LAYER)
    confidence = -4.0 if spec.coding == "logit" else 0.0
    cell = spec.layout.join(xy=0.5, root_wh=0.45, confidence=confidence, classes=0.0)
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


def copy_into_wider(source: keras.Model, target: keras.Model) -> list[str]:
    """Fill the first channels of each layer that is wider than its namesake, and return those layers' names.

    The other channels keep their random weights, and count for nothing until training makes use of them.
    """
    donors, widened = {layer.name: layer for layer in source.layers}, []
    for layer in target.layers:
        if layer.name == OUTPUT_LAYER or layer.name not in donors:
            continue
        old_weights, weights = donors[layer.name].get_weights(), [weight.copy() for weight in layer.get_weights()]
        if not weights or len(weights) != len(old_weights) or weights[0].size <= old_weights[0].size:
            continue
        if isinstance(layer, keras.layers.Conv2D):
            weights[0][:, :, old_weights[0].shape[2] :] = 0
        for new, old in zip(weights, old_weights):
            new[tuple(map(slice, old.shape))] = old
        layer.set_weights(weights)
        widened.append(layer.name)
    return widened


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
    # A convolution judges sizes in pixels, but predicts them as shares of the input, which may have changed.
    shrinking_hw = np.divide(source.spec.input_hw, target.spec.input_hw) if target.is_convolutional else np.ones(2)
    factors = source.spec.layout.join(xy=1.0, root_wh=np.sqrt(shrinking_hw[::-1]), confidence=1.0, classes=1.0)
    for new, old in zip(weights, donor.get_weights()):
        old = old.reshape(-1, cells, source.spec.channels) * factors
        new.reshape(-1, cells, target.spec.channels)[..., into] = old[..., out_of]
    layer.set_weights(weights)


def _meanings(spec: ModelSpec) -> list[tuple[object, ...]]:
    """Return a key for each of a cell's channels. Equal keys in two networks mean that one can stand for the other."""
    positions = spec.layout.positions()
    meanings: dict[int, tuple[object, ...]] = {}
    for box in range(spec.boxes_per_cell):
        channels = [*positions.xy[box], *positions.root_wh[box], positions.confidence[box]]
        meanings.update(zip(channels, ((box, part) for part in ("x", "y", "w", "h", f"{spec.coding} confidence"))))
    for box, channels in enumerate(positions.classes):
        meanings.update(
            zip(channels, ((box, spec.coding, name) for name in (*spec.class_names, *range(spec.hidden_classes))))
        )
    return [meanings[channel] for channel in range(spec.channels)]
