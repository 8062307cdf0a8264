"""Darknet's locally connected layer, which Keras 3 dropped."""

from __future__ import annotations

from typing import Any, Sequence

import keras
from keras import ops

Tensor = Any


@keras.saving.register_keras_serializable("yolov1")
class LocallyConnected(keras.layers.Layer):
    """An unpadded convolution with its own kernel and bias at every position."""

    def __init__(self, filters: int, size: int, stride: int = 1, **options: Any) -> None:
        super().__init__(**options)
        self.filters, self.size, self.stride = filters, size, stride

    def compute_output_shape(self, shape: Sequence[Any]) -> tuple[Any, ...]:
        return (shape[0], *((side - self.size) // self.stride + 1 for side in shape[1:3]), self.filters)

    def build(self, shape: Sequence[Any]) -> None:
        _, rows, columns, _ = self.compute_output_shape(shape)
        inputs = self.size**2 * shape[-1]
        initializer = keras.initializers.RandomUniform(-((6 / inputs) ** 0.5), (6 / inputs) ** 0.5)
        self.kernel = self.add_weight(
            name="kernel", shape=(rows * columns, inputs, self.filters), initializer=initializer
        )
        self.bias = self.add_weight(name="bias", shape=(rows, columns, self.filters), initializer="zeros")

    def call(self, images: Tensor) -> Tensor:
        return connect_locally(images, ops.unstack(self.kernel), self.bias, self.size, self.stride)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "filters": self.filters, "size": self.size, "stride": self.stride}


def connect_locally(images: Tensor, kernels: Sequence[Tensor], bias: Tensor, size: int, stride: int) -> Tensor:
    """Apply one small dense layer a position. Slices and matrix products are built into every TFLite runtime."""
    rows, columns, filters = bias.shape
    outputs = []
    for position, kernel in enumerate(kernels):
        top, left = (stride * index for index in divmod(position, columns))
        patch = images[:, top : top + size, left : left + size]
        outputs.append(ops.matmul(ops.reshape(patch, (-1, kernel.shape[0])), kernel))
    return ops.reshape(ops.concatenate(outputs, axis=1), (-1, rows, columns, filters)) + bias
