"""A folded graph as a TFLite file."""

from __future__ import annotations

import warnings
from typing import Iterator, Mapping, Sequence

import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

from yolov1_edge.errors import InputError
from yolov1_tf.export.folding import INPUT, Node
from yolov1_tf.export.graph import apply, run_graph, variables
from yolov1_tf.export.rounding import Activations, with_range
from yolov1_tf.models.framework import silenced

# The newest version of each operation that tflite-runtime 2.13, a Jetson's on Python 3.8, reads.
NEWEST_VERSIONS = {
    "ADD": 5,
    "CONCATENATION": 3,
    "CONV_2D": 7,
    "DEPTHWISE_CONV_2D": 7,
    "DEQUANTIZE": 5,
    "FULLY_CONNECTED": 10,
    "LEAKY_RELU": 2,
    "LOGISTIC": 3,
    "MAX_POOL_2D": 3,
    "MUL": 7,
    "PAD": 4,
    "QUANTIZE": 3,
    "RELU6": 3,
    "RESHAPE": 1,
    "RESIZE_BILINEAR": 4,
    "SLICE": 5,
    "SOFTMAX": 3,
    "STRIDED_SLICE": 6,
    "TRANSPOSE": 6,
}


def to_tflite(
    nodes: Sequence[Node],
    input_hw: tuple[int, int],
    precision: str,
    activations: Mapping[str, Activations],
    calibration: Sequence[np.ndarray],
) -> bytes:
    """Convert for a batch of one. `precision` is int8, fp16 or fp32; only int8 uses the last two."""

    holder = tf.Module()
    holder.weights = variables(nodes)

    def step(node: Node, *inputs: tf.Tensor) -> tf.Tensor:
        result = apply(node, holder.weights[node.name], *inputs)
        return with_range(result, activations[node.name]) if precision == "int8" and node.sets_range else result

    def run(images: tf.Tensor) -> tf.Tensor:
        return run_graph(nodes, images, step)[nodes[-1].name]

    def samples() -> Iterator[list[np.ndarray]]:
        # The converter's own calibration is left only the input, and the insides of a locally connected layer.
        local = any(node.kind == "LocallyConnected" for node in nodes)
        for number, pixels in enumerate(calibration if local else calibration[:1]):
            images = pixels[None] * np.float32(1 / 255)
            if number == 0:  # With both extremes seen, the input's 256 steps are exactly the pixel values.
                images[0, 0, 0, :2] = 0, 1
            yield [images]

    function = tf.function(run, autograph=False).get_concrete_function(tf.TensorSpec((1, *input_hw, 3), name=INPUT))
    with silenced(1, 2), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Statistics for quantized inputs")  # Calibration supplies them.
        converter = tf.lite.TFLiteConverter.from_concrete_functions([function], holder)
        if precision != "fp32":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if precision == "fp16":
            converter.target_spec.supported_types = [tf.float16]
        if precision == "int8":
            converter.representative_dataset = samples
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
            converter.inference_input_type = converter.inference_output_type = tf.int8
        content = converter.convert()
    check_versions(content)
    return content


def check_versions(content: bytes) -> None:
    model = schema.Model.GetRootAs(content)
    names = {number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()}
    for code in map(model.OperatorCodes, range(model.OperatorCodesLength())):
        name = names[max(code.BuiltinCode(), code.DeprecatedBuiltinCode())]
        if code.Version() > NEWEST_VERSIONS.get(name, 0):
            raise InputError(
                f"TensorFlow {tf.__version__} wrote {name} version {code.Version()}, which tflite-runtime 2.13 cannot "
                "read. Nothing was written. Convert with the TensorFlow that constraints.txt names."
            )
