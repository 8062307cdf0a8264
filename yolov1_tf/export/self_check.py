"""Checking a converted file against its original, through the code that the device runs."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace
from typing import NamedTuple, Sequence

import numpy as np

from yolov1_edge.detections import Detections
from yolov1_edge.detector import DEFAULT_CONF, Detector
from yolov1_edge.spec import ModelSpec
from yolov1_edge.tiling import Tiling
from yolov1_tf.datasets.record import Record
from yolov1_tf.evaluation.agreement import Agreement, measure_agreement
from yolov1_tf.evaluation.analysis import Analysis, analyse
from yolov1_tf.evaluation.average_precision import Score, default_metric
from yolov1_tf.evaluation.bootstrap import Change, ap_changes
from yolov1_tf.evaluation.scoring import SCORING_CONF, detect_all
from yolov1_tf.evaluation.threshold import default_threshold
from yolov1_tf.export.calibration import samples_of
from yolov1_tf.export.images import Images
from yolov1_tf.export.int8.output_ranges import CONFIDENCE_FLOOR, channel_kinds, constant_channels

MAX_OUTPUT_ERROR = 0.5
MIN_AGREEMENT = 0.6
DISAGREEMENT_PER_POINT = 0.02  # About this share of the boxes changes for each point of mAP that is lost.
_ENOUGH_BOXES = 10  # Of one model.
_PROBES = 16  # Inputs on which the raw outputs are compared.
_MAX_NETWORK_RUNS = 1500  # A tiled frame takes dozens.


class Result(NamedTuple):
    """How a converted file did. The figures that need labels are None without them."""

    output_error: float  # The worst kind of output's RMS error, in units of its own spread.
    agreement: Agreement
    before: Score | None = None
    after: Score | None = None
    change: Change | None = None  # Only where the loss is over the limit, since the interval is slow to find.
    best_conf: float | None = None

    @property
    def strays(self) -> bool:
        return self.agreement.share < MIN_AGREEMENT or not self.output_error <= MAX_OUTPUT_ERROR

    def loses_more_than(self, points: float) -> bool:
        """Whether a loss over the limit is beyond chance. Where labels cannot settle that, the boxes do."""
        if self.after and not self.change:
            return False
        if self.change and not self.change.is_noise:
            return True
        disputed = self.agreement.detections - self.agreement.matched
        surely_disputed = disputed - 2 * math.sqrt(disputed)  # Two standard deviations of a count.
        return surely_disputed > points * DISAGREEMENT_PER_POINT * self.agreement.detections

    def __str__(self) -> str:
        text = f"The raw outputs differ by {self.output_error:.1%}"
        if self.agreement.detections:
            text += f", and {self.agreement.matched} of {self.agreement.detections} boxes agree"
        if self.before and self.after:
            text += f". mAP ({self.before.metric}) goes from {100 * self.before.map:.1f} to {100 * self.after.map:.1f}"
        if self.change:
            text += f", a change of {self.change}"
        return f"{text}."


class SelfCheck:
    """Runs the float model once, and then judges any number of files against it.

    `original` is the model as it was trained, and sets the mAP to keep. `reference` is the float network that the file
    should equal. The two differ only where the conversion changes the input.
    """

    def __init__(self, original: Detector, reference: Detector, images: Images, max_drop: float) -> None:
        self._max_drop = max_drop
        self.records = _affordable(images.check, reference.spec)
        self.validation = self.records[: len(images.validation)]
        countable = {name for record in self.validation for name in record.countable_names}
        self.scored_classes = countable & set(original.spec.class_names)
        # A model that was trained with --keep has a threshold, which images without its kept classes cannot improve.
        may_choose = original.spec.conf is None or self.scored_classes == set(original.spec.class_names)
        self._chooses_threshold = images.surely_unseen and may_choose
        self._labelled_classes = list(countable.union(*(catalog.class_names for catalog in images.catalogs)))
        samples = (sample for record in self.records for sample in samples_of(record, reference.spec, most=4))
        self.probes = [sample.pixels for sample in itertools.islice(samples, _PROBES)]
        self._expected_values = _values(reference, self.probes)
        self._expected = _detect(reference, self.records)
        if self.has_labels:
            self._before = self._analyse(
                self._expected if original is reference else _detect(original, self.validation)
            )

    @property
    def has_labels(self) -> bool:
        """Whether the validation images show objects of the model's classes."""
        return bool(self.scored_classes)

    def output_error(self, converted: Detector) -> float:
        """`converted` must give the grid, so a standalone file is tried before its decoding is added."""
        return output_error(self._expected_values, _values(converted, self.probes), converted.spec)

    def judge(self, converted: Detector, output_error: float) -> Result:
        found = _detect(converted, self.records)
        agreement = measure_agreement(*_with_enough_boxes(self._expected, found))
        if not self.has_labels:
            return Result(output_error, agreement)
        before, after = self._before, self._analyse(found)
        change = None
        if 100 * (before.score.map - after.score.map) > self._max_drop:
            change, _ = ap_changes(before.rankings, after.rankings, before.score.metric)
        best_conf = default_threshold(after.at_half) if after.threshold.f1 and self._chooses_threshold else None
        return Result(output_error, agreement, before.score, after.score, change, best_conf)

    def _analyse(self, found: Sequence[Detections]) -> Analysis:
        """The data cannot judge a class that it does not label, so such detections do not count as false."""
        judged = [each[np.isin(each.class_name, self._labelled_classes)] for each in found[: len(self.validation)]]
        return analyse(self.validation, judged, default_metric(self.validation), self.scored_classes)


