"""A folded graph as an ONNX file. Input and output are as in the float TFLite file; inside, channels come first."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

import onnx
from onnx import helper, numpy_helper

from yolov1_edge import checksum
from yolov1_edge.spec import SPEC_NAME, ModelSpec
from yolov1_tf.export.graph.activations import ACTIVATIONS
from yolov1_tf.export.graph.node import INPUT, Node
from yolov1_tf.export.graph.onnx_graph import OnnxGraph
from yolov1_tf.export.graph.running import run_graph

OPSET, IR_VERSION = 13, 7  # JetPack 4's TensorRT and onnxruntime read these.
_OUTPUT = "grid"


def to_onnx(nodes: Sequence[Node]) -> bytes:
    graph = OnnxGraph()

    def step(node: Node, *inputs: str) -> str:
        return ACTIVATIONS[node.activation].to_onnx(graph, node.to_onnx(graph, *inputs))

    graph.channels_last(run_graph(nodes, graph.channels_first(INPUT), step)[nodes[-1].name])
    graph.steps[-1] = graph.steps[-1]._replace(output=_OUTPUT)
    content = helper.make_graph(
        [helper.make_node(kind, inputs, [name], name, **attributes) for kind, inputs, name, attributes in graph.steps],
        "yolov1",
        [helper.make_tensor_value_info(INPUT, onnx.TensorProto.FLOAT, (1, *nodes[0].input_shape))],
        [helper.make_tensor_value_info(_OUTPUT, onnx.TensorProto.FLOAT, (1, *nodes[-1].output_shape))],
        [numpy_helper.from_array(array, name) for name, array in graph.constants.items()],
    )
    opsets = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(content, opset_imports=opsets, ir_version=IR_VERSION, producer_name="yolov1-tf")
    return model.SerializeToString()


def save(content: bytes, spec: ModelSpec, path: Path) -> None:
    """Protocol buffers that follow one another read as one, so the description can be added to the end."""
    ending = onnx.ModelProto()
    helper.set_model_props(ending, {SPEC_NAME: spec.to_json(), "yolov1.checksum": checksum.BLANK})
    with path.open("wb") as file:
        file.writelines([content, ending.SerializeToString()])
    checksum.seal(path)
