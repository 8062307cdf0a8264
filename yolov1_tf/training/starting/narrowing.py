"""Fitting a wide network's weights into a narrower one with the same layers.

A narrow block keeps the channels that the 1×1 convolution after it needs most. What a dropped channel added is
predicted from the kept ones by least squares, so most of it survives (Hassibi and Stork's optimal brain surgeon).
"""

from __future__ import annotations

from typing import Sequence

import keras
import numpy as np

from yolov1_tf.models.reshaping import producer

_RIDGE = 1e-3  # Keeps dead and duplicate channels from making the covariance singular.
_BATCH = 8


def copy_narrowed(source: keras.Model, target: keras.Model, images: np.ndarray) -> list[str]:
    """Fill the layers of `target` that are narrower than their namesakes, and return their names.

    `images` are (count, height, width, 3) uint8, at the source's input size.
    """
    readers = narrowed_readers(source, target)
    weights = {layer.name: layer.get_weights() for layer in source.layers}
    changed = set()
    for reader, (mean, covariance) in zip(readers, _input_statistics(source, readers, images)):
        kernel, *bias = weights[reader.name]
        kept, new_kernel = strongest_channels(kernel[0, 0], covariance, target.get_layer(reader.name).input.shape[-1])
        # Without a bias the layer is followed by batch norm, which learns its new mean within a few steps.
        lost_mean = mean @ kernel[0, 0] - mean[kept] @ new_kernel
        weights[reader.name] = [new_kernel[None, None], *(each + lost_mean for each in bias)]
        changed.add(reader.name)
        for layer in _back_to_the_convolution(reader):
            is_depthwise = isinstance(layer, keras.layers.DepthwiseConv2D)
            weights[layer.name] = [
                weight.take(kept, axis=2 if is_depthwise and weight.ndim > 1 else -1) for weight in weights[layer.name]
            ]
            changed.add(layer.name)
    filled = [name for name in changed if weights[name]]
    for name in filled:
        target.get_layer(name).set_weights(weights[name])
    return filled


def narrowed_readers(source: keras.Model, target: keras.Model) -> list[keras.Layer]:
    """Return the source's 1×1 convolutions whose namesakes in `target` read fewer channels."""
    widths = {layer.name: layer.input.shape[-1] for layer in target.layers if _is_pointwise(layer)}
    return [
        layer
        for layer in source.layers
        if _is_pointwise(layer) and layer.name in widths and widths[layer.name] < layer.input.shape[-1]
    ]


def strongest_channels(kernel: np.ndarray, covariance: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return which `count` inputs of an (inputs, outputs) kernel to keep, and the best kernel for those alone."""
    kernel = kernel.astype(np.float64)
    inverse = np.linalg.inv(covariance + _RIDGE * covariance.diagonal().mean() * np.eye(len(covariance)))
    kept = np.ones(len(kernel), bool)
    for _ in range(len(kernel) - count):
        harm = np.square(kernel).sum(axis=1) / np.where(kept, inverse.diagonal(), 1)
        weakest = np.where(kept, harm, np.inf).argmin()
        stand_ins = inverse[:, weakest] / inverse[weakest, weakest]
        kernel -= np.outer(stand_ins, kernel[weakest])
        inverse -= np.outer(stand_ins, inverse[weakest])
        kept[weakest] = False
    return np.flatnonzero(kept), kernel[kept]


def _input_statistics(
    model: keras.Model, layers: Sequence[keras.Layer], images: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the mean and the covariance of each layer's input channels."""
    probe = keras.Model(model.inputs[0], {layer.name: layer.input for layer in layers})
    means: dict[str, np.ndarray | float] = dict.fromkeys(probe.output, 0.0)
    products = dict(means)
    batches = np.array_split(images, max(1, len(images) // _BATCH))
    for batch in batches:
        for name, values in probe.predict_on_batch(batch / np.float32(255)).items():
            rows = values.reshape(-1, values.shape[-1])
            means[name] += rows.mean(axis=0, dtype=np.float64) / len(batches)
            products[name] += (rows.T @ rows).astype(np.float64) / (len(rows) * len(batches))
    return [(np.asarray(means[name]), products[name] - np.outer(means[name], means[name])) for name in probe.output]


def _back_to_the_convolution(reader: keras.Layer) -> list[keras.Layer]:
    """Return the layers before `reader` that treat each channel alone, and the convolution that made the channels."""
    chain = [producer(reader.input)]
    while not isinstance(chain[-1], keras.layers.Conv2D):
        chain.append(producer(chain[-1].input))
    return chain


def _is_pointwise(layer: keras.Layer) -> bool:
    return isinstance(layer, keras.layers.Conv2D) and layer.kernel_size == (1, 1)
