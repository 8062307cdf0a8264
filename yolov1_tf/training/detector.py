"""Training a detector."""

from __future__ import annotations

import logging
import math
from dataclasses import replace
from typing import Callable, Sequence

import numpy as np

from yolov1_edge.detections import Detections
from yolov1_edge.detector import Detector
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.record import Record
from yolov1_tf.evaluation.average_precision import default_metric, score_detections
from yolov1_tf.evaluation.matching import rank
from yolov1_tf.evaluation.report import write_model_report
from yolov1_tf.evaluation.scoring import SCORING_CONF, detect_all
from yolov1_tf.evaluation.threshold import default_threshold
from yolov1_tf.loading import float_model_path
from yolov1_tf.models.joining import joined
from yolov1_tf.models.network import KerasBackend, Network
from yolov1_tf.models.reshaping import resized
from yolov1_tf.runs.cluster import is_chief
from yolov1_tf.runs.folder import Run
from yolov1_tf.training.job import Job
from yolov1_tf.training.loop import Validation
from yolov1_tf.training.losses.teaching import check_teacher
from yolov1_tf.training.recipes import recipe_for
from yolov1_tf.training.rivals import fit_rivals, object_cells
from yolov1_tf.training.sizing import review_scale, with_fitted_size
from yolov1_tf.training.starting.migration import network_for_bare_state
from yolov1_tf.training.starting.network import starting_network
from yolov1_tf.training.teacher_labels import with_teacher_labels
from yolov1_tf.training.trainer import fit, resumed_network

log = logging.getLogger(__name__)

KEPT_THRESHOLD = 0.33  # About where the shipped models have their best F1.


def run_job(job: Job) -> Run:
    if job.saved_model:
        network = resumed_network(job, job.saved_model)
    elif job.resuming and job.run and job.run.state.is_file():
        network = network_for_bare_state(job.settings, job.data)
    else:
        job = replace(job, settings=with_fitted_size(job.settings, job.data))
        network = starting_network(job.settings, job.data)
    teacher = Network.load(float_model_path(job.settings.teacher)) if job.settings.teacher else None
    if teacher:
        check_teacher(teacher.spec, network.spec)

    review_scale(network.spec, job.data.records)
    spec, recipe = network.spec, recipe_for(job.settings, network.spec)
    with job.claimed_run() as run:
        log.info("Recipe '%s', %d classes, input %d×%d", recipe.name, len(spec.class_names), *spec.input_hw[::-1])
        if teacher and job.settings.unlabelled:
            job = with_teacher_labels(job, teacher)
        validator = _Validator(network, job.validation.records)
        fit(network, recipe, job, run, validator.validation, teacher, _joiner(job, run, spec, validator))
        validator.write_report(run)
    return run


def _joiner(job: Job, run: Run, spec: ModelSpec, validator: _Validator) -> Callable[[Network], Network]:
    """Return what turns the trained network into the saved one, which with --keep also has the old head."""
    if not job.settings.keep or not is_chief():
        return lambda network: network
    if not run.kept.is_file():
        resized(Network.load(float_model_path(str(job.settings.starting_weights))), spec.input_hw).save(run.kept)
    kept, rivals = Network.load(run.kept), None
    if kept.spec.class_features:
        new_objects = object_cells(kept, job.data.records, spec)
        rivals = fit_rivals(new_objects, np.array(kept.spec.class_features), len(spec.class_names))

    def join(new: Network) -> Network:
        # A model has one threshold. So that it suits the kept classes too, the new classes' scores move to meet it.
        shift = _logit(KEPT_THRESHOLD) - _logit(validator.threshold() or KEPT_THRESHOLD)
        model, spec = joined(kept, job.settings.keep, new, rivals, shift)
        return Network(model, replace(spec, conf=KEPT_THRESHOLD))

    return join


def _logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


class _Validator:
    """Scores through the device's own preprocessing, decoding and NMS."""

    def __init__(self, network: Network, records: Sequence[Record]) -> None:
        self._records, self._detector = records, Detector(KerasBackend(network), SCORING_CONF)
        self._latest: list[Detections] = []
        self._best: list[Detections] = []
        objects = sum(len(record.countable_names) for record in records)
        # A share of n objects has a standard error of at most this.
        self.validation = Validation(self._scores, 0.5 / math.sqrt(objects or 1), self._note_best)

    def write_report(self, run: Run) -> None:
        """Describe the best model's mistakes, from the detections that chose it."""
        if self._best:
            write_model_report(run.report, str(run.best), self._records, self._best)
            log.info("What the model gets wrong on the validation images: %s", run.report)

    def threshold(self) -> float | None:
        """Return the threshold that suits the model that was scored last."""
        return default_threshold(rank(self._records, self._latest)) if self._latest else None

    def _scores(self) -> dict[str, float]:
        if not self._records:
            return {}
        self._latest, metric = detect_all(self._detector, self._records), default_metric(self._records)
        return {f"val_map_{metric}": score_detections(self._records, self._latest, metric).map}

    def _note_best(self) -> None:
        self._best = self._latest
