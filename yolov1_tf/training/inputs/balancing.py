"""Spending the training time on what mAP counts: every class alike, and objects that are large enough to see."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Sequence

import numpy as np

from yolov1_tf.datasets.record import Catalog, Record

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


def shared_out(repeats: Sequence[int], sources: Sequence[int], shares: Sequence[float]) -> list[int]:
    """Scale each source's repeats so that the sources come up in these shares. Every image still comes up."""
    totals = np.bincount(sources, repeats, len(shares))
    weights = np.asarray(repeats) * np.take(shares, sources) / totals[sources]
    # Rounding the running total, rather than each weight, keeps the shares exact.
    running = np.floor(np.cumsum(weights / weights.min()) + 1e-6).astype(int)
    return np.diff(running, prepend=0).tolist()


def source_numbers(records: Sequence[Record], catalogs: Sequence[Catalog], sources: Sequence[str]) -> list[int]:
    """Return each record's place in `sources`. One source may have several catalogs, as a VOCdevkit's years are."""
    folders = [Path(source).parent if Path(source).is_file() else Path(source) for source in sources]
    number_of_image = {}
    for catalog in catalogs:
        nearest = next(folder for folder in (catalog.root, *catalog.root.parents) if folder in folders)
        number_of_image.update(dict.fromkeys(catalog.readers, folders.index(nearest)))
    return [number_of_image[record.path] for record in records]
