"""Choosing the images that a conversion learns from, and the others that check its result."""

from __future__ import annotations

import itertools
import logging
import random
from pathlib import Path
from typing import NamedTuple, Sequence

from yolov1_edge.errors import InputError
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.photo import PHOTO
from yolov1_tf.datasets.reading import (
    TRAINING,
    NoAnnotations,
    catalog_photos,
    choose_split,
    open_catalogs,
    read_images,
    report_problems,
    split_images,
)
from yolov1_tf.datasets.record import NO_OBJECTS, Catalog, Dataset, Record
from yolov1_tf.datasets.seen import Seen
from yolov1_tf.datasets.splitting import decode_all
from yolov1_tf.evaluation.held_out import Memory, memory_of, validation_data
from yolov1_tf.runs.folder import Run

log = logging.getLogger(__name__)

VALIDATION_IMAGES = 250
MIN_CHECK_IMAGES = 40


class Images(NamedTuple):
    """No image is in two of the three lists."""

    examples: list[Path]  # To calibrate and fine-tune on, in a fixed random order.
    validation: list[Record]  # Labelled, and not trained on. They measure mAP and choose the threshold.
    spare: list[Record]  # Where those are few, more on which to compare boxes. Their labels are not used.
    catalogs: list[Catalog]  # Where the labels are.
    memory: Memory  # What the model was trained on.
    surely_unseen: bool  # False if nothing records that, and the validation images were given as training images.

    @property
    def check(self) -> list[Record]:
        return self.validation + self.spare


def choose_images(
    model: Path, spec: ModelSpec, data: Sequence[str | Path], split: str | None, needs_examples: bool
) -> Images:
    """Draw on `data`, which may include plain folders of photos, and on the run that made `model`."""
    run = Run(model.parent)
    examples, catalogs = _sources(run, data, split)
    if needs_examples and not examples:
        reason = "the images of its run have moved" if run.split else "it is not in a run folder"
        raise InputError(f"Converting {model} needs example images, and {reason}. Give them with --data.")
    memory = _following_moves(memory_of(model, spec), catalogs)

    # Validation has the first choice. Where it would leave no examples, as with --split val, it takes half.
    validation = validation_data(model, spec, catalogs + _run_backgrounds(run), VALIDATION_IMAGES).records
    if needs_examples and _paths(validation).issuperset(examples):
        validation = validation[: len(validation) // 2]
    reserved = _paths(validation)
    surely_unseen = bool(memory) or reserved.isdisjoint(examples)
    examples = [path for path in examples if path not in reserved]

    # If that makes too few to check on, up to a fifth of the examples are set aside too.
    wanted = max(0, MIN_CHECK_IMAGES - len(validation))
    count = min(wanted, round(len(examples) / 5)) if needs_examples else wanted
    spare, examples = read_records(examples[:count], catalogs), examples[count:]

    # In data with no validation split, any of those that are labelled and new to the model serve as one.
    if memory and not any(record.names for record in validation):
        known = memory.recognises(spare)
        new = [record for record, seen in zip(spare, known) if not seen and _is_labelled(record, catalogs)]
        validation, spare = validation + new, [record for record in spare if record not in new]

    validation, spare = readable(validation), readable(spare)
    if not validation and not spare:
        spare = read_records([PHOTO], [])
    return Images(examples, validation, spare, catalogs, memory, surely_unseen)


def read_records(paths: Sequence[Path], catalogs: Sequence[Catalog]) -> list[Record]:
    """Return the images in order, with their labels where a catalog has them. Unusable ones are reported."""
    readers = {path: [NO_OBJECTS] for path in paths}
    for catalog in catalogs:
        readers.update((path, catalog.readers[path]) for path in paths if path in catalog.readers)
    dataset = read_images(Catalog(Path(), readers), paths)
    report_problems([problem for problem in dataset.problems if problem.kind == "image"])
    return dataset.records


def readable(records: Sequence[Record]) -> list[Record]:
    """Decode each image once, and report and leave out those that are damaged."""
    dataset, _ = decode_all(Dataset(list(records)))
    report_problems(dataset.problems)
    return dataset.records


def _sources(run: Run, data: Sequence[str | Path], split: str | None) -> tuple[list[Path], list[Catalog]]:
    """Return the shuffled examples, and the labelled data. Where `data` has no labels, the run's own are used."""
    if data:
        examples, catalogs = _examples_in(data, split)
        catalogs = catalogs or _run_catalogs(run)
    else:
        catalogs = _run_catalogs(run)
        examples = _in_split(catalogs, split) if split else _trained_on(run)
    examples = list(dict.fromkeys(examples))
    random.Random(0).shuffle(examples)
    return examples, catalogs


def _examples_in(data: Sequence[str | Path], split: str | None) -> tuple[list[Path], list[Catalog]]:
    """Each source is opened alone. Beside a data set, photos would be taken to show no object, and these may."""
    photos: list[Path] = []
    catalogs = []
    for source in data:
        try:
            catalogs += open_catalogs(source)
        except NoAnnotations:
            photos += catalog_photos(source).readers
            log.info("Taking the photos in %s, which have no labels.", source)
    return _in_split(catalogs, split) + photos, catalogs


def _in_split(catalogs: Sequence[Catalog], split: str | None) -> list[Path]:
    """Of several data sets, those that lack the split are passed over."""
    wanted = [split] if split else TRAINING
    having = [catalog for catalog in catalogs if any(split_images(catalog, name) for name in wanted)]
    images = []
    for catalog in having or catalogs:
        name, members = choose_split(catalog, wanted)
        log.info("Taking example images from the '%s' split of %s.", name, catalog.root)
        images += members
    return images


def _trained_on(run: Run) -> list[Path]:
    """Return the run's training images, unless most are gone: what is left may be only its background photos."""
    recorded = [Path(image) for image in run.split["train"]] if run.split else []
    present = [path for path in recorded if path.exists()]
    return present if 2 * len(present) >= len(recorded) else []


def _run_catalogs(run: Run) -> list[Catalog]:
    if not run.started:
        return []
    try:
        return open_catalogs(run.settings.data)
    except InputError as error:
        log.warning("The labels of %s cannot be read, so mAP is not checked. %s", run.path, error)
        return []


def _run_backgrounds(run: Run) -> list[Catalog]:
    folders = run.settings.background if run.started else ()
    return [catalog_photos(folder) for folder in folders if Path(folder).is_dir()]


def _following_moves(memory: Memory, catalogs: Sequence[Catalog]) -> Memory:
    """A run of release 0.3.0 knows its images by path. Where they have moved, learn their content in the new place."""
    if not memory.moved:
        return memory
    records = [record for catalog in catalogs for record in read_images(catalog, list(catalog.readers)).records]
    found = [record.path for record in itertools.compress(records, memory.recognises(records))]
    return memory._replace(seen=memory.seen | Seen.of_files(found))


def _is_labelled(record: Record, catalogs: Sequence[Catalog]) -> bool:
    return any(record.path in catalog.readers for catalog in catalogs)


def _paths(records: Sequence[Record]) -> set[Path]:
    return {record.path for record in records}
