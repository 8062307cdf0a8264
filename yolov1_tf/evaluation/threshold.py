"""The confidence threshold with the best F1."""

from __future__ import annotations

from typing import Mapping, NamedTuple

import numpy as np

from yolov1_tf.evaluation.average_precision import Ranking

_CANDIDATES = np.arange(5, 96) / 100


class Threshold(NamedTuple):
    conf: float
    f1: float
    precision: float
    recall: float


def best_threshold(rankings: Mapping[str, Ranking]) -> Threshold:
    """Count all classes' objects together. Among thresholds that tie, the middle one leaves most room."""
    kept, correct = np.zeros((2, len(_CANDIDATES)))
    for ranking in rankings.values():
        passing = np.searchsorted(-ranking.score, -_CANDIDATES, side="right")
        kept, correct = kept + passing, correct + np.append(0, np.cumsum(ranking.correct))[passing]
    objects = sum(ranking.objects.sum() for ranking in rankings.values())
    f1 = 2 * correct / (kept + objects)
    ties = np.flatnonzero(f1 == f1.max())
    best = ties[len(ties) // 2]
    return Threshold(
        *map(float, (_CANDIDATES[best], f1[best], correct[best] / max(kept[best], 1), correct[best] / objects))
    )
