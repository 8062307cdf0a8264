"""What a confidence threshold costs in misses and false alarms, and the threshold with the best F1."""

from __future__ import annotations

from typing import Mapping, NamedTuple

import numpy as np

from yolov1_tf.evaluation.matching import Ranking

CANDIDATES = np.arange(5, 96) / 100


class Threshold(NamedTuple):
    conf: float
    f1: float
    precision: float
    recall: float


class Costs(NamedTuple):
    """How many objects of all classes are found and missed at each threshold, and how many detections are wrong."""

    conf: np.ndarray
    found: np.ndarray
    misses: np.ndarray
    false_alarms: np.ndarray


def threshold_costs(rankings: Mapping[str, Ranking], thresholds: np.ndarray = CANDIDATES) -> Costs:
    kept, found = np.zeros((2, len(thresholds)), int)
    for ranking in rankings.values():
        passing = np.searchsorted(-ranking.score, -thresholds.astype(ranking.score.dtype), side="right")
        kept += passing
        found += np.append(0, np.cumsum(ranking.correct))[passing]
    objects = sum(ranking.objects.sum() for ranking in rankings.values())
    return Costs(thresholds, found, objects - found, kept - found)


def best_threshold(rankings: Mapping[str, Ranking]) -> Threshold:
    """Count all classes' objects together. Among thresholds that tie, the middle one leaves most room."""
    conf, found, misses, false_alarms = threshold_costs(rankings)
    f1 = 2 * found / (2 * found + misses + false_alarms)
    precision, recall = found / np.maximum(found + false_alarms, 1), found / (found + misses)
    ties = np.flatnonzero(f1 == f1.max())
    best = ties[len(ties) // 2]
    return Threshold(*(float(column[best]) for column in (conf, f1, precision, recall)))
