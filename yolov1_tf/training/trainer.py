"""Putting a network, a recipe and data together into a training loop."""

from __future__ import annotations

import logging
import math
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Callable

import keras

from yolov1_edge.drawing import save_picture
from yolov1_edge.errors import InputError
from yolov1_tf.datasets.seen import Seen
from yolov1_tf.models.network import Network
from yolov1_tf.models.presets import preset_of
from yolov1_tf.runs.cluster import is_chief
from yolov1_tf.runs.folder import Run
from yolov1_tf.runs.history import History
from yolov1_tf.runs.settings import Settings
from yolov1_tf.training.inputs.augmentation import Augmentation
from yolov1_tf.training.inputs.balancing import balancing_repeats, shared_out, source_numbers
from yolov1_tf.training.inputs.batch_picture import batch_picture
from yolov1_tf.training.inputs.batches import Batches
from yolov1_tf.training.job import Job
from yolov1_tf.training.learners.learner import Task, learner_type
from yolov1_tf.training.learners.optimizers import OPTIMIZERS
from yolov1_tf.training.loop import Loop, Validation
from yolov1_tf.training.losses.teaching import taught
from yolov1_tf.training.plan import Plan
from yolov1_tf.training.recipes import Recipe

log = logging.getLogger(__name__)


def resumed_network(job: Job, file: Path) -> Network:
    network = Network.load(file, classifier_ok=True)
    for name in job.data.class_names:
        if name not in network.spec.class_names:
            raise InputError(f"The class '{name}' is new. Start a new run with --weights {file.parent}.")
    return network


def fit(
    network: Network,
    recipe: Recipe,
    job: Job,
    run: Run,
    validation: Validation,
    teacher: Network | None = None,
    finished: Callable[[Network], Network] = lambda network: network,
) -> None:
    """Train `network` in place, and fill the run folder. The model files hold what `finished` makes of it."""
    seen = job.seen | Seen.from_text(network.spec.seen)
    network = Network(network.model, replace(network.spec, seen=seen.to_text()))
    settings, records, spec = job.settings, job.data.records, network.spec
    if is_chief() and not job.saved_model:
        network.save(run.start)
    batch_size, at_once = _batch_sizes(network, recipe, settings)
    plan = _plan(recipe, settings, len(records), batch_size)
    augmentation = Augmentation()
    if settings.augment:
        augmentation = replace(recipe.augmentation, flip=settings.flip, mosaic=settings.mosaic)

    repeats = balancing_repeats(records) if settings.balance else [1] * len(records)
    if settings.shares:
        repeats = shared_out(repeats, source_numbers(records, job.catalogs, settings.folders), settings.shares)
    objects = Counter(name for record, times in zip(records, repeats) for name in record.names * times)
    loss = recipe.loss(spec, settings, [objects[name] for name in spec.class_names])
    optimizer = OPTIMIZERS[settings.optimizer or recipe.optimizer]
    task = Task(augmentation, loss.terms, lambda: optimizer(network), batch_size // at_once)
    learner = learner_type()(network.model, taught(task, teacher, spec) if teacher else task, settings.precision)
    log.info(
        "Device: %s (%s, %s). %d images in batches of %d, for %s",
        *(learner.device, keras.backend.backend(), learner.precision, len(records), batch_size, plan.limits_in_words),
    )

    def keep_as_best() -> None:
        finished(network).save(run.best)
        if not settings.keep:  # Then best.keras has other layers than those that a resumed run trains.
            run.start.unlink(missing_ok=True)

    history = History(run.path, settings.tensorboard and is_chief())
    batches = Batches(records, spec, at_once, settings.seed, run.path if is_chief() else None, repeats)
    with closing(history), closing(batches):
        if is_chief():
            save_picture(batch_picture(*augmentation(batches.at(0)), spec.class_names), run.path / "batch.jpg")
        Loop(learner, batches, plan, run, validation, keep_as_best, history)(job.started)
    if is_chief():
        finished(network).save(run.last)


def _batch_sizes(network: Network, recipe: Recipe, settings: Settings) -> tuple[int, int]:
    """Return the images in an update, and how many of them are in memory at once."""
    batch_size, replicas = settings.batch_size or recipe.batch_size, learner_type().replicas()
    if replicas > 1:
        if settings.micro_batch:
            raise InputError("Several devices split each batch instead of accumulating. Omit --micro-batch.")
        batch_size = replicas * max(2, math.ceil(batch_size / replicas))
        return batch_size, batch_size
    most = settings.micro_batch or preset_of(network.spec.architecture).images_at_once or batch_size
    return batch_size, max((size for size in range(2, most + 1) if batch_size % size == 0), default=batch_size)


def _plan(recipe: Recipe, settings: Settings, images: int, batch_size: int) -> Plan:
    epochs = settings.epochs
    if not epochs and not settings.minutes:
        epochs = max(recipe.epochs, math.ceil(recipe.min_updates * batch_size / images))
    return Plan(
        images=images,
        epochs=epochs,
        seconds=60 * settings.minutes if settings.minutes else None,
        peak_rate=settings.learning_rate or recipe.learning_rate,
        schedule=recipe.schedule,
        averaging=recipe.averaging,
        patience=settings.patience,
    )
