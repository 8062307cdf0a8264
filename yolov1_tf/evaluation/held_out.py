"""Which images a model may be judged on: those that it was not trained on."""

from __future__ import annotations

import itertools
import logging
import random
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Sequence

import numpy as np

from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.reading import TRAINING, read_images, split_images
from yolov1_tf.datasets.record import Catalog, Dataset, Record
from yolov1_tf.datasets.seen import Seen
from yolov1_tf.evaluation.wording import counted
from yolov1_tf.runs.folder import Run

log = logging.getLogger(__name__)


class Memory(NamedTuple):
    """All that can be known of the images that one model was trained on. It is false if that is nothing."""

    seen: Seen
    # A run from before models carried `seen` lists paths. These are the ones that no longer exist, each from its data
    # set's folder down, by which the images are known in the data's new place.
    moved: frozenset[tuple[str, ...]] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.seen or self.moved)

    def recognises(self, records: Sequence[Record]) -> np.ndarray:
        known = self.seen.recognises(records)
        for length in set(map(len, self.moved)):
            known |= np.array([record.path.parts[-length:] in self.moved for record in records], bool)
        return known


def memory_of(model: Path, spec: ModelSpec) -> Memory:
    """Read what the model's file records, or else what the run folder around it does."""
    seen, run = Seen.from_text(spec.seen, model), Run(model.parent)
    if seen or not (recorded := run.split):
        return Memory(seen)
    trained = [Path(image) for image in recorded["train"]]
    sources = [Path(source) for source in run.settings.data] if run.started else []
    folders = [source.parent if source.suffix.lower() in (".yaml", ".yml") else source for source in sources]
    moved = (_place_in(folders, image) for image in trained if not image.exists())
    return Memory(Seen.of_files(trained), frozenset(moved))


def _place_in(folders: Sequence[Path], image: Path) -> tuple[str, ...]:
    for folder in folders:
        with suppress(ValueError):
            return image.relative_to(folder).parts
    return image.parts[-3:]  # A data.yaml may point outside its folder.


def validation_data(model: Path, spec: ModelSpec, catalogs: Sequence[Catalog], most: int) -> Dataset:
    """Return up to `most` annotated images, in a fixed random order, on which to check a model or choose its threshold.

    The model was trained on none of them, and none is from a test split. They are what its run validated on. In data
    that the run did not use, they are the `val` split, or else whatever training held out of the training split.
    """
    memory, run = memory_of(model, spec), Run(model.parent)
    validated = set((run.split or {}).get("validation", []))
    dataset, left_out = Dataset(), 0
    for catalog in catalogs:
        tested = set(split_images(catalog, "test") or []) - set(_training_images(catalog))
        own = [image for image in catalog.readers if str(image) in validated and image not in tested]
        candidates = read_images(catalog, own or split_images(catalog, "val") or [])
        known = memory.recognises(candidates.records)
        left_out += int(known.sum())
        if memory and not own and (known.any() or not candidates.records):
            rest = read_images(catalog, _training_images(catalog))
            if memory.recognises(rest.records).any():  # Or else all of it is needed for calibration.
                candidates += rest
                known = memory.recognises(candidates.records)
        # Each source is cut down first, so that a large one cannot crowd out the others.
        dataset += replace(candidates, records=_draw(list(itertools.compress(candidates.records, ~known)), most))
    if left_out:
        log.info("Leaving out %s that the model was trained on.", counted(left_out, "validation image"))
    return replace(dataset, records=_draw(dataset.records, most))


def _draw(records: list[Record], most: int) -> list[Record]:
    return random.Random(0).sample(records, min(most, len(records)))


def _training_images(catalog: Catalog) -> list[Path]:
    return next(filter(None, (split_images(catalog, name) for name in TRAINING)), [])
