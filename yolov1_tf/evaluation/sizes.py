"""AP for small, medium and large objects."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple, Sequence

import numpy as np

from yolov1_tf.datasets.record import Record
from yolov1_tf.evaluation.analysis import Analysis
from yolov1_tf.evaluation.average_precision import average_precision
from yolov1_tf.evaluation.matching import relative_sizes

# An object's size is the root of its share of the image's area. The network sees every image at one size, so pixels
# would say less. Each band runs from its figure up to the next band's.
SIZE_BANDS = {"tiny": 0.0, "small": 0.04, "medium": 0.12, "large": 0.35}


class SizeScore(NamedTuple):
    objects: int
    map: float  # All-point, at IoU 0.5, over the classes that have an object of this size.


def band_of(sizes: np.ndarray) -> np.ndarray:
    """Return each size's position in SIZE_BANDS."""
    return np.searchsorted(list(SIZE_BANDS.values()), sizes, side="right") - 1


def scores_by_size(records: Sequence[Record], analysis: Analysis) -> dict[str, SizeScore]:
    """As in COCO, a band ignores the detections of other bands' objects, and false alarms of other sizes."""
    objects: Counter[tuple[str, int]] = Counter()
    for record in records:
        sizes = relative_sizes(record.xyxy[~record.difficult], record.size_wh)
        objects.update(zip(record.countable_names, band_of(sizes).tolist()))
    scores = {}
    for band, title in enumerate(SIZE_BANDS):
        counts = {name: objects[name, band] for name in analysis.score.ap if objects[name, band]}
        values = []
        for name, count in counts.items():
            ranking = analysis.at_half[name]
            assert ranking.size is not None
            inside = ranking._replace(correct=ranking.correct[band_of(ranking.size) == band], objects=np.array(count))
            values.append(average_precision(*inside.curve(), "voc12"))
        if values:
            scores[title] = SizeScore(sum(counts.values()), sum(values) / len(values))
    return scores
