"""Resuming a run of release 0.2.0 that stopped before it had validated, and so holds a state but no model file."""

from __future__ import annotations

from dataclasses import replace

from yolov1_tf.models.network import Network
from yolov1_tf.runs.settings import Settings
from yolov1_tf.training.starting_point import starting_network

_EDGE_M_SIZE = "416x384"


def network_for_bare_state(settings: Settings, class_names: tuple[str, ...]) -> Network:
    """`edge-m` then had the layers that `edge-s` has now, and a larger input. The state supplies every weight."""
    network = starting_network(settings, class_names)
    spec = network.spec
    if spec.architecture != "edge-m":
        return network
    from_file = settings.weights not in (None, "none", "edge-m", "edge-m:float")
    size = "{1}x{0}".format(*spec.input_hw) if settings.size or from_file else _EDGE_M_SIZE
    same_layers = Settings(
        recipe=settings.recipe,
        size=size,
        resize=spec.resize,
        boxes=spec.boxes_per_cell,
        classes_per_box=spec.classes_per_box,
        freeze=settings.freeze,
    )
    model, spec = starting_network(same_layers, class_names)
    return Network(model, replace(spec, architecture="edge-m"))
