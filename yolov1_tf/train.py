"""Training from Python, and as `python -m yolov1_tf.train`."""

from __future__ import annotations

import logging
import os
import sys
import time
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, Sequence

from yolov1_edge.errors import InputError
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.class_folders import catalog_class_folders
from yolov1_tf.datasets.reading import open_catalogs, report_problems
from yolov1_tf.datasets.record import Dataset
from yolov1_tf.datasets.splitting import training_splits
from yolov1_tf.loading import float_model_path
from yolov1_tf.models import framework
from yolov1_tf.runs.cluster import is_chief
from yolov1_tf.runs.folder import RUNS, SETTINGS_FILE, Run, check_unused, numbered_folder
from yolov1_tf.runs.settings import Settings

log = logging.getLogger("yolov1_tf.train")

_MAY_CHANGE = ("epochs", "minutes", "learning_rate", "patience", "tensorboard")


def train(out: str | Path | None = None, resume: bool = False, **options: Any) -> Run:
    """Train a detector into the folder `out`, by default a new one under runs/. `options` are `Settings` fields."""
    return _run(out, resume, options, classifier=False)


def pretrain(out: str | Path | None = None, resume: bool = False, **options: Any) -> Run:
    """Like `train`, for the paper's first 20 convolutions on a folder of class folders."""
    return _run(out, resume, options, classifier=True)


def _run(out: str | Path | None, resume: bool, options: dict[str, Any], classifier: bool) -> Run:
    started = time.monotonic()
    settings = _with_absolute_paths(Settings.from_mapping(options))
    run = Run(Path(out)) if out else Run.newest(SETTINGS_FILE) if resume else None
    # A run that was killed before it wrote anything simply starts.
    resumed = run if resume and run and (run.started or not settings.data) else None
    if resumed:
        settings = _resumed_settings(resumed, settings, list(options))
    elif run and is_chief():
        check_unused(run.path, "Choose another --out, or add --resume to carry it on.")
    if not settings.data:
        raise InputError("There is nothing to train on. Give --data a data set's folder.")
    catalogs = (
        [catalog_class_folders(Path(root)) for root in settings.data] if classifier else open_catalogs(settings.data)
    )
    data, validation = training_splits(catalogs, settings.split, settings.val_split, settings.seed)
    if resumed and (sides := resumed.split):
        data, validation = (_recorded(data + validation, sides[side], resumed) for side in ("train", "validation"))
    report_problems(data.problems)
    if not _has_objects(data):
        raise InputError(f"{', '.join(settings.data)} has no usable object to train on. Run `yolov1 data check` on it.")
    if settings.val_split != "none" and not _has_objects(validation):
        log.warning("No labelled image is left to validate on, so the run keeps its latest weights.")
        validation = replace(validation, records=[])

    framework.keep_freed_memory()
    framework.start()
    from yolov1_tf.models.network import Network
    from yolov1_tf.training.classifier import starting_classifier, train_classifier
    from yolov1_tf.training.learners.learner import learner_type
    from yolov1_tf.training.losses.teaching import check_teacher
    from yolov1_tf.training.migration import network_for_bare_state
    from yolov1_tf.training.starting_point import starting_network, with_fitted_size
    from yolov1_tf.training.trainer import train_detector

    learner_type().replicas()
    # Either file holds the architecture, even if the starting weights are gone.
    saved = [file for file in (resumed.best, resumed.start) if file.is_file()] if resumed else []
    if resumed and saved:
        network = Network.load(saved[0], classifier_ok=classifier)
        unknown = {name for record in data.records for name in record.names} - set(network.spec.class_names)
        if unknown:
            raise InputError(f"The class '{min(unknown)}' is new. Start a new run with --weights {resumed.path}.")
    elif classifier:
        network = starting_classifier(settings, data.class_names)
    else:
        settings = with_fitted_size(settings, data)
        begin = network_for_bare_state if resumed and resumed.state.is_file() else starting_network
        network = begin(settings, data.class_names)
    if settings.teacher:
        check_teacher(ModelSpec.read(float_model_path(settings.teacher)), network.spec)
    fit = partial(train_classifier if classifier else train_detector, network, data, validation, settings)
    if not is_chief():
        run = run or Run(RUNS)
        fit(run, started)
        return run
    run = run or Run(numbered_folder(RUNS / ("pretrain" if classifier else "train")))
    with run.locked():
        run.save_settings(settings)
        run.save_split(*([record.path for record in side.records] for side in (data, validation)))
        if not saved:
            network.save(run.start)
        log.info("Run folder: %s", run.path)
        fit(run, started)
    return run


def _with_absolute_paths(settings: Settings) -> Settings:
    """Let the run be resumed and converted from any working folder."""

    def absolute(name: str | None) -> str | None:
        return os.path.abspath(name) if name and name != "none" and os.path.exists(name) else name

    data = [os.path.abspath(os.path.expanduser(source)) for source in settings.data]
    models: dict[str, Any] = {key: absolute(getattr(settings, key)) for key in ("weights", "backbone", "teacher")}
    return replace(settings, data=data, **models)


def _resumed_settings(run: Run, asked: Settings, given: Sequence[str]) -> Settings:
    saved = asdict(run.settings)
    for key in given:
        if key not in _MAY_CHANGE and getattr(asked, key) != saved[key]:
            raise InputError(
                f"A resumed run cannot change its {key}. Omit it, or start anew with --weights {run.path}."
            )
    return Settings(**{**saved, **{key: getattr(asked, key) for key in given}})


def _recorded(pool: Dataset, paths: Sequence[str], run: Run) -> Dataset:
    records = {str(record.path): record for record in pool.records}
    missing = [path for path in paths if path not in records]
    if missing:
        raise InputError(f"{missing[0]} was part of {run.path}. Restore it, or start anew with --weights {run.path}.")
    return replace(pool, records=[records[path] for path in paths])


def _has_objects(dataset: Dataset) -> bool:
    return any(not record.difficult.all() for record in dataset.records)


if __name__ == "__main__":
    from yolov1_tf.cli import main

    sys.exit(main(["train", *sys.argv[1:]]))
