"""Everything that is measured on one model's detections alone."""

from __future__ import annotations

from typing import Any, Collection, NamedTuple, Sequence

from yolov1_edge.detections import Detections
from yolov1_tf.datasets.record import Record
from yolov1_tf.evaluation.average_precision import Rankings, Score, rank, rank_for, score_rankings
from yolov1_tf.evaluation.error_kinds import error_kinds, mean_shares
from yolov1_tf.evaluation.threshold import Threshold, best_threshold


class Analysis(NamedTuple):
    """Errors and the threshold are judged at IoU 0.5, whatever the metric."""

    score: Score
    rankings: Rankings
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
    rankings = rank_for(metric, records, found, classes)
    at_half = rank(records, found, classes) if metric == "coco" else {name: each[0] for name, each in rankings.items()}
    errors = error_kinds(records, found, at_half, similar)
    return Analysis(score_rankings(rankings, metric), rankings, errors, best_threshold(at_half))
