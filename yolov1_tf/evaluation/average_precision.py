"""Average precision: PASCAL VOC's at IoU 0.5, and COCO's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Collection, Sequence

import numpy as np

from yolov1_edge.detections import Detections
from yolov1_edge.errors import unknown_name
from yolov1_tf.datasets.record import Record
from yolov1_tf.evaluation.matching import Rankings, countable_classes, rank

METRICS = {
    "voc07": "11-point AP at IoU 0.5",
    "voc12": "all-point AP at IoU 0.5",
    "coco": "101-point AP, averaged over IoU 0.5 to 0.95",
}
_RECALL_LEVELS = {"voc07": np.arange(11) / 10, "coco": np.linspace(0, 1, 101)}


@dataclass(frozen=True)
class Score:
    metric: str
    ap: dict[str, float]

    @property
    def map(self) -> float:
        return sum(self.ap.values()) / len(self.ap)

    def over(self, classes: Collection[str]) -> Score:
        return Score(self.metric, {name: ap for name, ap in self.ap.items() if name in classes})

    def to_dict(self) -> dict[str, Any]:
        return {"metric": self.metric, "map": self.map, "ap": self.ap}


def default_metric(records: Sequence[Record]) -> str:
    """VOC2007's published figures are 11-point; everything since uses the whole curve."""
    labelled = {record.path.parent: record.path for record in records if record.names}  # One image a folder.
    return "voc07" if {image.resolve().parent.parent.name for image in labelled.values()} == {"VOC2007"} else "voc12"


def average_precision(recall: np.ndarray, precision: np.ndarray, metric: str) -> float:
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    if metric in _RECALL_LEVELS:
        return float(np.append(envelope, 0)[np.searchsorted(recall, _RECALL_LEVELS[metric])].mean())
    return float(np.diff(recall, prepend=0) @ envelope)


def rank_for(
    metric: str, records: Sequence[Record], found: Sequence[Detections], classes: Collection[str] = ()
) -> Rankings:
    if metric not in METRICS:
        raise unknown_name("metric", metric, METRICS)
    if metric == "coco":
        from yolov1_tf.evaluation.coco import rank_as_coco

        return rank_as_coco(records, found, sorted(classes) or countable_classes(records))
    return {name: [ranking] for name, ranking in rank(records, found, classes).items()}


def score_rankings(rankings: Rankings, metric: str) -> Score:
    ap = {name: [average_precision(*ranking.curve(), metric) for ranking in each] for name, each in rankings.items()}
    return Score(metric, {name: sum(values) / len(values) for name, values in ap.items()})


def score_detections(records: Sequence[Record], found: Sequence[Detections], metric: str) -> Score:
    return score_rankings(rank_for(metric, records, found), metric)
