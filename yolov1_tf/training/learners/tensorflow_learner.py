"""The training step on TensorFlow: on one device, on every local GPU, or on the machines of TF_CONFIG."""

from __future__ import annotations

import os
from functools import lru_cache
from typing import Iterator, Sequence

import keras
import tensorflow as tf

from yolov1_tf.device.processor import this_processor
from yolov1_tf.runs.cluster import in_cluster, is_chief
from yolov1_tf.training.inputs.batches import Batch, Batches
from yolov1_tf.training.learners.cpu_layers import STAND_INS
from yolov1_tf.training.learners.learner import Learner, Pace, Task


@lru_cache(maxsize=1)
def _strategy() -> tf.distribute.Strategy:
    tf.get_logger().setLevel("ERROR")
    if in_cluster():
        return tf.distribute.MultiWorkerMirroredStrategy()
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if len(devices) > 1:
        return tf.distribute.MirroredStrategy([device.name for device in devices])
    return tf.distribute.get_strategy()


def _fastest_precision(has_gpu: bool) -> str:
    if has_gpu:
        return "float16"
    has_fast_bfloat16 = "avx512_bf16" in this_processor().features and os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0"
    return "bfloat16" if has_fast_bfloat16 else "float32"


class BackendLearner(Learner):
    @staticmethod
    def replicas() -> int:
        return _strategy().num_replicas_in_sync

    def __init__(self, average: keras.Model, task: Task, precision: str | None) -> None:
        gpus = tf.config.list_physical_devices("GPU")
        name = tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU") if gpus else "CPU"
        self.device = f"{self.replicas()} × {name}" if self.replicas() > 1 else name
        with _strategy().scope():
            super().__init__(average, task, precision or _fastest_precision(bool(gpus)), {} if gpus else STAND_INS)
        self._sum_over_replicas = tf.function(
            lambda values: _strategy().reduce("SUM", _strategy().run(lambda: tf.identity(values)), None),
            autograph=False,
        )

    def stream(self, batches: Batches, start: int) -> Iterator[Batch]:
        def shard(context: tf.distribute.InputContext) -> tf.data.Dataset:
            local = context.num_replicas_in_sync // context.num_input_pipelines
            first = local * context.input_pipeline_id
            return batches.from_tf_data(start, range(first, first + local), context.num_replicas_in_sync)

        self._images_a_replica = batches.size // self.replicas()
        dataset = _strategy().distribute_datasets_from_function(shard)
        scalar = tf.TensorSpec((), tf.float32)
        self._compiled = tf.function(self._step, [dataset.element_spec, Pace(scalar, scalar, scalar)], autograph=False)
        try:
            yield from dataset
        except tf.errors.OpError as error:
            raise batches.failure or error from None

    def step(self, batch: Batch, pace: Pace) -> dict[str, float]:
        return {name: float(value) for name, value in self._compiled(batch, pace).items()}

    def from_chief(self, values: Sequence[float]) -> Sequence[float]:
        if not in_cluster():
            return values
        *sums, chiefs = self._sum_over_replicas(tf.constant([*values, 1], tf.float64) * int(is_chief())).numpy()
        return [float(total / chiefs) for total in sums]

    def _step(self, batch: Batch, pace: Pace) -> dict[str, tf.Tensor]:
        self.optimizer.learning_rate = pace.learning_rate
        terms = _strategy().run(self._learn, (batch, pace.done))
        for mean, latest in zip(self.average.weights, self.model.weights):
            mean.assign(latest + pace.averaging * (mean - latest))
        return {name: _strategy().reduce("SUM", value, None) for name, value in terms.items()}

    def _learn(self, batch: Batch, done: tf.Tensor) -> dict[str, tf.Tensor]:
        # A data set that is spread over machines forgets its batch size, which the augmentation needs to know.
        batch = Batch(*(tf.ensure_shape(array, (self._images_a_replica, *array.shape[1:])) for array in batch))
        images, targets = self.task.prepare(batch, done)
        with tf.GradientTape() as tape:
            terms = self.task.terms(targets, self.model(images, training=True))
            # The optimizer adds up the replicas' gradients.
            terms = {name: tf.reduce_mean(values) / self.replicas() for name, values in terms.items()}
            loss = self.optimizer.scale_loss(tf.add_n(list(terms.values())))
        gradients = tape.gradient(loss, self.model.trainable_variables)
        if self.replicas() > 1:
            # Keras decides whether to skip an overflowed step from one replica's gradients. This is zero, or NaN on
            # every replica if any has overflowed, so that they all decide alike.
            overflow = tf.add_n([tf.reduce_sum(gradient * 0) for gradient in gradients])
            gradients[0] += tf.distribute.get_replica_context().all_reduce("SUM", overflow)
        self.optimizer.apply(gradients, self.model.trainable_variables)
        return terms
