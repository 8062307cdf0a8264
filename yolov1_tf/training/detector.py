"""Training a detector."""

from __future__ import annotations

import logging
import math
from dataclasses import replace

from yolov1_edge.detector import Detector
from yolov1_tf.evaluation.average_precision import default_metric, score_detections
from yolov1_tf.evaluation.scoring import SCORING_CONF, detect_all
from yolov1_tf.loading import float_model_path
from yolov1_tf.models.network import KerasBackend, Network
from yolov1_tf.runs.folder import Run
from yolov1_tf.training.job import Job
from yolov1_tf.training.loop import Validation
from yolov1_tf.training.losses.teaching import check_teacher
from yolov1_tf.training.recipes import recipe_for
from yolov1_tf.training.sizing import with_fitted_size
from yolov1_tf.training.starting.migration import network_for_bare_state
from yolov1_tf.training.starting.network import starting_network
from yolov1_tf.training.trainer import fit, resumed_network

log = logging.getLogger(__name__)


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

    spec, recipe = network.spec, recipe_for(job.settings, network.spec)
    with job.claimed_run() as run:
        log.info("Recipe '%s', %d classes, input %d×%d", recipe.name, len(spec.class_names), *spec.input_hw[::-1])
        fit(network, recipe, job, run, _validation(network, job), teacher)
    return run


def _validation(network: Network, job: Job) -> Validation:
    """Score through the device's own preprocessing, decoding and NMS."""
    records = job.validation.records
    if not records:
        return Validation(dict)
    metric, detector = default_metric(records), Detector(KerasBackend(network), SCORING_CONF)

    def scores() -> dict[str, float]:
        return {f"val_map_{metric}": score_detections(records, detect_all(detector, records), metric).map}

    objects = sum(len(record.countable_names) for record in records)
    return Validation(scores, noise=0.5 / math.sqrt(objects))
