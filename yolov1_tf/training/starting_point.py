"""The network that a run begins with: its shape from the settings, its weights from wherever they say."""

from __future__ import annotations

import logging
import math
from collections import defaultdict
from dataclasses import replace

import keras
import numpy as np

from yolov1_edge.detector import DEFAULT_MODEL
from yolov1_edge.errors import InputError
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.record import Dataset
from yolov1_tf.loading import float_model_path
from yolov1_tf.models import catalogue, edge
from yolov1_tf.models.backbones import mobilenet_v2
from yolov1_tf.models.network import CLASSIFIER, Network
from yolov1_tf.models.transfer import copy_layers, copy_output, initialise_output
from yolov1_tf.runs.settings import Settings
from yolov1_tf.training.recipes import RECIPES

log = logging.getLogger(__name__)

EDGE_SIZES = (min(catalogue.DEFAULTS[DEFAULT_MODEL][0]), 320, 384)  # The default model's shorter side, then squares.
_TYPICAL = 10  # A class needs this many objects to have a typical size.


def recipe_name(settings: Settings, architecture: str) -> str:
    return settings.recipe or ("edge" if catalogue.is_edge(architecture) else "paper")


def fitted_size(data: Dataset) -> int:
    """Return the smallest edge input at which every class's typical object spans a cell and a half."""
    sides = defaultdict(list)
    for record in data.records:
        for name, share in zip(record.names, record.sizes.tolist()):
            sides[name].append(share)
    smallest = min((np.median(shares) for shares in sides.values() if len(shares) >= _TYPICAL), default=1)
    return next((size for size in EDGE_SIZES if smallest * size >= 1.5 * edge.STRIDE), EDGE_SIZES[-1])


def with_fitted_size(settings: Settings, data: Dataset) -> Settings:
    """Enlarge the default model's input for small objects. A size that was asked for, or inherited, stays."""
    if settings.size or settings.weights not in (None, "none") or settings.model not in (None, DEFAULT_MODEL):
        return settings
    size = fitted_size(data)
    if size == EDGE_SIZES[0]:
        return settings
    log.info("Some classes are small, so the input is %d pixels. --size %d is faster.", size, EDGE_SIZES[0])
    return replace(settings, size=str(size))


def starting_network(settings: Settings, class_names: tuple[str, ...]) -> Network:
    keras.utils.set_random_seed(settings.seed)
    weights = settings.weights
    if weights is None and not settings.backbone and catalogue.is_edge(settings.model or DEFAULT_MODEL):
        weights = f"{settings.model or DEFAULT_MODEL}:float"
    source = None if weights in (None, "none") else Network.load(float_model_path(str(weights)), classifier_ok=True)
    spec = _spec(settings, class_names, source.spec if source else None)
    batch_norm = settings.batch_norm
    if batch_norm is None:
        batch_norm = not source or any(layer.name.endswith("_norm") for layer in source.model.layers)
    if source and spec.architecture not in catalogue.DEFAULTS:
        network = catalogue.with_new_head(source, spec)
    else:
        network = catalogue.build(spec, batch_norm)
    initialise_output(network, settings.seed)

    if source:
        copied = copy_layers(source.model, network.model)
        first = next(layer.name for layer in network.model.layers if layer.weights)
        if first not in copied:
            raise InputError(f"{weights} does not fit the {spec.architecture} model. Omit --model, or --batch-norm.")
        if source.spec.architecture != CLASSIFIER:
            copy_output(source, network)
        log.info("Starting %s from %s (%d layers)", spec.architecture, weights, len(copied))
    elif catalogue.is_edge(spec.architecture):
        backbone = settings.backbone or mobilenet_v2.HUB_NAME
        mobilenet_v2.load_imagenet_weights(network.model, backbone)
        log.info("Starting %s from the ImageNet backbone %s", spec.architecture, backbone)
    else:
        log.info("Starting %s from random weights", spec.architecture)
    frozen_rows = math.ceil(spec.input_hw[0] / settings.freeze) if settings.freeze else math.inf
    for layer in network.model.layers:
        if layer.name.startswith(mobilenet_v2.PREFIX):
            layer.trainable = layer.output.shape[1] < frozen_rows
    return network


def _spec(settings: Settings, class_names: tuple[str, ...], source: ModelSpec | None) -> ModelSpec:
    """Take each choice from the settings, else from the starting weights, else from the model's defaults."""
    inherited = (
        DEFAULT_MODEL if source is None else "paper" if source.architecture == CLASSIFIER else source.architecture
    )
    architecture = settings.model or inherited
    if source is None or source.architecture != architecture:
        spec = catalogue.default_spec(architecture, class_names, settings.input_hw, settings.grid)
    else:
        spec = replace(source, class_names=class_names, input_hw=settings.input_hw or source.input_hw)
        if catalogue.is_edge(architecture):
            spec = replace(
                spec, grid_hw=catalogue.default_spec(architecture, class_names, spec.input_hw, settings.grid).grid_hw
            )
        elif settings.grid:
            spec = replace(spec, grid_hw=(settings.grid, settings.grid))
    per_box = spec.classes_per_box if settings.classes_per_box is None else settings.classes_per_box
    return replace(
        spec,
        boxes_per_cell=settings.boxes or max(spec.boxes_per_cell, 2 if per_box else 1),
        classes_per_box=per_box,
        resize=settings.resize or spec.resize,
        coding=RECIPES[recipe_name(settings, architecture)].coding,
    )
