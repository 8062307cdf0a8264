"""A folded graph as a TFLite file."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Iterator, Mapping, Sequence

import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

from yolov1_edge.errors import InputError
from yolov1_edge.spec import ModelSpec
from yolov1_tf.export.graph.node import INPUT, Node
from yolov1_tf.export.graph.running import FloatStep, as_images, run_graph
from yolov1_tf.export.graph.table import node_types
from yolov1_tf.export.int8.ranges import Range
from yolov1_tf.models.framework import silenced


def to_tflite(
    nodes: Sequence[Node], precision: str, ranges: Mapping[str, Range], calibration: Sequence[np.ndarray]
) -> bytes:
    """Convert for a batch of one. `precision` is int8, fp16 or fp32; only int8 has `ranges` and `calibration`."""
    float_step = FloatStep(nodes)

    def step(node: Node, *inputs: tf.Tensor) -> tf.Tensor:
        output = float_step(node, *inputs)
        return ranges[node.name].round(output) if node.name in ranges else output

    def run(images: tf.Tensor) -> tf.Tensor:
        return run_graph(nodes, images, step)[nodes[-1].name]

    source = tf.TensorSpec((1, *nodes[0].input_shape), name=INPUT)
    function = tf.function(run, autograph=False).get_concrete_function(source)
    with silenced(1, 2), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Statistics for quantized inputs")  # Calibration supplies them.
        converter = tf.lite.TFLiteConverter.from_concrete_functions([function], float_step)
        if precision != "fp32":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if precision == "fp16":
            converter.target_spec.supported_types = [tf.float16]
        if precision == "int8":
            converter.representative_dataset = lambda: _samples(nodes, calibration)
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
            converter.inference_input_type = converter.inference_output_type = tf.int8
        content = converter.convert()
    check_versions(content)
    return content


def save(content: bytes, spec: ModelSpec, path: Path) -> None:
    path.write_bytes(content)
    spec.append_to(path)


def check_versions(content: bytes) -> None:
    """Refuse a file that tflite-runtime 2.13, which a Jetson has on Python 3.8, could not read."""
    newest = {"DEQUANTIZE": 5}  # Half-precision weights pass through this.
    for operation in node_types().values():
        newest.update(operation.tflite_versions)
    model = schema.Model.GetRootAs(content)
    names = {number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()}
    for code in map(model.OperatorCodes, range(model.OperatorCodesLength())):
        name = names[max(code.BuiltinCode(), code.DeprecatedBuiltinCode())]
        if code.Version() > newest.get(name, 0):
            raise InputError(
                f"TensorFlow {tf.__version__} wrote {name} version {code.Version()}, which tflite-runtime 2.13 cannot "
                "read. Nothing was written. Convert with the TensorFlow that constraints.txt names."
            )


def _samples(nodes: Sequence[Node], calibration: Sequence[np.ndarray]) -> Iterator[list[np.ndarray]]:
    """Feed the converter's own calibration, which is left only the input and the insides of a compound layer."""
    first = as_images(calibration[:1])
    first[0, 0, 0, :2] = 0, 1  # With both extremes seen, the input's 256 steps are exactly the pixel values.
    yield [first]
    if any(node.weights and not node.adjustable for node in nodes):
        yield from ([as_images([pixels])] for pixels in calibration[1:])
