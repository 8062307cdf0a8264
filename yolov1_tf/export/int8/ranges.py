"""Running the float graph on the calibration images, to choose the range that each tensor's 256 steps span."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple, Sequence

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from yolov1_tf.export.graph.node import Node
from yolov1_tf.export.graph.running import FloatStep, as_images, run_graph

UNCLIPPED_PERCENT = 90  # Of the calibration images, in each tensor.
_MIN_RANGE = 0.7  # Of the full range. Where few images show an object, theirs are the peaks that matter.
_BATCH = 8


class Range(NamedTuple):
    low: float
    high: float

    def round(self, x: tf.Tensor) -> tf.Tensor:
        """Round to the range's 256 steps. TensorFlow's converter takes this as the tensor's range."""
        return tf.quantization.fake_quant_with_min_max_vars(x, self.low, self.high)


class Measurement(NamedTuple):
    """What the calibration images showed. Both dictionaries go by node name."""

    ranges: dict[str, Range]  # For the nodes that set a range.
    means: dict[str, np.ndarray]  # The mean image's tensor, for the inputs of adjustable nodes.
    outputs: np.ndarray  # (images, rows, columns, channels)


def measure(nodes: Sequence[Node], pixels: Sequence[np.ndarray]) -> Measurement:
    step = FloatStep(nodes)
    ranged = [node.name for node in nodes if node.sets_range]
    averaged = {node.inputs[0] for node in nodes if node.adjustable}

    @tf.function(autograph=False)
    def summarise(images: tf.Tensor) -> tuple[dict[str, tf.Tensor], dict[str, tf.Tensor], tf.Tensor]:
        tensors = run_graph(nodes, images, step)
        means = {name: tf.reduce_mean(tensors[name], axis=0) for name in averaged}
        return {name: _peaks(tensors[name]) for name in ranged}, means, tensors[nodes[-1].name]

    peaks: dict[str, list[np.ndarray]] = defaultdict(list)
    totals: dict[str, np.ndarray] = {}
    outputs = []
    for start in tqdm(range(0, len(pixels), _BATCH), "Calibrating", disable=None, leave=False):
        # The last batch wraps round to the first images, so that every batch has one shape.
        batch = [pixels[number % len(pixels)] for number in range(start, start + _BATCH)]
        batch_peaks, batch_means, output = summarise(as_images(batch))
        outputs.append(output.numpy())
        for name in ranged:
            peaks[name].append(batch_peaks[name].numpy())
        for name in averaged:
            totals[name] = totals.get(name, 0) + batch_means[name].numpy()
    return Measurement(
        {name: choose_range(np.hstack(peaks[name])) for name in ranged},
        {name: totals[name] / len(outputs) for name in averaged},
        np.concatenate(outputs),
    )


def choose_range(peaks: np.ndarray) -> Range:
    """Choose from each image's reach below and above zero, (2, images). Clipping rare peaks makes every step finer."""
    furthest = np.maximum(peaks.max(axis=1), 0)
    below, above = np.maximum(np.percentile(peaks, UNCLIPPED_PERCENT, axis=1), _MIN_RANGE * furthest)
    return Range(-float(below), max(float(above), 1e-6))


def _peaks(x: tf.Tensor) -> tf.Tensor:
    flat = tf.reshape(x, (_BATCH, -1))
    return tf.stack([-tf.reduce_min(flat, axis=1), tf.reduce_max(flat, axis=1)])
