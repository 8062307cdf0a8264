"""Operations that change a tensor's shape."""

from __future__ import annotations

from typing import ClassVar, Sequence

import numpy as np
import tensorflow as tf

from yolov1_tf.export.graph.node import Node
from yolov1_tf.export.graph.onnx_graph import OnnxGraph


class Pad(Node):
    layer_types = ("ZeroPadding2D",)
    tflite_versions: ClassVar = {"PAD": 4}

    def compute(self, weights: Sequence[tf.Tensor], *inputs: tf.Tensor) -> tf.Tensor:
        return tf.pad(inputs[0], [(0, 0), *self.config["padding"], (0, 0)])

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        (top, bottom), (left, right) = self.config["padding"]
        return graph.add("Pad", *inputs, (0, 0, top, left, 0, 0, bottom, right))


class Crop(Node):
    layer_types = ("Cropping2D",)
    tflite_versions: ClassVar = {"SLICE": 5}

    def compute(self, weights: Sequence[tf.Tensor], *inputs: tf.Tensor) -> tf.Tensor:
        (top, _), (left, _) = self.config["cropping"]
        return tf.slice(inputs[0], (0, top, left, 0), (inputs[0].shape[0], *self.output_shape))

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        (top, _), (left, _) = self.config["cropping"]
        height, width, _ = self.output_shape
        return graph.add("Slice", *inputs, (top, left), (top + height, left + width), (2, 3))


class Upsample(Node):
    layer_types = ("UpSampling2D",)
    tflite_versions: ClassVar = {"RESIZE_BILINEAR": 4}
    supported: ClassVar = {"interpolation": ("bilinear",)}

    def compute(self, weights: Sequence[tf.Tensor], *inputs: tf.Tensor) -> tf.Tensor:
        return tf.image.resize(inputs[0], self.output_shape[:2], "bilinear")

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        scales = np.array([1, 1, *self.config["size"]], np.float32)
        return graph.add("Resize", *inputs, "", scales, mode="linear", coordinate_transformation_mode="half_pixel")


class Reshape(Node):
    layer_types = ("Flatten", "Reshape")
    tflite_versions: ClassVar = {"RESHAPE": 1}

    def compute(self, weights: Sequence[tf.Tensor], *inputs: tf.Tensor) -> tf.Tensor:
        return tf.reshape(inputs[0], (inputs[0].shape[0], *self.output_shape))

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        """Values are counted off in Keras's order, so a picture's channels go last for the moment."""
        x = graph.channels_last(*inputs) if len(self.input_shape) == 3 else inputs[0]
        x = graph.add("Reshape", x, (1, *self.output_shape))
        return graph.channels_first(x) if len(self.output_shape) == 3 else x
