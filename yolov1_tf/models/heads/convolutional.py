"""The edge models' head, which merges a coarse and a fine feature map into one grid at the fine one's stride."""

from __future__ import annotations

from typing import Sequence

import keras
from keras import layers

_WIDTH = 128


def build(features: Sequence[keras.KerasTensor], expansion: int) -> keras.KerasTensor:
    """`expansion` is how much wider the residual blocks are inside. With 0, the head has none."""
    fine, coarse = features[-2:]
    # The paper's dense layers let each cell see the whole image. Wide kernels on the coarse map do that cheaply.
    x = _pointwise(coarse, "reduce")
    for index in range(2):
        x = layers.Add(name=f"context_{index}_add")([x, _separable(x, f"context_{index}")])
    if expansion:
        x = _surroundings(x)
        for index in range(2):
            x = _bottleneck(x, f"coarse_{index}", 2 * expansion)
    # Nearest-neighbour upsampling converts to TILE, which XNNPACK does not take.
    x = layers.UpSampling2D(interpolation="bilinear", name="upsample")(x)
    x = layers.Add(name="merge")(trimmed([x, _pointwise(fine, "lateral")], "merge"))
    if expansion:
        for index in range(2):
            x = _bottleneck(x, f"fine_{index}", expansion)
    for index in range(2):
        x = _separable(x, f"head_{index}")
    return x


def trimmed(maps: Sequence[keras.KerasTensor], name: str) -> list[keras.KerasTensor]:
    """Crop maps to the smallest of them. Halving an odd size and doubling it again leaves one row too many."""
    rows, columns = min(x.shape[1] for x in maps), min(x.shape[2] for x in maps)
    result = []
    for index, x in enumerate(maps):
        if x.shape[1:3] != (rows, columns):
            x = layers.Cropping2D([(0, x.shape[1] - rows), (0, x.shape[2] - columns)], name=f"{name}_trim_{index}")(x)
        result.append(x)
    return result


def _surroundings(x: keras.KerasTensor) -> keras.KerasTensor:
    """Tell each cell what lies within six cells of it, which on the coarse map is most of the image."""
    pooled = _pointwise(x, "surroundings_expand", 2 * _WIDTH)
    for index in range(3):
        pooled = layers.MaxPooling2D(5, 1, "same", name=f"surroundings_pool_{index}")(pooled)
    return _added(x, pooled, "surroundings")


def _bottleneck(x: keras.KerasTensor, name: str, expansion: int) -> keras.KerasTensor:
    return _added(x, _depthwise(_pointwise(x, f"{name}_expand", expansion * _WIDTH), name), name)


def _added(x: keras.KerasTensor, branch: keras.KerasTensor, name: str) -> keras.KerasTensor:
    """The branch starts faint, so a model that is started from one without it keeps that one's accuracy."""
    branch = layers.Conv2D(_WIDTH, 1, use_bias=False, name=f"{name}_project")(branch)
    faint = keras.initializers.Constant(0.1)
    branch = layers.BatchNormalization(momentum=0.9, gamma_initializer=faint, name=f"{name}_project_norm")(branch)
    return layers.Add(name=f"{name}_add")([x, branch])


def _separable(x: keras.KerasTensor, name: str) -> keras.KerasTensor:
    return _pointwise(_depthwise(x, name), f"{name}_pointwise")


def _depthwise(x: keras.KerasTensor, name: str) -> keras.KerasTensor:
    x = layers.DepthwiseConv2D(5, padding="same", use_bias=False, name=f"{name}_depthwise")(x)
    return _normalised(x, f"{name}_depthwise")


def _pointwise(x: keras.KerasTensor, name: str, width: int = _WIDTH) -> keras.KerasTensor:
    return _normalised(layers.Conv2D(width, 1, use_bias=False, name=name)(x), name)


def _normalised(x: keras.KerasTensor, name: str) -> keras.KerasTensor:
    x = layers.BatchNormalization(momentum=0.9, name=f"{name}_norm")(x)
    return layers.ReLU(6.0, name=f"{name}_relu")(x)  # A bounded range survives int8.
