"""The network that a run begins with: its shape from the settings, its weights from wherever they say."""

from __future__ import annotations

import logging
import math
from dataclasses import replace

import keras

from yolov1_edge.detector import DEFAULT_MODEL
from yolov1_edge.errors import InputError
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.record import Dataset
from yolov1_tf.loading import float_model_path
from yolov1_tf.models.building import build
from yolov1_tf.models.network import Network
from yolov1_tf.models.presets import CLASSIFIER, PRESETS, Preset, preset_of, with_size
from yolov1_tf.models.reshaping import rebuilt, resizable_spec
from yolov1_tf.models.transfer import copy_output, initialise_output
from yolov1_tf.runs.settings import Settings
from yolov1_tf.training.recipes import recipe_for
from yolov1_tf.training.starting.inheriting import inherit

log = logging.getLogger(__name__)


def starting_network(settings: Settings, data: Dataset) -> Network:
    """Return a network for the classes of `data`."""
    keras.utils.set_random_seed(settings.seed)
    weights = settings.starting_weights
    source = Network.load(float_model_path(weights), classifier_ok=True) if weights else None
    preset = _preset(settings, source)
    if source and _keeps_its_layers(source, settings):
        if source.spec.architecture not in PRESETS and settings.input_hw not in (None, source.spec.input_hw):
            raise InputError("An imported network keeps its input size. Omit --size, or name a --model.")
        untrained = replace(resizable_spec(source), hidden_classes=0, class_features=(), conf=None)
        network = rebuilt(source, chosen_spec(replace(untrained, class_names=data.class_names), settings))
    else:
        network = build(preset, chosen_spec(preset.spec(data.class_names), settings))
    initialise_output(network, settings.seed)

    name, backbone = network.spec.architecture, preset.backbone.module
    if source:
        filled = inherit(source.model, network, data.records, settings.seed)
        if next(layer.name for layer in network.model.layers if layer.weights) not in filled:
            raise InputError(f"{weights} does not fit the {name} model. Omit --model, or --batch-norm.")
        if source.spec.architecture != CLASSIFIER:
            copy_output(source, network)
        log.info("Starting %s from %s (%d layers)", name, weights, len(filled))
    elif hasattr(backbone, "imagenet_model"):
        inherit(backbone.imagenet_model(network.spec.input_hw, settings.backbone), network, data.records, settings.seed)
        log.info("Starting %s from its backbone's ImageNet weights", name)
    else:
        log.info("Starting %s from random weights", name)
    freeze(network, settings.freeze)
    return network


def chosen_spec(spec: ModelSpec, settings: Settings) -> ModelSpec:
    """Return `spec` with whatever the settings choose in its place."""
    spec = with_size(spec, settings.input_hw, settings.grid)
    per_box = spec.classes_per_box if settings.classes_per_box is None else settings.classes_per_box
    return replace(
        spec,
        boxes_per_cell=settings.boxes or max(spec.boxes_per_cell, 2 if per_box else 1),
        classes_per_box=per_box,
        tile=spec.tile if settings.tile is None else settings.tile,
        resize=settings.resize or spec.resize,
        coding=recipe_for(settings, spec).coding,
    )


def freeze(network: Network, stride: int) -> None:
    """Fix the pretrained backbone's layers whose output has at most this stride, and free its others."""
    fewest_frozen_rows = math.ceil(network.spec.input_hw[0] / stride) if stride else math.inf
    for layer in network.model.layers:
        if network.has_folded_norm(layer):
            layer.trainable = layer.output.shape[1] < fewest_frozen_rows


def _keeps_its_layers(source: Network, settings: Settings) -> bool:
    """A model goes on with the graph that its file stores, even if its name now stands for other layers."""
    architecture = source.spec.architecture
    if architecture == CLASSIFIER or settings.model not in (None, architecture):
        return False
    has_a_choice = architecture in PRESETS and "batch_norm" in PRESETS[architecture].backbone.options
    return not has_a_choice or settings.batch_norm in (None, _has_batch_norm(source))


def _preset(settings: Settings, source: Network | None) -> Preset:
    preset = preset_of(settings.model or (source.spec.architecture if source else DEFAULT_MODEL))
    batch_norm = settings.batch_norm
    if batch_norm is None:
        batch_norm = source is None or _has_batch_norm(source)
    return preset if batch_norm else preset.without_batch_norm()


def _has_batch_norm(network: Network) -> bool:
    return any(isinstance(layer, keras.layers.BatchNormalization) for layer in network.model.layers)
