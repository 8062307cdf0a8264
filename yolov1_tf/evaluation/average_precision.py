"""Average precision: PASCAL VOC's at IoU 0.5, and COCO's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Collection, Dict, List, NamedTuple, Sequence

import numpy as np

from yolov1_edge.boxes import pairwise_iou
from yolov1_edge.detections import Detections
from yolov1_edge.errors import InputError, unknown_name
from yolov1_tf.datasets.record import Record

METRICS = {
    "voc07": "11-point AP at IoU 0.5",
    "voc12": "all-point AP at IoU 0.5",
    "coco": "101-point AP, averaged over IoU 0.5 to 0.95",
}
_RECALL_LEVELS = {"voc07": np.arange(11) / 10, "coco": np.linspace(0, 1, 101)}
MATCH_IOU = 0.5


class Ranking(NamedTuple):
    """One class's detections over a data set, best first, without those that hit a difficult object."""

    score: np.ndarray
    correct: np.ndarray
    image: np.ndarray
    objects: np.ndarray  # How many objects each image has.
    row: np.ndarray | None = None  # Each detection's position among its image's.

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Return recall and precision after each detection."""
        hits = np.cumsum(self.correct)
        return hits / self.objects.sum(), hits / np.arange(1, len(hits) + 1)


Rankings = Dict[str, List[Ranking]]  # For each class, one for each IoU that the metric tries.


@dataclass(frozen=True)
class Score:
    metric: str
    ap: dict[str, float]

    @property
    def map(self) -> float:
        return sum(self.ap.values()) / len(self.ap)

    def to_dict(self) -> dict[str, Any]:
        return {"metric": self.metric, "map": self.map, "ap": self.ap}


def default_metric(records: Sequence[Record]) -> str:
    """VOC2007's published figures are 11-point; everything since uses the whole curve."""
    return "voc07" if all(record.path.resolve().parent.parent.name == "VOC2007" for record in records) else "voc12"


def countable_classes(records: Sequence[Record]) -> list[str]:
    names = sorted({name for record in records for name in record.countable_names})
    if not names:
        raise InputError("These images have no labelled objects to score against. Choose another --split.")
    return names


def rank(records: Sequence[Record], found: Sequence[Detections], classes: Collection[str] = ()) -> dict[str, Ranking]:
    """Match detections to objects as the VOC devkit does, for `classes` or else all that have a countable object."""
    names = sorted(classes) or countable_classes(records)
    ids = {name: number for number, name in enumerate(names)}
    translations: dict[tuple[str, ...], np.ndarray] = {}
    objects = np.zeros((len(names), len(records)), np.int32)
    columns = []
    for image, (record, detections) in enumerate(zip(records, found)):
        if detections.class_names not in translations:
            translations[detections.class_names] = np.array([ids.get(name, -1) for name in detections.class_names], int)
        label = translations[detections.class_names][detections.class_id]
        true_label = np.array([ids.get(name, -1) for name in record.names], int)
        np.add.at(objects[:, image], true_label[~record.difficult & (true_label >= 0)], 1)
        correct, counted = np.zeros(len(label), bool), np.ones(len(label), bool)
        if len(true_label):
            overlap = pairwise_iou(detections.xyxy, record.xyxy) * (label[:, None] == true_label)
            target, hit = overlap.argmax(axis=1), overlap.max(axis=1) >= MATCH_IOU
            counted = ~(hit & record.difficult[target])
            # Detections come best first, so the first to hit an object finds it and the rest are duplicates.
            correct[np.flatnonzero(hit)[np.unique(target[hit], return_index=True)[1]]] = True
        rows = np.flatnonzero(counted)
        columns.append((label[rows], detections.confidence[rows], correct[rows], np.full(len(rows), image), rows))
    label, score, correct, images, positions = map(np.concatenate, zip(*columns))
    rankings = {}
    for name, number in ids.items():
        rows = np.flatnonzero(label == number)
        rows = rows[np.argsort(-score[rows], kind="stable")]
        rankings[name] = Ranking(score[rows], correct[rows], images[rows], objects[number], positions[rows])
    return rankings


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
