"""The two kinds of training, from options to a finished run. A framework starts only once the data has been read."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

from yolov1_tf.datasets.class_folders import catalog_class_folders
from yolov1_tf.datasets.reading import catalog_photos, open_catalogs
from yolov1_tf.models import framework
from yolov1_tf.runs.folder import Run
from yolov1_tf.training.job import Kind, prepare_job

DETECTOR = Kind(
    "train",
    open_data=lambda settings: [*open_catalogs(settings.data), *map(catalog_photos, settings.background)],
    learns_from=lambda settings: (settings.starting_weights, settings.teacher),
)
CLASSIFIER = Kind(
    "pretrain",
    open_data=lambda settings: [catalog_class_folders(Path(folder)) for folder in settings.data],
    learns_from=lambda settings: (),
)


def train_detector(out: str | Path | None, resume: bool, options: Mapping[str, Any]) -> Run:
    """Train into the folder `out`, by default a new one under runs/. `options` are the `Settings` that were given."""
    job = prepare_job(out, resume, options, DETECTOR)
    _start_framework()
    from yolov1_tf.training import detector

    return detector.run_job(job)


def pretrain_classifier(out: str | Path | None, resume: bool, options: Mapping[str, Any]) -> Run:
    """Like `train_detector`, for the paper's first 20 convolutions on folders of class folders."""
    job = prepare_job(out, resume, options, CLASSIFIER)
    _start_framework()
    from yolov1_tf.training import classifier

    return classifier.run_job(job)


def _start_framework() -> None:
    framework.keep_freed_memory()
    framework.start()
    from yolov1_tf.training.learners.learner import learner_type

    learner_type().replicas()  # This joins the cluster, which must happen before any model is built.
