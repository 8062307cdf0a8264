"""A folded graph as an ONNX file. Input and output are as in the float TFLite file; inside, channels come first."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from yolov1_edge.errors import InputError
from yolov1_edge.spec import SPEC_NAME, ModelSpec
from yolov1_tf.export.folding import INPUT, Node

OPSET, IR_VERSION = 13, 7  # JetPack 4's TensorRT and onnxruntime read these.
_TO_FIRST, _TO_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


def to_onnx(nodes: Sequence[Node], input_hw: tuple[int, int]) -> bytes:
    graph = _Graph()
    shapes: dict[str, tuple[int, ...]] = {INPUT: (*input_hw, 3), **{node.name: node.output_shape for node in nodes}}
    names = {INPUT: graph.add("Transpose", INPUT, perm=_TO_FIRST)}
    for node in nodes:
        result = _operate(graph, node, shapes[node.inputs[0]], *(names[name] for name in node.inputs))
        if node.activation == "relu6":
            result = graph.add("Clip", result, np.float32(0), np.float32(6))
        names[node.name] = graph.add("Relu", result) if node.activation == "relu" else result
    graph.steps.append(helper.make_node("Transpose", [names[nodes[-1].name]], ["grid"], perm=_TO_LAST))
    source, grid = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, (1, *shape))
        for name, shape in ((INPUT, shapes[INPUT]), ("grid", nodes[-1].output_shape))
    )
    model = helper.make_model(
        helper.make_graph(graph.steps, "yolov1", [source], [grid], graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="yolov1-tf",
    )
    return model.SerializeToString()


def append_spec(spec: ModelSpec, path: Path) -> None:
    """Protocol buffers that follow one another read as one, so the description can be added to the end."""
    addition = onnx.ModelProto()
    helper.set_model_props(addition, {SPEC_NAME: spec.to_json()})
    with path.open("ab") as file:
        file.write(addition.SerializeToString())


class _Graph:
    def __init__(self) -> None:
        self.steps: list[Any] = []
        self.constants: list[Any] = []

    def add(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Append an operation on named tensors and arrays, and return its output's name."""
        output, names = f"{kind}_{len(self.steps)}", []
        for position, value in enumerate(inputs):
            names.append(value if isinstance(value, str) else f"{output}_{position}")
            if not isinstance(value, str):
                array = np.asarray(value, np.int64 if isinstance(value, tuple) else None)
                self.constants.append(numpy_helper.from_array(array, names[-1]))
        self.steps.append(helper.make_node(kind, names, [output], output, **attributes))
        return output


def _operate(graph: _Graph, node: Node, shape: tuple[int, ...], x: str, *others: str) -> str:
    config = node.config
    if node.kind in ("Conv2D", "DepthwiseConv2D"):
        kernel, bias = node.weights
        groups, order = (1, (3, 2, 0, 1)) if node.kind == "Conv2D" else (len(bias), (2, 3, 0, 1))
        window = _window(node, shape, kernel.shape[:2])
        return graph.add("Conv", x, kernel.transpose(order), bias, group=groups, **window)
    if node.kind == "MaxPooling2D":
        return graph.add("MaxPool", x, **_window(node, shape, config["pool_size"]))
    if node.kind == "Dense":
        return graph.add("Gemm", x, *node.weights)
    if node.kind == "LocallyConnected":
        return _connect_locally(graph, node, shape, x)
    if node.kind == "LeakyReLU":
        return graph.add("LeakyRelu", x, alpha=config["negative_slope"])
    if node.kind == "Add":
        return graph.add("Add", x, *others)
    if node.kind == "ZeroPadding2D":
        (top, bottom), (left, right) = config["padding"]
        return graph.add("Pad", x, (0, 0, top, left, 0, 0, bottom, right))
    if node.kind == "Cropping2D":
        (top, _), (left, _) = config["cropping"]
        return graph.add("Slice", x, (top, left), (top + node.output_shape[0], left + node.output_shape[1]), (2, 3))
    if node.kind == "UpSampling2D":
        scales = np.array([1, 1, *config["size"]], np.float32)
        return graph.add("Resize", x, "", scales, mode="linear", coordinate_transformation_mode="half_pixel")
    if node.kind in ("Flatten", "Reshape"):
        x = graph.add("Transpose", x, perm=_TO_LAST) if len(shape) == 3 else x
        x = graph.add("Reshape", x, (1, *node.output_shape))
        return graph.add("Transpose", x, perm=_TO_FIRST) if len(node.output_shape) == 3 else x
    raise InputError(f"The {node.kind} layer {node.name} cannot be converted. Use a model from `yolov1 train`.")


def _window(node: Node, shape: tuple[int, ...], size: Sequence[int]) -> dict[str, list[int]]:
    """Keras's "same" pads just enough for the output's size, and puts an odd pixel last."""
    strides = node.config["strides"]
    needed = [max(0, (node.output_shape[axis] - 1) * strides[axis] + size[axis] - shape[axis]) for axis in (0, 1)]
    pads = [total // 2 for total in needed] + [total - total // 2 for total in needed]
    return {"kernel_shape": list(size), "strides": list(strides), "pads": pads}


def _connect_locally(graph: _Graph, node: Node, shape: tuple[int, ...], x: str) -> str:
    """Gather each position's patch, and multiply all of them by their own kernels at once."""
    (kernel, bias), size, stride = node.weights, node.config["size"], node.config["stride"]
    places = np.arange(shape[0] * shape[1], dtype=np.int64).reshape(shape[:2])
    patches = np.lib.stride_tricks.sliding_window_view(places, (size, size))[::stride, ::stride]
    x = graph.add("Reshape", graph.add("Transpose", x, perm=_TO_LAST), (-1, shape[2]))
    x = graph.add("Reshape", graph.add("Gather", x, patches.ravel()), (len(kernel), 1, -1))
    x = graph.add("Reshape", graph.add("MatMul", x, kernel), (1, *node.output_shape))
    return graph.add("Transpose", graph.add("Add", x, bias), perm=_TO_FIRST)
