"""What rounding to int8 does to each layer, and taking back the part of it that is systematic."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple, Sequence

import numpy as np
import tensorflow as tf

from yolov1_edge.spec import ModelSpec
from yolov1_tf.export.folding import Node
from yolov1_tf.export.graph import apply, run_graph, variables, with_weights
from yolov1_tf.models.catalogue import is_edge
from yolov1_tf.training.imitation import ImitationLoss

_BATCH = 8


class Activations(NamedTuple):
    """One tensor over the calibration images. `mean` and `mean_square` have the shape of one image's."""

    low: float
    high: float
    mean: np.ndarray
    mean_square: np.ndarray


def measure(nodes: Sequence[Node], pixels: Sequence[np.ndarray]) -> dict[str, Activations]:
    step = with_weights(variables(nodes))

    @tf.function(autograph=False)
    def summarise(images: tf.Tensor) -> dict[str, list[tf.Tensor]]:
        return {
            name: [tf.reduce_min(x), tf.reduce_max(x), tf.reduce_mean(x, 0), tf.reduce_mean(x * x, 0)]
            for name, x in run_graph(nodes, images, step).items()
        }

    starts = range(0, len(pixels), _BATCH)
    totals: dict[str, Activations] = {}
    for start in starts:
        for name, parts in summarise(_batch(pixels, start, _BATCH)).items():
            low, high, mean, square = (part.numpy() for part in parts)
            before = totals.setdefault(name, Activations(0.0, 0.0, 0 * mean, 0 * mean))
            means = before.mean + mean / len(starts), before.mean_square + square / len(starts)
            totals[name] = Activations(min(before.low, float(low)), max(before.high, float(high)), *means)
    return totals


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
    exact = run_graph(nodes, _batch(pixels, 0, _BATCH if is_edge(spec.architecture) else 2), step)
    errors = {}
    for position, node in enumerate(corrected):
        if not node.sets_range:
            continue
        inputs, seen = [exact[name] for name in node.inputs], activations[node.name]
        result = apply(node, [rounded(node), node.weights[1]], *inputs) if _is_rounded(node) else exact[node.name]
        tensors = {**exact, node.name: tf.quantization.fake_quant_with_min_max_vars(result, seen.low, seen.high)}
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
