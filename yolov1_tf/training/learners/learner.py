"""A model, its optimizer and its moving average, with the training step left to each Keras backend."""

from __future__ import annotations

import importlib
from abc import ABC, abstractmethod
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Sequence

import keras
import numpy as np

from yolov1_edge.errors import InputError
from yolov1_tf.models.network import OUTPUT_LAYER
from yolov1_tf.training.inputs.batches import Batch, Batches

Tensor = Any


class Pace(NamedTuple):
    """What changes from one step to the next."""

    learning_rate: float
    averaging: float  # The share of the old average that the new one keeps.
    done: float  # The share of the schedule.


class Task(NamedTuple):
    """What to learn."""

    prepare: Callable[[Batch, Tensor], tuple[Tensor, Tensor]]  # From a batch and `Pace.done` to images and targets.
    terms: Callable[[Tensor, Tensor], dict[str, Tensor]]  # From targets and the output to each image's losses.
    optimizer: Callable[[], keras.optimizers.Optimizer]
    accumulation: int = 1  # Steps to an update.


class Learner(ABC):
    """Trains a copy of `average`, and keeps `average` a float32 moving average of that copy."""

    device: str

    @staticmethod
    def replicas() -> int:
        """Count the devices that share each batch. Call this before any model is built: it joins the cluster."""
        return 1

    def __init__(self, average: keras.Model, task: Task, precision: str, stand_ins: Mapping[type, Any]) -> None:
        """`stand_ins` replace kinds of layer in the copy."""
        self.task, self.average, self.precision = task, average, precision
        self.model = _copy(average, precision, stand_ins, synchronized=self.replicas() > 1)
        self.optimizer = task.optimizer()
        self.optimizer.gradient_accumulation_steps = task.accumulation if task.accumulation > 1 else None
        if precision == "float16":
            self.optimizer = keras.optimizers.LossScaleOptimizer(self.optimizer)
        self.optimizer.build(self.model.trainable_variables)

    @abstractmethod
    def stream(self, batches: Batches, start: int) -> Iterator[Batch]:
        """Yield the batches from step `start` on, as `step` takes them."""

    @abstractmethod
    def step(self, batch: Batch, pace: Pace) -> dict[str, float]:
        """Learn from one batch, and return each loss term's mean over its images."""

    def from_chief(self, values: Sequence[float]) -> Sequence[float]:
        """Return the chief's `values` on every machine, whose clocks and signals differ."""
        return values

    def settle(self) -> None:  # noqa: B027
        """Make the Keras variables current, where a backend keeps their values elsewhere between steps."""

    def state(self) -> list[np.ndarray]:
        self.settle()
        return [np.asarray(variable.numpy()) for variable in self._variables()]

    def restore(self, values: list[np.ndarray]) -> None:
        variables = self._variables()
        if [value.shape for value in values] != [tuple(variable.shape) for variable in variables]:
            raise InputError("The saved state does not fit this model and device. Start a new run with --weights RUN.")
        for variable, value in zip(variables, values):
            variable.assign(value)

    def _variables(self) -> list[keras.Variable]:
        return [*self.model.variables, *self.average.weights, *self.optimizer.variables]


def learner_type() -> Any:
    """Return the `Learner` subclass for the Keras backend in use."""
    backend = keras.backend.backend()
    if backend not in ("tensorflow", "jax"):
        raise InputError(f"Training runs on TensorFlow or JAX, not {backend}. Set KERAS_BACKEND=tensorflow.")
    return importlib.import_module(f"yolov1_tf.training.learners.{backend}_learner").BackendLearner


def _copy(model: keras.Model, precision: str, stand_ins: Mapping[type, Any], synchronized: bool) -> keras.Model:
    def copy_layer(layer: keras.Layer) -> keras.Layer:
        # Half precision is too coarse for coordinates, so the output and what follows it stay float32.
        exact = precision == "float32" or layer.name.startswith(OUTPUT_LAYER)
        config = {**layer.get_config(), "dtype": "float32" if exact else f"mixed_{precision}"}
        if isinstance(layer, keras.layers.BatchNormalization):
            config["synchronized"] = synchronized  # Statistics over the whole batch, as on one device.
        return stand_ins.get(type(layer), type(layer)).from_config(config)

    copy = keras.models.clone_model(model, clone_function=copy_layer)
    copy.set_weights(model.get_weights())
    return copy
