"""Choosing the images that a score is taken on, and accounting for those that are left out."""

from __future__ import annotations

import itertools
import logging
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Mapping, Sequence

import numpy as np

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.reading import SCORING, Data, open_catalogs, read_split, report_problems, split_images
from yolov1_tf.datasets.record import Catalog, Record
from yolov1_tf.evaluation.held_out import Memory
from yolov1_tf.evaluation.wording import counted, listed

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScoredImages:
    """The images of a score, with what a reader of that score must be told about them."""

    records: list[Record]
    class_names: tuple[str, ...] = ()
    seen_left_out: int = 0
    unusable: tuple[str, ...] = ()  # Why each such image was left out.
    trained_on: Mapping[str, int] = field(default_factory=dict)  # How many of `records` each model has seen.
    unchecked: tuple[str, ...] = ()  # The models of which that cannot be known.

    def without(self, unreadable: Mapping[Path, str]) -> ScoredImages:
        """Leave out the images with these paths, for these reasons."""
        for reason in unreadable.values():
            log.warning("Left out: %s", reason)
        records = [record for record in self.records if record.path not in unreadable]
        unusable = (*self.unusable, *unreadable.values())
        _check_mostly_usable(len(records) + self.seen_left_out, unusable)
        if not records:
            raise InputError(f"No image is left to score. {unusable[0]}")
        return replace(self, records=records, unusable=unusable)

    @property
    def warnings(self) -> list[str]:
        """Say why the scores may be too high."""
        trained = [
            f"{model} was trained on {count} of these {len(self.records)} images, so it will score lower on new ones."
            for model, count in self.trained_on.items()
        ]
        unchecked = [
            f"{model} does not record which images were trained on. If these were, the scores are too high."
            for model in self.unchecked
        ]
        return trained + unchecked

    @property
    def summary(self) -> str:
        text = f"Scored on {counted(len(self.records), 'image')}."
        if self.seen_left_out:
            text += f" Left out {counted(self.seen_left_out, 'image')} used in training."
        if self.unusable:
            text += f" Left out {counted(len(self.unusable), 'image')} that cannot be read."
        return text

    def to_dict(self) -> dict[str, Any]:
        left_out = {"trained_on": self.seen_left_out, "unreadable": len(self.unusable)}
        return {"images": len(self.records), "left_out": left_out}

    def trained_on_by(self, model: str) -> int | None:
        return None if model in self.unchecked else self.trained_on.get(model, 0)


def choose_images(data: Data, split: str | None, memories: Mapping[str, Memory]) -> ScoredImages:
    """Read the split to score on, less the images that any of the models was trained on.

    A split that is asked for by name, and is mostly training images, is kept whole, and the result says so.
    """
    catalogs = open_catalogs(data, allow_only_photos=True)
    if split is None:
        catalogs = _without_untested_years(catalogs)
    stand_in = split in (None, "val") and _give_val_splits(catalogs)
    dataset = read_split(catalogs, split, SCORING)
    report_problems(dataset.problems)
    records = dataset.records
    unusable = tuple(problem.message for problem in dataset.problems if problem.kind == "image")
    _check_mostly_usable(len(records), unusable)

    # A test split is taken to be apart from training, unless a model's memory says otherwise.
    tested = {image for catalog in catalogs for image in split_images(catalog, "test") or []}
    apart = all(record.path in tested for record in records)
    unchecked = tuple(model for model, memory in memories.items() if not memory and not apart)
    images = ScoredImages(records, dataset.class_names, unusable=unusable, unchecked=unchecked)

    known = {model: memory.recognises(records) for model, memory in memories.items()}
    trained_on = {model: int(each.sum()) for model, each in known.items() if each.any()}
    if not trained_on:
        return images
    seen = np.any(list(known.values()), axis=0)
    labelled = np.array([bool(record.names) for record in records])
    share_seen = seen[labelled].mean() if labelled.any() else seen.mean()
    if split and not stand_in and share_seen > 0.5:
        return replace(images, trained_on=trained_on)
    if share_seen == 1:
        raise InputError(
            f"These images were all used to train {listed(trained_on)}, so a score on them would mislead. "
            "Give --data other images, or score these regardless by naming their split, as in --split all."
        )
    return replace(images, records=list(itertools.compress(records, ~seen)), seen_left_out=int(seen.sum()))


def _without_untested_years(catalogs: Sequence[Catalog]) -> list[Catalog]:
    """VOC2012's test labels are not public. By custom, a devkit with both years is scored on VOC2007's test alone."""
    years = [catalog for catalog in catalogs if re.fullmatch(r"VOC\d{4}", catalog.root.name)]
    untested = [year for year in years if not split_images(year, "test")]
    if len(untested) == len(years):
        return list(catalogs)
    for year in untested:
        log.info("Not reading %s, which has no test split.", year.root)
    return [catalog for catalog in catalogs if catalog not in untested]


def _give_val_splits(catalogs: Sequence[Catalog]) -> bool:
    """Let all of a data set serve as `val` if it has no split to score on. Returns whether any needed that."""
    unsplit = [
        catalog
        for catalog in catalogs
        if not catalog.missing_splits and not any(split_images(catalog, name) for name in SCORING)
    ]
    for catalog in unsplit:
        log.info("%s has no test or val split, so its images that were not trained on serve as val.", catalog.root)
        catalog.splits["val"] = list(catalog.readers)
    return bool(unsplit)


def _check_mostly_usable(usable: int, unusable: Sequence[str]) -> None:
    if len(unusable) > usable:
        raise InputError(f"Most of these images cannot be used; `yolov1 data check` names them all. {unusable[0]}")
