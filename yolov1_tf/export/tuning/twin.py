"""A folded graph as a Keras 2 model, pruned or trained for int8 by tensorflow-model-optimization.

It learns to give the original's output on augmented images, so it needs no labels and serves either recipe.
"""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from typing import Any, Sequence

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from yolov1_tf.export.graph.node import Node
from yolov1_tf.export.graph.running import FloatStep, as_images, run_graph
from yolov1_tf.export.tuning.job import BATCH_SIZE, Job
from yolov1_tf.models.framework import silenced
from yolov1_tf.training.inputs.batches import Batches
from yolov1_tf.training.losses.imitation import ImitationLoss
from yolov1_tf.training.plan import cosine_schedule
from yolov1_tf.training.recipes import RECIPES

with silenced(2):
    import tensorflow_model_optimization as tfmot
    import tf_keras

_MEASURED_BATCHES = 8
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
        return self.node.run(self.node_weights(), *tf.nest.flatten(inputs))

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


def run(job: Job, rate: float) -> list[Node]:
    """Return the job's nodes with their new weights."""
    # The loss uses no labels, but the boxes show where to crop a large frame. Their classes may not be the model's.
    records = [replace(record, names=job.spec.class_names[:1] * len(record.names)) for record in job.records]
    with closing(Batches(records, job.spec, BATCH_SIZE, 0, None)) as batches:
        sizes = _input_sizes(job, batches) if job.sparsity else {}
        layers = {node.name: NodeLayer(node, sizes.get(node.name, 1.0)) for node in job.nodes}
        kernels = {name: layer.kernel for name, layer in layers.items() if layer.node.weights}

        def add_layer(node: Node, *inputs: Any) -> Any:
            return _wrapped(layers[node.name], job)(list(inputs) if len(inputs) > 1 else inputs[0])

        images = tf_keras.Input((*job.spec.input_hw, 3), BATCH_SIZE)
        twin = tf_keras.Model(images, run_graph(job.nodes, images, add_layer)[job.nodes[-1].name])
        _train(twin, [*kernels.values(), *(layers[name].bias for name in kernels)], job, rate, batches)
    for name, kernel in kernels.items():
        layers[name].kernel = kernel  # The wrapper left a rounded copy there.
    return [replace(node, weights=[each.numpy() for each in layers[node.name].node_weights()]) for node in job.nodes]


def _wrapped(layer: NodeLayer, job: Job) -> Any:
    """Have a layer rounded or pruned as it trains, if the job calls for that."""
    if layer.node.name in job.ranges:
        return tfmot.quantization.keras.QuantizeWrapperV2(layer, Int8(*job.ranges[layer.node.name]))
    if job.sparsity and _is_pruned(layer.node):
        end = max(1, job.steps // 2)  # The second half recovers.
        frequency = max(1, end // 25)
        schedule = _SPARSITY.PolynomialDecay(0.0, job.sparsity, 0, end - end % frequency, frequency=frequency)
        return _SPARSITY.prune_low_magnitude(layer, schedule)
    return layer


def _train(twin: Any, weights: Sequence[tf.Variable], job: Job, rate: float, batches: Batches) -> None:
    spec, original = job.spec, FloatStep(job.original)
    loss, augment = ImitationLoss(spec), RECIPES["edge"].augmentation
    optimizer = tf_keras.optimizers.Adam(beta_2=0.99, jit_compile=False)

    @tf.function(autograph=False)
    def step(batch: Any) -> tf.Tensor:
        images, _ = augment(batch)
        wanted = run_graph(job.original, images, original)[job.original[-1].name]
        with tf.GradientTape() as tape:
            output = twin(images, training=True)
            value = loss(wanted, output * (spec.output_scale or 1.0) + (spec.output_offset or 0.0))
        optimizer.apply_gradients(zip(tape.gradient(value, weights), weights))
        return value

    pruner = _SPARSITY.UpdatePruningStep()
    pruner.set_model(twin)
    pruner.on_train_begin()
    progress = tqdm(range(job.steps), "Pruning" if job.sparsity else "Training for int8", disable=None, leave=False)
    for number in progress:
        pruner.on_train_batch_begin(number)
        optimizer.learning_rate = rate * cosine_schedule(number / job.steps) * min(1, (number + 1) / _WARM_UP_STEPS)
        progress.set_postfix_str(f"loss {step(batches.at(number)):.3f}", False)
    pruner.on_epoch_end(0)  # Zeroes the pruned weights, which the last update moved.


def _is_pruned(node: Node) -> bool:
    return node.prunable and node.weights[0].size >= MIN_PRUNED_WEIGHTS


def _input_sizes(job: Job, batches: Batches) -> dict[str, np.ndarray]:
    """Return the RMS of each input channel, for the nodes that are to be pruned."""
    step, pruned = FloatStep(job.nodes), list(filter(_is_pruned, job.nodes))
    squares: dict[str, list[np.ndarray]] = {node.name: [] for node in pruned}
    for number in range(_MEASURED_BATCHES):
        tensors = run_graph(job.nodes, as_images(batches.at(number).pixels), step)
        for node in pruned:
            squares[node.name].append(np.square(tensors[node.inputs[0]]).reshape(-1, node.input_shape[-1]).mean(axis=0))
    sizes = {name: np.sqrt(np.mean(each, axis=0)) for name, each in squares.items()}
    return {name: size + 0.1 * size.mean() + 1e-6 for name, size in sizes.items()}  # No channel counts for nothing.
