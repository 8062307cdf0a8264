"""The training step on TensorFlow: on one device, on every local GPU, or on the machines of TF_CONFIG."""

from __future__ import annotations

from functools import lru_cache
from typing import Iterator, Sequence

import keras
import tensorflow as tf

from yolov1_tf.runs.cluster import in_cluster, is_chief
from yolov1_tf.training.inputs.batches import Batch, Batches
from yolov1_tf.training.learners.learner import Learner, Task


@lru_cache(maxsize=1)
def _strategy() -> tf.distribute.Strategy:
    tf.get_logger().setLevel("ERROR")
    if in_cluster():
        return tf.distribute.MultiWorkerMirroredStrategy()
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if len(devices) > 1:
        return tf.distribute.MirroredStrategy([device.name for device in devices])
    return tf.distribute.get_strategy()


class BackendLearner(Learner):
    @staticmethod
    def replicas() -> int:
        return _strategy().num_replicas_in_sync

    def __init__(self, average: keras.Model, task: Task) -> None:
        gpus = tf.config.list_physical_devices("GPU")
        name = tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU") if gpus else "CPU"
        self.device = f"{self.replicas()} × {name}" if self.replicas() > 1 else name
        with _strategy().scope():
            super().__init__(average, task, "mixed_float16" if gpus else "float32")
        self._sum_over_replicas = tf.function(
            lambda values: _strategy().reduce("SUM", _strategy().run(lambda: tf.identity(values)), None),
            autograph=False,
        )

    def stream(self, batches: Batches, start: int) -> Iterator[Batch]:
        def shard(context: tf.distribute.InputContext) -> tf.data.Dataset:
            local = context.num_replicas_in_sync // context.num_input_pipelines
            first = local * context.input_pipeline_id
            return batches.from_tf_data(start, range(first, first + local), context.num_replicas_in_sync)

        dataset = _strategy().distribute_datasets_from_function(shard)
        scalar = tf.TensorSpec((), tf.float32)
        self._compiled = tf.function(self._step, [dataset.element_spec, scalar, scalar], autograph=False)
        return iter(dataset)

    def step(self, batch: Batch, learning_rate: float, averaging: float) -> dict[str, float]:
        return {name: float(value) for name, value in self._compiled(batch, learning_rate, averaging).items()}

    def from_chief(self, values: Sequence[float]) -> Sequence[float]:
        if not in_cluster():
            return values
        *sums, chiefs = self._sum_over_replicas(tf.constant([*values, 1], tf.float64) * int(is_chief())).numpy()
        return [float(total / chiefs) for total in sums]

    def _step(self, batch: Batch, learning_rate: tf.Tensor, averaging: tf.Tensor) -> dict[str, tf.Tensor]:
        self.optimizer.learning_rate = learning_rate
        terms = _strategy().run(self._learn, (batch,))
        for mean, latest in zip(self.average.weights, self.model.weights):
            mean.assign(latest + averaging * (mean - latest))
        return {name: _strategy().reduce("SUM", value, None) for name, value in terms.items()}

    def _learn(self, batch: Batch) -> dict[str, tf.Tensor]:
        images, targets = self.task.prepare(batch)
        with tf.GradientTape() as tape:
            terms = self.task.terms(targets, self.model(images, training=True))
            # The optimizer adds up the replicas' gradients.
            terms = {name: tf.reduce_mean(values) / self.replicas() for name, values in terms.items()}
            loss = self.optimizer.scale_loss(tf.add_n(list(terms.values())))
        self.optimizer.apply(tape.gradient(loss, self.model.trainable_variables), self.model.trainable_variables)
        return terms
