"""`--keep`: adding classes to a model that goes on finding some of its old ones, with no old data.

The run trains an ordinary detector for the new classes on the frozen backbone. The files that it saves join that
detector's head with the starting model's own, which has not changed.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

import numpy as np

from yolov1_edge.errors import InputError, check_classes
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.record import Dataset, Record
from yolov1_tf.loading import float_model_path
from yolov1_tf.runs.settings import Settings

WHOLE_BACKBONE = 32


def settings_for_keeping(settings: Settings) -> Settings:
    """Refuse what would change the kept classes' boxes, and freeze all that they depend on."""
    weights = settings.starting_weights
    if not weights:
        raise InputError("--keep needs a trained model to keep classes of. Give one with --weights, or omit both.")
    source = ModelSpec.read(float_model_path(weights))
    check_classes(settings.keep, source.class_names)
    if source.coding != "logit" or settings.recipe == "paper":
        raise InputError("--keep works with the edge recipe, on a model that was trained with it. Omit --keep.")
    if settings.model not in (None, source.architecture):
        raise InputError(f"--keep leaves the layers of {weights} as they are. Omit --model.")
    return replace(settings, freeze=WHOLE_BACKBONE)


def without_classes(data: Dataset, kept: Sequence[str]) -> Dataset:
    """The starting model's head finds the kept classes, so to the new head they are background."""
    return replace(
        data,
        records=[_without_objects(record, kept) for record in data.records],
        class_names=tuple(name for name in data.class_names if name not in kept),
    )


def _without_objects(record: Record, names: Sequence[str]) -> Record:
    stays = np.array([name not in names for name in record.names], bool)
    others = tuple(name for name in record.names if name not in names)
    return replace(record, xyxy=record.xyxy[stays], names=others, difficult=record.difficult[stays])
