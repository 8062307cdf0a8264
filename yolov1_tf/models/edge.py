"""The edge model: a mobile backbone and a convolutional YOLOv1 head on one grid of stride 16."""

from __future__ import annotations

import keras
from keras import layers

from yolov1_edge.spec import ModelSpec
from yolov1_tf.models.backbones.mobilenet_v2 import mobilenet_v2
from yolov1_tf.models.network import OUTPUT_LAYER

STRIDE = 16
_WIDTH = 128
_DEEP_HEADS = ("edge-m",)


def edge_model(spec: ModelSpec) -> keras.Model:
    images = keras.Input((*spec.input_hw, 3), name="images")
    fine, coarse = mobilenet_v2(images)
    deep = spec.architecture in _DEEP_HEADS
    # The paper's dense layers let each cell see the whole image. Wide kernels on the coarse map do that cheaply.
    x = _pointwise(coarse, "reduce")
    for index in range(2):
        x = layers.Add(name=f"context_{index}_add")([x, _separable(x, f"context_{index}")])
    if deep:
        x = _bottleneck(_bottleneck(_surroundings(x), "coarse_0", 4), "coarse_1", 4)
    # Nearest-neighbour upsampling converts to TILE, which XNNPACK does not take.
    x = layers.UpSampling2D(interpolation="bilinear", name="upsample")(x)
    overhang = [(0, x.shape[axis] - fine.shape[axis]) for axis in (1, 2)]
    if x.shape[1:3] != fine.shape[1:3]:
        x = layers.Cropping2D(overhang, name="trim")(x)
    x = layers.Add(name="merge")([x, _pointwise(fine, "lateral")])
    if deep:
        x = _bottleneck(_bottleneck(x, "fine_0", 2), "fine_1", 2)
    for index in range(2):
        x = _separable(x, f"head_{index}")
    return keras.Model(images, layers.Conv2D(spec.channels, 1, name=OUTPUT_LAYER)(x), name="edge")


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
