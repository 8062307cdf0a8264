"""The edge model: a mobile backbone and a convolutional YOLOv1 head on one grid of stride 16."""

from __future__ import annotations

import keras
from keras import layers

from yolov1_edge.spec import ModelSpec
from yolov1_tf.models.mobilenet_v2 import mobilenet_v2
from yolov1_tf.models.network import OUTPUT_LAYER

STRIDE = 16
_WIDTH = 128


def edge_model(spec: ModelSpec) -> keras.Model:
    images = keras.Input((*spec.input_hw, 3), name="images")
    fine, coarse = mobilenet_v2(images)
    # The paper's dense layers let each cell see the whole image. Wide kernels on the coarse map do that cheaply.
    x = _pointwise(coarse, "reduce")
    for index in range(2):
        x = layers.Add(name=f"context_{index}_add")([x, _separable(x, f"context_{index}")])
    # Nearest-neighbour upsampling converts to TILE, which XNNPACK does not take.
    x = layers.UpSampling2D(interpolation="bilinear", name="upsample")(x)
    overhang = [(0, x.shape[axis] - fine.shape[axis]) for axis in (1, 2)]
    if x.shape[1:3] != fine.shape[1:3]:
        x = layers.Cropping2D(overhang, name="trim")(x)
    x = layers.Add(name="merge")([x, _pointwise(fine, "lateral")])
    for index in range(2):
        x = _separable(x, f"head_{index}")
    return keras.Model(images, layers.Conv2D(spec.channels, 1, name=OUTPUT_LAYER)(x), name="edge")


def _separable(x: keras.KerasTensor, name: str) -> keras.KerasTensor:
    x = layers.DepthwiseConv2D(5, padding="same", use_bias=False, name=f"{name}_depthwise")(x)
    return _pointwise(_normalised(x, f"{name}_depthwise"), f"{name}_pointwise")


def _pointwise(x: keras.KerasTensor, name: str) -> keras.KerasTensor:
    return _normalised(layers.Conv2D(_WIDTH, 1, use_bias=False, name=name)(x), name)


def _normalised(x: keras.KerasTensor, name: str) -> keras.KerasTensor:
    x = layers.BatchNormalization(momentum=0.9, name=f"{name}_norm")(x)
    return layers.ReLU(6.0, name=f"{name}_relu")(x)  # A bounded range survives int8.
