"""Building a network by name."""

from __future__ import annotations

import keras

from yolov1_edge.errors import InputError
from yolov1_edge.spec import ModelSpec
from yolov1_tf.models import edge
from yolov1_tf.models.darknet import layers as darknet
from yolov1_tf.models.network import OUTPUT_LAYER, Network

# Each model's input height and width, and its boxes per cell.
DEFAULTS = {
    "edge-n": ((160, 192), 1),
    "edge-s": ((256, 288), 1),
    "edge-m": ((352, 384), 1),
    "paper": ((448, 448), 2),
    "darknet": ((448, 448), 3),
    "fast": ((448, 448), 2),
}
DEFAULT_GRID = 7


def is_edge(architecture: str) -> bool:
    return architecture.startswith("edge")


def default_spec(
    architecture: str, class_names: tuple[str, ...], input_hw: tuple[int, int] | None = None, grid: int | None = None
) -> ModelSpec:
    default_hw, boxes = DEFAULTS[architecture]
    height, width = input_hw = input_hw or default_hw
    if not is_edge(architecture):
        return ModelSpec(architecture, class_names, input_hw, (grid or DEFAULT_GRID,) * 2, boxes)
    if grid:
        raise InputError(f"{architecture} has a cell every {edge.STRIDE} pixels. Set its grid through --size.")
    grid_hw = -(-height // edge.STRIDE), -(-width // edge.STRIDE)
    return ModelSpec(architecture, class_names, input_hw, grid_hw, boxes, stride=edge.STRIDE, coding="logit")


def build(spec: ModelSpec, batch_norm: bool = True) -> Network:
    """Return the network that `spec` names, with random weights."""
    if is_edge(spec.architecture):
        return Network(edge.edge_model(spec), spec)
    body = darknet.BODIES[spec.architecture]
    return Network(darknet.darknet_model(body if batch_norm else darknet.without_batch_norm(body), spec), spec)


def with_new_head(source: Network, spec: ModelSpec) -> Network:
    """Return an imported network's own layers under a new output layer."""
    if spec.input_hw != source.spec.input_hw:
        raise InputError("An imported network keeps its input size. Omit --size, or name a --model.")
    features = source.model.get_layer(OUTPUT_LAYER).input
    return Network(
        keras.Model(source.model.inputs[0], darknet.dense_head(features, spec), name=spec.architecture), spec
    )
