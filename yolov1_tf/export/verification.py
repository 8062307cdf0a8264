"""Checking a converted file against its original, through the device's code."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from yolov1_edge.detections import Detections
from yolov1_edge.detector import DEFAULT_IOU, Detector
from yolov1_edge.parallel import batched
from yolov1_edge.spec import ModelSpec
from yolov1_tf.evaluation.agreement import Agreement, measure_agreement
from yolov1_tf.evaluation.average_precision import Score, default_metric, rank, score_rankings
from yolov1_tf.evaluation.scoring import SCORING_CONF
from yolov1_tf.evaluation.threshold import best_threshold
from yolov1_tf.export.calibration import Sample
from yolov1_tf.export.output_ranges import CONFIDENCE_FLOOR, channel_kinds

MAX_OUTPUT_ERROR = 0.5
MIN_MATCHED = 0.6
_ENOUGH_DETECTIONS = 10


class Trial(NamedTuple):
    """One model on the check images."""

    values: np.ndarray  # Its output grids, dequantized.
    found: list[Detections]
    score: Score | None  # On the images with labels, for the classes that the model knows.
    best_conf: float | None


class Check(NamedTuple):
    original: Trial
    converted: Trial
    agreement: Agreement
    output_error: float  # The worst kind of output's RMS error, in units of its own spread.

    @property
    def broken(self) -> bool:
        lost = self.agreement.detections >= _ENOUGH_DETECTIONS and self.agreement.share < MIN_MATCHED
        return lost or not self.output_error <= MAX_OUTPUT_ERROR

    def __str__(self) -> str:
        agreement, before, after = self.agreement, self.original.score, self.converted.score
        text = f"{agreement.matched} of {agreement.detections} detections agree, "
        text += f"and outputs differ by {self.output_error:.1%}"
        if before and after:
            text += f". mAP ({before.metric}) goes from {100 * before.map:.1f} to {100 * after.map:.1f}"
        return text


def raw_outputs(detector: Detector, pixels: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([detector.infer(batch) for batch in batched(pixels, detector.backend.batch_size)])


def run_trial(detector: Detector, samples: Sequence[Sample]) -> Trial:
    outputs, decoder = raw_outputs(detector, [sample.pixels for sample in samples]), detector.decoder
    found = [decoder.detections(raw, each.placement, SCORING_CONF, DEFAULT_IOU) for raw, each in zip(outputs, samples)]
    records = [sample.labels for sample in samples if sample.labels]
    known = {name for record in records for name in record.countable_names} & {*detector.spec.class_names}
    if not known:
        return Trial(decoder.values(outputs), found, None, None)
    rankings = rank(records, [each for each, sample in zip(found, samples) if sample.labels], known)
    threshold = best_threshold(rankings)
    score = score_rankings({name: [ranking] for name, ranking in rankings.items()}, default_metric(records))
    return Trial(decoder.values(outputs), found, score, threshold.conf if threshold.f1 else None)


def check(original: Trial, converted: Trial, spec: ModelSpec) -> Check:
    kinds = channel_kinds(spec)
    floor = np.where(kinds == "confidence", CONFIDENCE_FLOOR[spec.coding], -np.inf).astype(np.float32)
    expected, actual = (np.maximum(trial.values, floor) for trial in (original, converted))
    if spec.coding == "logit":  # A softmax ignores what all classes share.
        for values in (expected, actual):
            values[..., kinds == "class"] -= values[..., kinds == "class"].mean(axis=-1, keepdims=True)
    errors = [
        # A barely trained output hardly varies, and an error under 0.01 moves no box.
        np.sqrt(np.mean((actual - expected)[..., kinds == kind] ** 2)) / max(expected[..., kinds == kind].std(), 0.02)
        for kind in set(kinds.tolist())
    ]
    return Check(original, converted, measure_agreement(original.found, converted.found), float(np.max(errors)))
