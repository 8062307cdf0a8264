"""The paper's error analysis (section 4.2, after Hoiem et al., 2012)."""

from __future__ import annotations

from collections import Counter
from typing import Mapping, Sequence

import numpy as np

from yolov1_edge.boxes import pairwise_iou
from yolov1_edge.detections import Detections
from yolov1_edge.errors import check_classes
from yolov1_tf.datasets.record import Record
from yolov1_tf.evaluation.matching import LOOSE_IOU, Ranking

KINDS = ("correct", "localization", "similar", "other", "background")
VOC_GROUPS = (
    ("aeroplane", "bicycle", "boat", "bus", "car", "motorbike", "train"),
    ("bird", "cat", "cow", "dog", "horse", "person", "sheep"),
    ("chair", "diningtable", "sofa"),
    ("aeroplane", "bird"),
)


def check_groups(groups: Sequence[Sequence[str]], class_names: Sequence[str]) -> None:
    for group in groups:
        check_classes(group, class_names)


def error_kinds(
    records: Sequence[Record],
    found: Sequence[Detections],
    rankings: Mapping[str, Ranking],
    groups: Sequence[Sequence[str]] = (),
) -> dict[str, dict[str, int]]:
    """Count each of KINDS among a class's top N detections, where N is the number of its objects.

    A second box on an object that is already found counts as poor localization.
    """
    counts = {}
    for name, ranking in rankings.items():
        assert ranking.row is not None
        similar = {other for group in groups or VOC_GROUPS if name in group for other in group}
        correct = ranking.correct[: ranking.objects.sum()]
        tally = Counter(correct=int(correct.sum()))
        for position in np.flatnonzero(~correct):
            record, box = records[ranking.image[position]], found[ranking.image[position]].xyxy[ranking.row[position]]
            touched = {record.names[at] for at in np.flatnonzero(pairwise_iou(box[None], record.xyxy)[0] > LOOSE_IOU)}
            causes = (name in touched, touched & similar, touched, True)
            tally[next(kind for kind, applies in zip(KINDS[1:], causes) if applies)] += 1
        counts[name] = {kind: tally[kind] for kind in KINDS}
    return counts


def mean_shares(counts: Mapping[str, Mapping[str, int]]) -> dict[str, float]:
    """Average over the classes that have detections, as the paper's figure 4 does."""
    shares = [np.divide(list(each.values()), sum(each.values())) for each in counts.values() if any(each.values())]
    return dict(zip(KINDS, np.mean(shares or [np.zeros(len(KINDS))], axis=0).tolist()))
