"""Each tensor's int8 range, what rounding does to each layer, and taking back the systematic part of that."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple, Sequence

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from yolov1_edge.spec import ModelSpec
from yolov1_tf.export.folding import Node
from yolov1_tf.export.graph import apply, run_graph, variables, with_weights
from yolov1_tf.models.presets import preset_of
from yolov1_tf.training.losses.imitation import ImitationLoss

UNCLIPPED_PERCENT = 90  # Of the calibration images, in each tensor.
_MIN_RANGE = 0.7  # Of the full range. Where few images show an object, theirs are the peaks that matter.
_BATCH = 8


class Activations(NamedTuple):
    """One tensor over the calibration images, with the range for its int8 steps.

    `mean` and `mean_square` have the shape of one image's.
    """

    low: float
    high: float
    mean: np.ndarray
    mean_square: np.ndarray


def measure(nodes: Sequence[Node], pixels: Sequence[np.ndarray]) -> dict[str, Activations]:
    step = with_weights(variables(nodes))

    @tf.function(autograph=False)
    def summarise(images: tf.Tensor) -> dict[str, list[tf.Tensor]]:
        summaries = {}
        for name, x in run_graph(nodes, images, step).items():
            flat = tf.reshape(x, (_BATCH, -1))
            peaks = tf.stack([-tf.reduce_min(flat, 1), tf.reduce_max(flat, 1)])
            summaries[name] = [peaks, tf.stack([tf.reduce_mean(x, 0), tf.reduce_mean(x * x, 0)])]
        return summaries

    starts = range(0, len(pixels), _BATCH)
    peaks: dict[str, list[np.ndarray]] = defaultdict(list)
    means: dict[str, np.ndarray] = {}
    for start in tqdm(starts, "Calibrating", disable=None, leave=False):
        for name, (extremes, moments) in summarise(_batch(pixels, start, _BATCH)).items():
            peaks[name].append(extremes.numpy())
            means[name] = means.get(name, 0) + moments.numpy() / len(starts)
    # The output's range is already what the decoder needs, and a clipped score would be lost for good.
    output = next(node.name for node in reversed(nodes) if node.weights)
    return {name: Activations(*choose_range(np.hstack(peaks[name]), name != output), *means[name]) for name in means}


def choose_range(peaks: np.ndarray, clip: bool = True) -> tuple[float, float]:
    """Choose from (2, images) reaches below and above zero. Clipping a few images' peaks makes every step finer."""
    furthest = np.maximum(peaks.max(axis=1), 0)
    if clip:
        furthest = np.maximum(np.percentile(peaks, UNCLIPPED_PERCENT, axis=1), _MIN_RANGE * furthest)
    return -float(furthest[0]), max(float(furthest[1]), 1e-6)


def with_range(x: tf.Tensor, seen: Activations) -> tf.Tensor:
    """Round to int8's steps. The converter takes this as the tensor's range."""
    return tf.quantization.fake_quant_with_min_max_vars(x, seen.low, seen.high)


def rounded(node: Node) -> np.ndarray:
    """Return the kernel as the converter will store it: in 255 symmetric steps for each output channel."""
    kernel = node.weights[0]
    columns = kernel.reshape(-1, len(node.weights[1]))
    step = np.maximum(np.abs(columns).max(axis=0), 1e-20) / np.float32(127)
    return (np.rint(columns / step) * step).reshape(kernel.shape)


def correct_biases(nodes: Sequence[Node], activations: dict[str, Activations]) -> None:
    """Inputs after a ReLU are all positive, so a channel's rounding errors add up to a shift. Subtract it.

    (Nagel et al., 2019, with the inputs' means measured.)
    """
    for node in filter(_is_rounded, nodes):
        mean = activations[node.inputs[0]].mean
        errors = [rounded(node) - node.weights[0], np.zeros_like(node.weights[1])]
        shift = apply(replace(node, activation="linear"), errors, np.stack([mean, mean])).numpy()
        node.weights = [node.weights[0], node.weights[1] - shift.reshape(-1, shift.shape[-1]).mean(axis=0)]


def layer_errors(
    nodes: Sequence[Node],
    corrected: Sequence[Node],
    spec: ModelSpec,
    activations: dict[str, Activations],
    pixels: Sequence[np.ndarray],
) -> tuple[tuple[str, float], ...]:
    """Quantize one layer at a time, and return each one's share of the harm done to the output, largest first."""
    step, loss = with_weights(variables(nodes)), ImitationLoss(spec)
    exact = run_graph(nodes, _batch(pixels, 0, 2 if preset_of(spec.architecture).images_at_once else _BATCH), step)
    errors = {}
    for position, node in enumerate(tqdm(corrected, "Rounding each layer", disable=None, leave=False)):
        if not node.sets_range:
            continue
        inputs, seen = [exact[name] for name in node.inputs], activations[node.name]
        result = apply(node, [rounded(node), node.weights[1]], *inputs) if _is_rounded(node) else exact[node.name]
        tensors = {**exact, node.name: with_range(result, seen)}
        for later in nodes[position + 1 :]:
            tensors[later.name] = step(later, *(tensors[name] for name in later.inputs))
        grids = (each[nodes[-1].name] * spec.output_scale + spec.output_offset for each in (exact, tensors))
        errors[node.name] = max(0.0, float(loss(*grids)))
    total = sum(errors.values()) or 1.0
    return tuple((name, round(errors[name] / total, 4)) for name in sorted(errors, key=errors.__getitem__)[::-1])


def _is_rounded(node: Node) -> bool:
    return bool(node.weights) and node.kind != "LocallyConnected"  # That one's bias is a separate operation.


def _batch(pixels: Sequence[np.ndarray], start: int, size: int) -> tf.Tensor:
    """Wrap round at the end, so that every batch has one shape."""
    return tf.constant(np.stack([pixels[(start + row) % len(pixels)] for row in range(size)]) * np.float32(1 / 255))