def output_error(expected: np.ndarray, actual: np.ndarray, spec: ModelSpec) -> float:
    """Compare two models' grids, leaving out the differences that no detection depends on."""
    kinds, varying = channel_kinds(spec), ~constant_channels(expected)
    floor = np.where(kinds == "confidence", CONFIDENCE_FLOOR[spec.coding], -np.inf).astype(np.float32)
    expected, actual = np.maximum(expected, floor), np.maximum(actual, floor)
    if spec.coding == "logit":  # A softmax ignores what all its classes share.
        class_sets = [classes[varying[classes]] for classes in spec.layout.positions().classes]
        for values, classes in itertools.product((expected, actual), filter(len, class_sets)):
            values[..., classes] -= values[..., classes].mean(axis=-1, keepdims=True)
    errors = []
    for kind in set(kinds.tolist()):
        # A barely trained output hardly varies, and an error under 0.01 moves no box.
        changing = expected[..., (kinds == kind) & varying]
        spread = max(changing.std() if changing.size else 0, 0.02)
        errors.append(np.sqrt(np.mean((actual - expected)[..., kinds == kind] ** 2)) / spread)
    return float(np.max(errors))


def _with_enough_boxes(*both: Sequence[Detections]) -> Sequence[Sequence[Detections]]:
    """Agreement counts boxes that score 0.25. Where the first model has too few, scale every score until it has."""
    scores = np.sort(np.concatenate([found.confidence for found in both[0]]))[::-1]
    usable = scores[scores >= 2 * SCORING_CONF][:_ENOUGH_BOXES]  # A box's partner may score half as much.
    if not len(usable) or usable[-1] >= DEFAULT_CONF:
        return both
    factor = 1.0001 * DEFAULT_CONF / usable[-1]
    return [[replace(found, confidence=factor * found.confidence) for found in model] for model in both]


def _affordable(records: Sequence[Record], spec: ModelSpec) -> list[Record]:
    """Return as many of the first images as can be checked in a reasonable time."""
    runs = np.cumsum([Tiling(record.size_wh, spec.input_hw, spec.tile).count if spec.tile else 1 for record in records])
    return list(records[: max(1, int((runs <= _MAX_NETWORK_RUNS).sum()))])


def _detect(detector: Detector, records: Sequence[Record]) -> list[Detections]:
    return detect_all(detector.with_conf(SCORING_CONF), records)


def _values(detector: Detector, pixels: Sequence[np.ndarray]) -> np.ndarray:
    return detector.decoder.values(detector.infer(pixels))
