"""Checking a converted file against its original, through the device's code."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from yolov1_edge.boxes import pairwise_iou
from yolov1_edge.detector import DEFAULT_CONF, DEFAULT_IOU, Detector
from yolov1_edge.parallel import batched
from yolov1_edge.preprocessing import Placement
from yolov1_tf.export.output_ranges import CONFIDENCE_FLOOR, channel_kinds

MAX_OUTPUT_ERROR = 0.5
MIN_MATCHED = 0.6
_ENOUGH_DETECTIONS = 10


class Agreement(NamedTuple):
    output_error: float  # The worst kind of output's RMS error, in units of its own spread.
    detections: int  # Confident detections of either model.
    matched: int  # Those that the other model also makes.

    @property
    def broken(self) -> bool:
        lost = self.detections >= _ENOUGH_DETECTIONS and self.matched < MIN_MATCHED * self.detections
        return lost or not self.output_error <= MAX_OUTPUT_ERROR

    def __str__(self) -> str:
        return f"{self.matched} of {self.detections} detections agree, and outputs differ by {self.output_error:.1%}"


def raw_outputs(detector: Detector, pixels: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([detector.infer(batch) for batch in batched(pixels, detector.backend.batch_size)])


def measure_agreement(original: Detector, converted: Detector, pixels: Sequence[np.ndarray]) -> Agreement:
    outputs = [(detector.decoder, raw_outputs(detector, pixels)) for detector in (original, converted)]
    kinds = channel_kinds(original.spec)
    floor = np.where(kinds == "confidence", CONFIDENCE_FLOOR[original.spec.coding], -np.inf)
    expected, actual = (np.maximum(decoder.values(raw), floor) for decoder, raw in outputs)
    errors = [
        # A barely trained output hardly varies, and an error under 0.01 moves no box.
        np.sqrt(np.mean((actual - expected)[..., kinds == kind] ** 2)) / max(expected[..., kinds == kind].std(), 0.02)
        for kind in set(kinds.tolist())
    ]
    detections = matched = 0
    for index in range(len(pixels)):
        # A box that merely crosses the threshold is no disagreement, so its partner may score half as much.
        found = [
            decoder.detections(raw[index], Placement((1, 1)), DEFAULT_CONF / 2, DEFAULT_IOU) for decoder, raw in outputs
        ]
        for own, other in (found, found[::-1]):
            confident = own[own.confidence >= DEFAULT_CONF]
            same = (pairwise_iou(confident.xyxy, other.xyxy) >= 0.5) & (confident.class_id[:, None] == other.class_id)
            detections += len(confident)
            matched += int(same.any(axis=1).sum())
    return Agreement(float(np.max(errors)), detections, matched)
