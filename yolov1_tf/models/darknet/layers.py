"""Darknet's layers, and how each becomes Keras layers."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple, Sequence

import keras
from keras import layers

from yolov1_tf.models.locally_connected import LocallyConnected

LEAK = 0.1
NORM_EPSILON = 1e-9  # Darknet has none under the root.


class Layer(NamedTuple):
    """`kind` is conv, local, dense, pool, dropout or rescale. `padding` is in pixels on every side."""

    kind: str
    units: int = 0
    size: int = 1
    stride: int = 1
    padding: int = 0
    batch_norm: bool = False
    activation: str = "leaky"
    rate: float = 0.0
    gain: float = 1.0  # The size of its outputs before training.


def named_layers(body: Sequence[Layer]) -> list[tuple[str, Layer]]:
    """Number each kind from 1, so that conv_1 to conv_20 are the same in the classifier and the detector."""
    counts: Counter[str] = Counter()
    named = []
    for layer in body:
        counts[layer.kind] += 1
        named.append((f"{layer.kind}_{counts[layer.kind]}", layer))
    return named


def apply_layers(x: keras.KerasTensor, body: Sequence[Layer]) -> keras.KerasTensor:
    for name, layer in named_layers(body):
        if layer.kind == "pool":
            x = layers.MaxPooling2D(layer.size, layer.stride, "same", name=name)(x)
        elif layer.kind == "dropout":
            x = layers.Dropout(layer.rate, name=name)(x)
        elif layer.kind == "rescale":  # 0..1 becomes -1..1.
            two, less_one = keras.initializers.Constant(2), keras.initializers.Constant(-1)
            x = layers.DepthwiseConv2D(
                1, depthwise_initializer=two, bias_initializer=less_one, trainable=False, name=name
            )(x)
        else:
            x = _weighted(x, layer, name)
    return x


def _weighted(x: keras.KerasTensor, layer: Layer, name: str) -> keras.KerasTensor:
    same = layer.kind == "conv" and layer.stride == 1 and 2 * layer.padding + 1 == layer.size
    same = same and min(x.shape[1:3]) >= layer.size  # On a map smaller than the kernel, oneDNN's "same" crawls.
    if layer.padding and not same:  # Darknet pads both sides; with a stride, Keras's "same" does not.
        x = layers.ZeroPadding2D(layer.padding, name=f"{name}_pad")(x)
    kernel_gain = 1.0 if layer.batch_norm else layer.gain
    he_uniform = keras.initializers.VarianceScaling(2 * kernel_gain**2, distribution="uniform")
    options = {"use_bias": not layer.batch_norm, "kernel_initializer": he_uniform, "name": name}
    if layer.kind == "conv":
        x = layers.Conv2D(layer.units, layer.size, layer.stride, "same" if same else "valid", **options)(x)
    elif layer.kind == "dense":
        x = layers.Dense(layer.units, **options)(flattened(x))
    else:
        x = LocallyConnected(layer.units, layer.size, layer.stride, name=name)(x)
    if layer.batch_norm:
        gain = keras.initializers.Constant(layer.gain)
        x = layers.BatchNormalization(momentum=0.9, epsilon=NORM_EPSILON, gamma_initializer=gain, name=f"{name}_norm")(
            x
        )
    if layer.activation == "leaky":
        return layers.LeakyReLU(LEAK, name=f"{name}_leaky")(x)
    return layers.ReLU(name=f"{name}_relu")(x) if layer.activation == "relu" else x


def flattened(x: keras.KerasTensor) -> keras.KerasTensor:
    return layers.Flatten(name="flatten")(x) if len(x.shape) > 2 else x
