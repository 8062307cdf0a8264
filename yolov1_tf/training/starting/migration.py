"""Resuming a run of release 0.2.0 or 0.1.0 that stopped before it had validated: it has a state but no model file."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from yolov1_edge.detector import DEFAULT_MODEL
from yolov1_tf.datasets.record import Dataset
from yolov1_tf.models.building import build
from yolov1_tf.models.network import Network
from yolov1_tf.models.presets import Preset, backbone, head
from yolov1_tf.runs.settings import Settings
from yolov1_tf.training.starting.network import chosen_spec, freeze, starting_network

_LAYERS = backbone("mobilenet_v2"), head("convolutional", expansion=0)
_PRESETS_THEN = {
    name: Preset(name, *_LAYERS, input_hw=input_hw, voting=False)
    for name, input_hw in {"edge-n": (160, 192), "edge-s": (256, 288), "edge-m": (384, 416)}.items()
}


def network_for_bare_state(settings: Settings, data: Dataset) -> Network:
    """Return the layers that the run had. The state supplies every weight."""
    if settings.weights and Path(settings.weights).is_absolute():  # A file, which stores its own layers.
        spec = starting_network(replace(settings, model=None), data).spec
        name = settings.model or spec.architecture
    else:
        shipped = settings.weights.partition(":")[0] if settings.weights not in (None, "none") else None
        spec, name = None, settings.model or shipped or DEFAULT_MODEL
    if name not in _PRESETS_THEN:
        return starting_network(settings, data)
    preset = _PRESETS_THEN[name]
    if spec is None or spec.architecture != name:
        spec = chosen_spec(preset.spec(data.class_names), settings)
    network = build(preset, spec)
    freeze(network, settings.freeze)
    return network
