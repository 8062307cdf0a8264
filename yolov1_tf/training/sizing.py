"""Choosing the input size from the objects' sizes."""

from __future__ import annotations

import logging
from collections import defaultdict
from dataclasses import replace

import numpy as np

from yolov1_edge.detector import DEFAULT_MODEL
from yolov1_tf.datasets.record import Dataset
from yolov1_tf.models.presets import PRESETS
from yolov1_tf.runs.settings import Settings

log = logging.getLogger(__name__)

EDGE_SIZES = (min(PRESETS[DEFAULT_MODEL].input_hw), 320, 384)  # The default model's shorter side, then squares.
_TYPICAL = 10  # A class needs this many objects to have a typical size.


def fitted_size(data: Dataset) -> int:
    """Return the smallest edge input at which every class's typical object spans a cell and a half."""
    sides = defaultdict(list)
    for record in data.records:
        for name, share in zip(record.names, record.sizes.tolist()):
            sides[name].append(share)
    smallest = min((np.median(shares) for shares in sides.values() if len(shares) >= _TYPICAL), default=1)
    return next((size for size in EDGE_SIZES if smallest * size >= 1.5 * PRESETS[DEFAULT_MODEL].stride), EDGE_SIZES[-1])


def with_fitted_size(settings: Settings, data: Dataset) -> Settings:
    """Enlarge the default model's input for small objects. A size that was asked for, or inherited, stays."""
    if settings.size or settings.weights not in (None, "none") or settings.model not in (None, DEFAULT_MODEL):
        return settings
    size = fitted_size(data)
    if size == EDGE_SIZES[0]:
        return settings
    log.info("Some classes are small, so the input is %d pixels. --size %d is faster.", size, EDGE_SIZES[0])
    return replace(settings, size=str(size))
