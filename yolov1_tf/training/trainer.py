"""Putting a network, a recipe and data together into a training loop."""

from __future__ import annotations

import logging
import math
from collections import Counter
from contextlib import closing
from dataclasses import replace
from typing import Callable

import keras
import numpy as np
from PIL import Image

from yolov1_edge.detector import Detector
from yolov1_edge.drawing import contact_sheet, draw_boxes, save_picture
from yolov1_edge.errors import InputError
from yolov1_tf.datasets.record import Dataset
from yolov1_tf.evaluation.average_precision import default_metric, score_detections
from yolov1_tf.evaluation.scoring import SCORING_CONF, detect_all
from yolov1_tf.loading import float_model_path
from yolov1_tf.models.catalogue import is_edge
from yolov1_tf.models.network import KerasBackend, Network
from yolov1_tf.runs.cluster import is_chief
from yolov1_tf.runs.folder import Run
from yolov1_tf.runs.history import History
from yolov1_tf.runs.settings import Settings
from yolov1_tf.training.inputs.augmentation import Augmentation
from yolov1_tf.training.inputs.balancing import balancing_repeats, mark_small_objects
from yolov1_tf.training.inputs.batches import REAL, Batches
from yolov1_tf.training.learners.learner import Task, learner_type
from yolov1_tf.training.loop import Loop, Plan
from yolov1_tf.training.losses.teaching import taught
from yolov1_tf.training.recipes import RECIPES, Recipe
from yolov1_tf.training.starting_point import recipe_name

log = logging.getLogger(__name__)

# The paper's networks at 448 pixels need over 200 MB an image, so they accumulate, as darknet does.
_LARGE_MODEL_BATCH = 8


def train_detector(
    network: Network, data: Dataset, validation: Dataset, settings: Settings, run: Run, started: float
) -> None:
    name = recipe_name(settings, network.spec.architecture)
    metric = default_metric(validation.records)
    detector = Detector(KerasBackend(network), SCORING_CONF)

    def validate() -> dict[str, float]:
        if not validation.records:
            return {}
        found = detect_all(detector, validation.records)
        return {f"val_map_{metric}": score_detections(validation.records, found, metric).map}

    log.info("Recipe '%s', %d classes, input %d×%d", name, len(network.spec.class_names), *network.spec.input_hw[::-1])
    fit(network, RECIPES[name], data, validate, settings, run, started)


def fit(
    network: Network,
    recipe: Recipe,
    data: Dataset,
    validate: Callable[[], dict[str, float]],
    settings: Settings,
    run: Run,
    started: float,
) -> None:
    """Train `network` in place, and fill the run folder."""
    batch_size, count = settings.batch_size or recipe.batch_size, len(data.records)
    replicas = learner_type().replicas()
    if replicas > 1:
        if settings.micro_batch:
            raise InputError("Several devices split each batch instead of accumulating. Omit --micro-batch.")
        at_once = batch_size = replicas * max(2, math.ceil(batch_size / replicas))
    else:
        most = settings.micro_batch or (batch_size if is_edge(network.spec.architecture) else _LARGE_MODEL_BATCH)
        at_once = max((size for size in range(2, most + 1) if batch_size % size == 0), default=batch_size)
    epochs = settings.epochs
    if not epochs and not settings.minutes:
        epochs = max(recipe.epochs, math.ceil(recipe.min_updates * batch_size / count))
    peak = settings.learning_rate or recipe.learning_rate
    plan = Plan(
        images=count,
        epochs=epochs,
        seconds=60 * settings.minutes if settings.minutes else None,
        learning_rate=lambda done: peak * recipe.schedule(done, epochs),
        averaging=recipe.averaging,
        patience=settings.patience,
    )
    augmentation = Augmentation()
    if settings.augment:
        augmentation = replace(recipe.augmentation, flip=settings.flip, mosaic=settings.mosaic)
    records = mark_small_objects(data.records, settings.min_size)
    repeats = balancing_repeats(records) if settings.balance else [1] * count
    objects = Counter(name for record, times in zip(records, repeats) for name in record.names * times)
    terms = recipe.loss(network.spec, settings, [objects[name] for name in network.spec.class_names]).terms
    task = Task(augmentation, terms, lambda: recipe.optimizer(network), batch_size // at_once)
    if settings.teacher:
        task = taught(task, Network.load(float_model_path(settings.teacher)), network.spec)
    learner = learner_type()(network.model, task)
    lengths = {"epoch": epochs, "minute": settings.minutes}
    limits = [f"{length:g} {unit}{'s' * (length != 1)}" for unit, length in lengths.items() if length]
    log.info(
        "Device: %s (%s, %s). %d images in batches of %d, for %s",
        *(learner.device, keras.backend.backend(), learner.precision, count, batch_size, " or ".join(limits)),
    )
    history = History(run.path, settings.tensorboard and is_chief())
    batches = Batches(records, network.spec, at_once, settings.seed, run.path if is_chief() else None, repeats)

    def keep() -> None:
        network.save(run.best)
        run.start.unlink(missing_ok=True)

    with closing(history), closing(batches):
        if is_chief():
            save_picture(_batch_picture(batches, augmentation, network.spec.class_names), run.path / "batch.jpg")
        Loop(learner, batches, plan, run, validate, keep, history)(started)
    if is_chief():
        network.save(run.last)


def _batch_picture(batches: Batches, augmentation: Augmentation, class_names: tuple[str, ...]) -> Image.Image:
    pictures = []
    for image, objects in zip(*(np.asarray(part)[:16] for part in augmentation(batches.at(0)))):
        picture = Image.fromarray((image * 255).round().astype(np.uint8))
        objects = objects[objects[:, 5] == REAL]
        class_ids = objects[:, 4].astype(int).tolist()
        labels = [class_names[class_id] for class_id in class_ids]
        pictures.append(draw_boxes(picture, objects[:, :4] * (picture.size * 2), labels, class_ids))
    return contact_sheet(pictures)
