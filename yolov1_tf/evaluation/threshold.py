"""What a confidence threshold costs in misses and false alarms, and which threshold to use."""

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

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.found / (2 * self.found + self.misses + self.false_alarms)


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
    costs = threshold_costs(rankings)
    (conf, found, misses, false_alarms), f1 = costs, costs.f1
    precision, recall = found / np.maximum(found + false_alarms, 1), found / (found + misses)
    ties = np.flatnonzero(f1 == f1.max())
    best = ties[len(ties) // 2]
    return Threshold(*(float(column[best]) for column in (conf, f1, precision, recall)))


def default_threshold(rankings: Mapping[str, Ranking]) -> float:
    """Go halfway from the best threshold to the highest whose F1 is within one standard error of the best.

    Labelled photos mostly hold an object, so they show far fewer chances of a false alarm than a camera will meet.
    """
    costs, best = threshold_costs(rankings), best_threshold(rankings)
    error = np.sqrt(best.f1 * (1 - best.f1) / (costs.found[0] + costs.misses[0]))
    highest = costs.conf[costs.f1 >= best.f1 - error].max()
    return round(float(best.conf + highest) / 2, 2)
