"""The recipes' optimizers."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from yolov1_tf.models.network import OUTPUT_LAYER, Network
from yolov1_tf.models.presets import preset_of

Tensor = Any


class _Treatment(NamedTuple):
    """How one weight is updated."""

    rate: float | np.ndarray = 1.0  # A factor on the learning rate.
    relative: bool = False  # Whether each channel's step is in proportion to the size of its weights.
    decayed: bool = False


class ScaledAdam(keras.optimizers.Adam):
    """Adam with decoupled weight decay, whose step suits each channel's own scale.

    A backbone with folded batch norm has channels whose weights differ in size by orders of magnitude, so
    they move in proportion to their size. The √w and √h outputs span only 0..1 and move slowly too.
    """

    FOLDED_KERNEL_RATE = 1.5
    FOLDED_BIAS_RATE = 0.2
    SIZE_OUTPUT_RATE = 0.2
    DECAY = 0.05

    def __init__(self, network: Network) -> None:
        super().__init__(beta_2=0.99)
        self._treatments = {
            weight.path: self._treatment(network, layer, weight)
            for layer in network.model.layers
            for weight in layer.trainable_weights
        }

    def _treatment(self, network: Network, layer: keras.Layer, weight: keras.Variable) -> _Treatment:
        is_kernel = weight.ndim > 1
        if layer.name == OUTPUT_LAYER:
            cell = network.spec.layout.join(xy=1.0, root_wh=self.SIZE_OUTPUT_RATE, confidence=1.0, classes=1.0)
            return _Treatment(np.resize(cell, weight.shape[-1]).astype(np.float32) * _fan_in_rate(layer.kernel.shape))
        if network.has_folded_norm(layer):
            return (
                _Treatment(self.FOLDED_KERNEL_RATE, relative=True) if is_kernel else _Treatment(self.FOLDED_BIAS_RATE)
            )
        return _Treatment(_fan_in_rate(weight.shape), decayed=True) if is_kernel else _Treatment()

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        treatment = self._treatment_of(variable)
        rate = learning_rate * treatment.rate
        if treatment.relative:
            rate = rate * _channel_sizes(variable)
        if treatment.decayed:
            self.assign_sub(variable, variable * (rate * self.DECAY))
        super().update_step(gradient, variable, rate)

    def _treatment_of(self, variable: Tensor) -> _Treatment:
        return self._treatments[self._trainable_variables[self._get_variable_index(variable)].path]


class Muon(ScaledAdam):
    """ScaledAdam, except that each convolution's momentum is made orthogonal before it is applied (Jordan et al.).

    A kernel then learns in all directions alike, and not mostly along the few in which its inputs vary most.
    """

    RELATIVE_RATE = 0.75  # At a learning rate of 0.002, a step changes a kernel by 0.15%.
    MOMENTUM = 0.92

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        treatment = self._treatment_of(variable)
        mixes_channels = len(variable.shape) == 4 and variable.shape[-1] > 1
        if not mixes_channels or not (treatment.relative or treatment.decayed):
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = self._momentums[self._get_variable_index(variable)]
        self.assign(momentum, self.MOMENTUM * momentum + (1 - self.MOMENTUM) * gradient)
        looking_ahead = self.MOMENTUM * momentum + (1 - self.MOMENTUM) * gradient
        sizes = _channel_sizes(variable)
        matrix = ops.reshape(looking_ahead * sizes, (-1, variable.shape[-1]))
        step = ops.reshape(orthogonalised(matrix), variable.shape) * math.sqrt(max(matrix.shape))
        self.assign_sub(variable, step * (sizes * learning_rate * self.RELATIVE_RATE))


def orthogonalised(matrix: Tensor) -> Tensor:
    """Bring every singular value near 1, with five Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return ops.transpose(orthogonalised(ops.transpose(matrix)))
    matrix = matrix / (ops.sqrt(ops.sum(ops.square(matrix))) + 1e-20)
    for _ in range(5):
        gram = ops.matmul(matrix, ops.transpose(matrix))
        matrix = 3.4445 * matrix + ops.matmul(2.0315 * ops.matmul(gram, gram) - 4.775 * gram, matrix)
    return matrix


def _input_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    """A depthwise kernel is (height, width, channels, 1), and any other has its output channels last."""
    return (0, 1) if shape[-1] == 1 else tuple(range(len(shape) - 1))


def _channel_sizes(kernel: Tensor) -> Tensor:
    return ops.sqrt(ops.mean(ops.square(kernel), axis=_input_axes(kernel.shape), keepdims=True))


def _fan_in_rate(shape: tuple[int, ...]) -> float:
    """Adam moves all weights at once, so a unit with very many inputs needs smaller steps."""
    return min(1.0, 1280 / math.prod(shape[axis] for axis in _input_axes(shape)))


class DarknetSGD(keras.optimizers.SGD):
    """Darknet's update: momentum 0.9 on half the loss's gradient plus 5e-4 of each kernel.

    Keras's own weight decay bypasses the momentum, which would make it ten times weaker.
    """

    DECAY = 5e-4

    def __init__(self, network: Network) -> None:
        super().__init__(momentum=0.9, global_clipnorm=preset_of(network.spec.architecture).gradient_clip)

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        is_kernel = self._trainable_variables[self._get_variable_index(variable)].name == "kernel"
        gradient = gradient / 2 + self.DECAY * variable if is_kernel else gradient / 2
        super().update_step(gradient, variable, learning_rate)


OPTIMIZERS = {"adam": ScaledAdam, "muon": Muon, "sgd": DarknetSGD}
