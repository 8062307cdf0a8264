"""A folded graph as a Keras 2 model, pruned or trained for int8 by tensorflow-model-optimization.

It learns to give the original's output on augmented images, so it needs no labels and serves either recipe.
"""

from __future__ import annotations

import pickle
import signal
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Sequence

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from yolov1_tf.datasets.record import Dataset, Record
from yolov1_tf.datasets.splitting import decode_all
from yolov1_tf.export.folding import Node
from yolov1_tf.export.graph import apply, run_graph, variables, with_weights
from yolov1_tf.export.tuning import Job
from yolov1_tf.models.framework import keep_freed_memory, silenced
from yolov1_tf.models.presets import preset_of
from yolov1_tf.training.inputs.batches import Batches
from yolov1_tf.training.losses.imitation import ImitationLoss
from yolov1_tf.training.recipes import RECIPES, cosine_schedule

with silenced(2):
    import tensorflow_model_optimization as tfmot
    import tf_keras

BATCH_SIZE = 8
# Shares of a weight's typical size. The paper's networks have ten times the inputs to a unit, and take a tenth.
QAT_RATE, PRUNING_RATE = 2e-5, 7e-4
_WARM_UP_STEPS = 30  # Adam's first steps are all of full size.
MIN_PRUNED_WEIGHTS = 8192  # Smaller layers hold little of the file and much of the accuracy.
_QUANTIZERS, _SPARSITY = tfmot.quantization.keras.quantizers, tfmot.sparsity.keras


class NodeLayer(tf_keras.layers.Layer, tfmot.sparsity.keras.PrunableLayer):
    """Runs one node. Its kernel is a matrix with a column for each output channel, scaled to weights of size 1.

    Folding leaves channels whose sizes differ by orders of magnitude. In this form one learning rate suits them
    all, pruning does not wipe out the small ones, and depthwise kernels get a range for each channel, as in TFLite.
    `input_sizes` weighs each row by the signal that it carries, which is a better guide to what can be pruned.
    """

    def __init__(self, node: Node, input_sizes: np.ndarray | float = 1.0) -> None:
        super().__init__(name=node.name)
        self.node = node
        if node.weights:
            kernel = node.weights[0].reshape(-1, len(node.weights[1]))
            rows = np.resize(input_sizes, (len(kernel), 1))
            gain = np.maximum(np.sqrt(np.mean((kernel * rows) ** 2, axis=0)), 1e-12) / rows
            self.kernel = tf.Variable(kernel / gain, dtype=tf.float32, name="kernel")
            self.bias = tf.Variable(node.weights[1], name="bias")
            self.gain = tf.Variable(gain * (kernel != 0), False, dtype=tf.float32)  # What was pruned stays zero.

    def call(self, inputs: Any) -> tf.Tensor:
        return apply(self.node, self.node_weights(), *tf.nest.flatten(inputs))

    def node_weights(self) -> list[tf.Tensor]:
        if not self.node.weights:
            return []
        return [tf.reshape(self.kernel * self.gain, self.node.weights[0].shape), self.bias]

    def get_prunable_weights(self) -> list[tf.Variable]:
        return [self.kernel]


class Int8(tfmot.quantization.keras.QuantizeConfig):
    """Rounds a layer's kernel and output as TFLite will."""

    def __init__(self, low: float, high: float) -> None:
        self.low, self.high = low, high

    def get_weights_and_quantizers(self, layer: NodeLayer) -> list[tuple[Any, Any]]:
        quantizer = _QUANTIZERS.LastValueQuantizer(8, per_axis=True, symmetric=True, narrow_range=True)
        return [(layer.kernel, quantizer)] if layer.node.weights else []

    def set_quantize_weights(self, layer: NodeLayer, weights: Sequence[tf.Tensor]) -> None:
        for kernel in weights:
            layer.kernel = kernel

    def get_activations_and_quantizers(self, layer: NodeLayer) -> list[Any]:
        return []

    def set_quantize_activations(self, layer: NodeLayer, activations: Sequence[Any]) -> None:
        assert not activations  # A node's activation is part of its output, which is rounded once.

    def get_output_quantizers(self, layer: NodeLayer) -> list[Any]:
        return [_QUANTIZERS.FixedQuantizer(8, self.low, self.high, narrow_range=False)]

    def get_config(self) -> dict[str, float]:
        return {"low": self.low, "high": self.high}


