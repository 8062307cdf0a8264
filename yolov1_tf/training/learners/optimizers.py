"""The two recipes' optimizers."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np
from keras import ops

from yolov1_tf.models.backbones.mobilenet_v2 import PREFIX
from yolov1_tf.models.catalogue import is_edge
from yolov1_tf.models.network import OUTPUT_LAYER, Network


class ScaledAdam(keras.optimizers.Adam):
    """Adam with decoupled weight decay, whose step suits each channel's own scale.

    A backbone with folded batch norm has channels whose weights differ in size by orders of magnitude, so
    they move in proportion to their size. The √w and √h outputs span only 0..1 and move slowly too.
    """

    BACKBONE_RATE = 1.5
    DECAY = 0.05

    def __init__(self, network: Network) -> None:
        super().__init__(beta_2=0.99)
        self._rates: dict[str, Any] = {}
        self._relative, self._decayed = set(), set()
        roots = np.ones(network.spec.channels, np.float32)
        roots[: 5 * network.spec.boxes_per_cell].reshape(-1, 5)[:, 2:4] = 0.2
        for layer in network.model.layers:
            for weight in layer.trainable_weights:
                if layer.name.startswith(PREFIX):
                    self._rates[weight.path] = self.BACKBONE_RATE if weight.ndim > 1 else 0.2
                    if weight.ndim > 1:
                        self._relative.add(weight.path)
                elif layer.name == OUTPUT_LAYER:
                    self._rates[weight.path] = np.resize(roots, weight.shape[-1]) * _fan_in_rate(layer.kernel.shape)
                elif weight.ndim > 1:
                    self._rates[weight.path] = _fan_in_rate(weight.shape)
                    self._decayed.add(weight.path)

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        path = self._trainable_variables[self._get_variable_index(variable)].path
        rate = learning_rate * self._rates.get(path, 1.0)
        if path in self._relative:
            inputs = (0, 1) if variable.shape[-1] == 1 else (0, 1, 2)
            rate = rate * ops.sqrt(ops.mean(ops.square(variable), axis=inputs, keepdims=True))
        if path in self._decayed:
            self.assign_sub(variable, variable * (rate * self.DECAY))
        super().update_step(gradient, variable, rate)


def _fan_in_rate(shape: tuple[int, ...]) -> float:
    """Adam moves all weights at once, so a unit with very many inputs needs smaller steps."""
    inputs = np.prod(shape[:2] if shape[-1] == 1 else shape[:-1])
    return min(1.0, 1280 / float(inputs))


class DarknetSGD(keras.optimizers.SGD):
    """Darknet's update: momentum 0.9 on half the loss's gradient plus 5e-4 of each kernel.

    Keras's own weight decay bypasses the momentum, which would make it ten times weaker.
    """

    DECAY = 5e-4

    # A convolutional head adds up every cell's gradient in the same few weights, and diverges unclipped.
    EDGE_CLIP = 3.0

    def __init__(self, network: Network | None = None) -> None:
        clipped = network and is_edge(network.spec.architecture)
        super().__init__(momentum=0.9, global_clipnorm=self.EDGE_CLIP if clipped else None)

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        is_kernel = self._trainable_variables[self._get_variable_index(variable)].name == "kernel"
        gradient = gradient / 2 + self.DECAY * variable if is_kernel else gradient / 2
        super().update_step(gradient, variable, learning_rate)
