"""One operation of a folded graph. Each kind is a subclass, in a file under `operations/`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Mapping, Sequence

import numpy as np
import tensorflow as tf

from yolov1_tf.export.graph.activations import ACTIVATIONS
from yolov1_tf.export.graph.onnx_graph import OnnxGraph

INPUT = "images"


@dataclass(frozen=True)
class Node(ABC):
    """`config` is that of the Keras layer, and `inputs` name earlier nodes or INPUT. Shapes leave out the batch."""

    name: str
    inputs: list[str]
    config: dict[str, Any]
    input_shape: tuple[int, ...]  # Of the first input.
    output_shape: tuple[int, ...]
    weights: list[np.ndarray]  # A kernel and a bias, or nothing.
    activation: str = "linear"

    # The names of the Keras layer classes that it stands for.
    layer_types: ClassVar[tuple[str, ...]]
    # The TFLite operations that it becomes, each with the newest version that tflite-runtime 2.13 reads.
    tflite_versions: ClassVar[Mapping[str, int]]
    # For each setting of the Keras layer that it handles only in part, the values that it handles.
    supported: ClassVar[Mapping[str, tuple[Any, ...]]] = {}
    # Whether int8 gives its output a range of its own. An operation that only moves values about needs none.
    sets_range: ClassVar[bool] = False
    # Whether it is one kernel and one bias for each output channel, which can be corrected and fine-tuned.
    adjustable: ClassVar[bool] = False
    prunable: ClassVar[bool] = False

    @abstractmethod
    def compute(self, weights: Sequence[tf.Tensor], *inputs: tf.Tensor) -> tf.Tensor:
        """Compute the output, before the activation, from (batch, height, width, channels) inputs."""

    @abstractmethod
    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        """Add the same computation to `graph`, on (1, channels, height, width) inputs, and name its output."""

    def run(self, weights: Sequence[tf.Tensor], *inputs: tf.Tensor) -> tf.Tensor:
        """`weights` stand in for `self.arrays()`, as variables or as changed copies."""
        return ACTIVATIONS[self.activation].compute(self.compute(weights, *inputs))

    def arrays(self) -> Sequence[np.ndarray]:
        """Return the weights in the form that `compute` takes."""
        return self.weights

    def scaled_weights(self, scale: np.ndarray, shift: np.ndarray) -> list[np.ndarray]:
        """Return weights that give `output × scale + shift`, channel by channel, before the activation."""
        kernel, bias = self.weights
        columns = kernel.reshape(-1, bias.shape[-1]) * scale.astype(np.float32)
        return [columns.reshape(kernel.shape), (bias * scale + shift).astype(np.float32)]