def run(job: Job) -> list[Node]:
    layers: dict[str, NodeLayer] = {}
    kernels: dict[str, tf.Variable] = {}

    def add_layer(node: Node, *inputs: Any) -> Any:
        pruned = bool(job.sparsity) and _is_prunable(node)
        layer = layers[node.name] = NodeLayer(node, _input_sizes(node, job) if pruned else 1.0)
        if node.weights:
            kernels[node.name] = layer.kernel
        if pruned:
            end = max(1, job.steps // 2)  # The second half recovers.
            frequency = max(1, end // 25)
            schedule = _SPARSITY.PolynomialDecay(0.0, job.sparsity, 0, end - end % frequency, frequency=frequency)
            layer = _SPARSITY.prune_low_magnitude(layer, schedule)
        elif not job.sparsity and node.sets_range:
            layer = tfmot.quantization.keras.QuantizeWrapperV2(layer, Int8(*job.activations[node.name][:2]))
        return layer(list(inputs) if inputs[1:] else inputs[0])

    images = tf_keras.Input((*job.spec.input_hw, 3), BATCH_SIZE)
    twin = tf_keras.Model(images, run_graph(job.nodes, images, add_layer)[job.nodes[-1].name])
    _train(twin, [*kernels.values(), *(layers[name].bias for name in kernels)], job)
    for name, kernel in kernels.items():
        layers[name].kernel = kernel  # The wrapper left a rounded copy there.
    return [replace(node, weights=[each.numpy() for each in layers[node.name].node_weights()]) for node in job.nodes]


def _train(twin: Any, weights: Sequence[tf.Variable], job: Job) -> None:
    spec, original = job.spec, with_weights(variables(job.original))
    loss, augment = ImitationLoss(spec), RECIPES["edge"].augmentation
    optimizer = tf_keras.optimizers.Adam(beta_2=0.99, jit_compile=False)
    peak = (PRUNING_RATE if job.sparsity else QAT_RATE) * preset_of(spec.architecture).tuning_rate

    @tf.function(autograph=False)
    def step(batch: Any) -> tf.Tensor:
        images, _ = augment(batch)
        wanted = run_graph(job.original, images, original)[job.original[-1].name]
        with tf.GradientTape() as tape:
            value = loss(wanted, twin(images, training=True) * (spec.output_scale or 1.0) + (spec.output_offset or 0.0))
        optimizer.apply_gradients(zip(tape.gradient(value, weights), weights))
        return value

    pruner = _SPARSITY.UpdatePruningStep()
    pruner.set_model(twin)
    pruner.on_train_begin()
    unlabelled = [Record(path, (1, 1), np.zeros((0, 4)), (), np.zeros(0, bool)) for path in job.images]
    records = decode_all(Dataset(unlabelled[: BATCH_SIZE * job.steps]))[0].records
    with closing(Batches(records, spec, BATCH_SIZE, 0, None)) as batches:
        progress = tqdm(range(job.steps), "Pruning" if job.sparsity else "Training for int8", disable=None, leave=False)
        for number in progress:
            pruner.on_train_batch_begin(number)
            optimizer.learning_rate = peak * cosine_schedule(number / job.steps) * min(1, (number + 1) / _WARM_UP_STEPS)
            progress.set_postfix_str(f"loss {step(batches.at(number)):.3f}", False)
    pruner.on_epoch_end(0)  # Zeroes the pruned weights, which the last update moved.


def _is_prunable(node: Node) -> bool:
    return node.kind in ("Conv2D", "Dense") and node.weights[0].size >= MIN_PRUNED_WEIGHTS


def _input_sizes(node: Node, job: Job) -> np.ndarray:
    squares = job.activations[node.inputs[0]].mean_square
    sizes = np.sqrt(squares.reshape(-1, squares.shape[-1]).mean(axis=0))
    return sizes + 0.1 * sizes.mean() + 1e-6


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The parent reports it.
    tf.get_logger().setLevel("ERROR")
    keep_freed_memory()
    file = Path(sys.argv[1])
    file.write_bytes(pickle.dumps(run(pickle.loads(file.read_bytes()))))
