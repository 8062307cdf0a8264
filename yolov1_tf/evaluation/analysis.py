"""The figures that `eval` and `compare` both give for a model's detections."""

from __future__ import annotations

from typing import Any, Collection, NamedTuple, Sequence

import numpy as np

from yolov1_edge.detections import Detections
from yolov1_tf.datasets.record import Record
from yolov1_tf.evaluation.average_precision import Score, rank_for, score_rankings
from yolov1_tf.evaluation.error_kinds import error_kinds, mean_shares
from yolov1_tf.evaluation.matching import Ranking, Rankings, countable_classes, rank
from yolov1_tf.evaluation.threshold import Threshold, best_threshold


class Analysis(NamedTuple):
    """Errors and the threshold are judged at IoU 0.5, whatever the metric."""

    score: Score
    rankings: Rankings
    at_half: dict[str, Ranking]  # At IoU 0.5. It also has the classes that were detected but have no object.
    errors: dict[str, dict[str, int]]
    threshold: Threshold

    @property
    def error_shares(self) -> dict[str, float]:
        return mean_shares(self.errors)

    def to_dict(self) -> dict[str, Any]:
        errors = {"errors": self.error_shares, "errors_by_class": self.errors}
        return {**self.score.to_dict(), **errors, "best_threshold": self.threshold._asdict()}

    def figures(self) -> dict[str, float]:
        """Return the figures beyond AP, under the titles that tables give them."""
        shares = {f"top detections: {kind}, %": 100 * share for kind, share in self.error_shares.items()}
        return {**shares, "best F1, %": 100 * self.threshold.f1}


def analyse(
    records: Sequence[Record],
    found: Sequence[Detections],
    metric: str,
    classes: Collection[str] = (),
    similar: Sequence[Sequence[str]] = (),
) -> Analysis:
    """Score `classes`, or else every class that has a countable object."""
    classes = sorted(classes) or countable_classes(records)
    at_half = rank(records, found, {*classes, *detected_classes(found)})
    scored = {name: at_half[name] for name in classes}
    if metric in ("voc07", "voc12"):
        rankings = {name: [ranking] for name, ranking in scored.items()}
    else:
        rankings = rank_for(metric, records, found, classes)
    errors = error_kinds(records, found, scored, similar)
    return Analysis(score_rankings(rankings, metric), rankings, at_half, errors, best_threshold(at_half))


def detected_classes(found: Sequence[Detections]) -> set[str]:
    return {each.class_names[number] for each in found for number in np.unique(each.class_id).tolist()}
