"""The training step on JAX, fed from NumPy."""

from __future__ import annotations

from typing import Iterator

import jax
import keras

from yolov1_edge.errors import InputError
from yolov1_tf.training.inputs.batches import Batch, Batches
from yolov1_tf.training.learners.learner import Learner, Pace, Task, Tensor


class BackendLearner(Learner):
    def __init__(self, average: keras.Model, task: Task, precision: str | None) -> None:
        if precision == "float16":
            raise InputError("Training on JAX does not take float16. Use --precision bfloat16, or omit it.")
        device = jax.devices()[0]
        self.device = "CPU" if device.platform == "cpu" else device.device_kind
        super().__init__(average, task, precision or ("float32" if device.platform == "cpu" else "bfloat16"), {})
        model = self.model
        self._groups = (
            model.trainable_variables,
            model.non_trainable_variables,
            self.optimizer.variables,
            average.weights,
        )
        self._values: list[list[Tensor]] | None = None
        self._compiled = jax.jit(self._step)

    def stream(self, batches: Batches, start: int) -> Iterator[Batch]:
        return batches.from_numpy(start)

    def step(self, batch: Batch, pace: Pace) -> dict[str, float]:
        values = self._values or [[variable.value for variable in group] for group in self._groups]
        self._values, terms = self._compiled(values, batch, pace)
        return {name: float(value) for name, value in jax.device_get(terms).items()}

    def settle(self) -> None:
        for group, values in zip(self._groups, self._values or ()):
            for variable, value in zip(group, values):
                variable.assign(value)
        self._values = None

    def _step(
        self, values: list[list[Tensor]], batch: Batch, pace: Pace
    ) -> tuple[list[list[Tensor]], dict[str, Tensor]]:
        trainable, fixed, slots, means = values
        images, targets = self.task.prepare(batch, pace.done)

        def loss(weights: list[Tensor]) -> tuple[Tensor, tuple[dict[str, Tensor], list[Tensor]]]:
            output, updated = self.model.stateless_call(weights, fixed, images, training=True)
            terms = {name: each.mean() for name, each in self.task.terms(targets, output).items()}
            return sum(terms.values()), (terms, updated)

        gradients, (terms, fixed) = jax.grad(loss, has_aux=True)(trainable)
        rate = self.optimizer.learning_rate
        slots = [pace.learning_rate if variable is rate else value for variable, value in zip(self._groups[2], slots)]
        trainable, slots = self.optimizer.stateless_apply(slots, gradients, trainable)
        by_variable = dict(zip(map(id, [*self._groups[0], *self._groups[1]]), [*trainable, *fixed]))
        latest = [by_variable[id(weight)] for weight in self.model.weights]
        means = [new + pace.averaging * (mean - new) for mean, new in zip(means, latest)]
        return [list(trainable), list(fixed), list(slots), means], terms
