"""Spending the training time on what mAP counts: every class alike, and objects that are large enough to see."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from typing import Sequence

from yolov1_tf.datasets.record import Record

MAX_REPEATS = 4


def mark_small_objects(records: Sequence[Record], min_size: float) -> list[Record]:
    """Mark them difficult rather than drop them, so that they are not taught as background."""
    return [replace(record, difficult=record.difficult | (record.sizes < min_size)) for record in records]


def balancing_repeats(records: Sequence[Record]) -> list[int]:
    """Return how often to show each image: the root of how much rarer its rarest class is than the commonest."""
    counts = Counter(name for record in records for name in record.countable_names)
    most = max(counts.values(), default=1)
    rarest = (min((counts[name] for name in record.countable_names), default=most) for record in records)
    return [min(MAX_REPEATS, round(math.sqrt(most / count))) for count in rarest]
