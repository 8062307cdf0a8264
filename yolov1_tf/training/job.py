"""All that is settled before a framework starts: the settings, the images on each side, and the run folder."""

from __future__ import annotations

import logging
import time
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Sequence

from yolov1_edge.errors import InputError
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.accounting import accounting_lines
from yolov1_tf.datasets.reading import report_problems
from yolov1_tf.datasets.record import Catalog, Dataset
from yolov1_tf.datasets.seen import NOTHING_SEEN, Seen
from yolov1_tf.datasets.splitting import split_for_training
from yolov1_tf.evaluation.held_out import memory_of
from yolov1_tf.loading import float_model_path
from yolov1_tf.runs.cluster import is_chief
from yolov1_tf.runs.folder import RUNS, SETTINGS_FILE, Run, check_unused, numbered_folder
from yolov1_tf.runs.image_lists import recorded_sides, write_image_lists
from yolov1_tf.runs.resuming import resumed_settings
from yolov1_tf.runs.settings import Settings
from yolov1_tf.training.inputs.balancing import mark_small_objects
from yolov1_tf.training.keeping import settings_for_keeping, without_classes

log = logging.getLogger(__name__)

_ADVICE_IF_USED = "Choose another --out, or add --resume to carry it on."


class Kind(NamedTuple):
    """How training a detector and pretraining a classifier differ, before either has a network."""

    name: str  # That of its folder under runs/.
    open_data: Callable[[Settings], list[Catalog]]
    learns_from: Callable[[Settings], Sequence[str | None]]  # The models whose knowledge the new one takes over.


@dataclass(frozen=True)
class Job:
    kind: Kind
    settings: Settings
    data: Dataset  # Its class names are those that the run teaches.
    validation: Dataset
    seen: Seen  # The training images, and those of the models that this one learns from.
    catalogs: Sequence[Catalog]
    run: Run | None  # None until a folder is chosen for it.
    resuming: bool
    started: float  # On the monotonic clock. Reading the data counts toward --minutes.

    @property
    def saved_model(self) -> Path | None:
        """A resumed run's own file, which holds its layers even if the starting weights are gone."""
        if not (self.run and self.resuming):
            return None
        files = [self.run.start] if self.settings.keep else [self.run.best, self.run.start]
        return next((file for file in files if file.is_file()), None)

    @contextmanager
    def claimed_run(self) -> Iterator[Run]:
        """Yield the run, locked and with its settings and images recorded. Only a cluster's chief writes."""
        if not is_chief():
            yield self.run or Run(RUNS)
            return
        run = self.run or Run(numbered_folder(RUNS / self.kind.name))
        with run.locked():
            if not self.resuming:  # Another training may have filled it while this one read its data.
                check_unused(run.path, _ADVICE_IF_USED)
            run.save_settings(self.settings)
            write_image_lists(run.split_file, self.data, self.validation)
            log.info("Run folder: %s", run.path)
            yield run


def prepare_job(out: str | Path | None, resume: bool, options: Mapping[str, Any], kind: Kind) -> Job:
    """`options` are the `Settings` that the user gave."""
    started = time.monotonic()
    settings = Settings.from_mapping(options).with_absolute_paths()
    run = Run(Path(out)) if out else Run.newest(SETTINGS_FILE) if resume else None
    # A run that was killed before it wrote anything simply starts.
    resumed = run if resume and run and (run.started or not settings.data) else None
    if resumed:
        settings = resumed_settings(resumed, settings, list(options))
    elif run and is_chief():
        check_unused(run.path, _ADVICE_IF_USED)
    if not settings.data:
        raise InputError("There is nothing to train on. Give --data a data set's folder.")
    if settings.unlabelled and not settings.teacher:
        raise InputError("--unlabelled needs a model to label the photos. Name one with --teacher.")
    if settings.keep and not resumed:
        settings = settings_for_keeping(settings)

    catalogs = kind.open_data(settings)
    recorded = resumed.split_file if resumed and resumed.split else None
    seen_before = _seen_by(kind.learns_from(settings), may_be_gone=bool(resumed))
    data, validation, seen = split_for_training(
        catalogs, settings.split, settings.val_split, settings.seed, seen_before
    )
    if recorded:
        chosen_now = [record.path for record in data.records]
        data, validation = recorded_sides(recorded, data + validation)
        if chosen_now != [record.path for record in data.records]:
            seen = seen_before | Seen.of(data.records)
    report_problems(data.problems)
    for line in accounting_lines(catalogs, data + validation):
        log.info("%s", line)
    if settings.keep:
        data, validation = (without_classes(side, settings.keep) for side in (data, validation))
    if settings.val_split != "none" and not _taught_classes(validation):
        log.warning("No labelled image is left to validate on, so the run keeps its latest weights.")
        validation = replace(validation, records=[])
    return Job(kind, settings, _teachable(data, settings), validation, seen, catalogs, run, bool(resumed), started)


def _seen_by(models: Sequence[str | None], may_be_gone: bool) -> Seen:
    """Return the images that these models were trained on."""
    seen = NOTHING_SEEN
    for model in filter(None, models):
        with suppress(InputError) if may_be_gone else nullcontext():  # A resumed run's own file remembers too.
            file = float_model_path(model)
            seen |= memory_of(file, ModelSpec.read(file)).seen
    return seen


def _teachable(data: Dataset, settings: Settings) -> Dataset:
    """Return the data as the loss will see it. A model must not list a class that it was never shown."""
    if not _taught_classes(data):
        raise InputError(f"{', '.join(settings.data)} has no usable object to train on. Run `yolov1 data check` on it.")
    data = replace(data, records=mark_small_objects(data.records, settings.min_size))
    taught = _taught_classes(data)
    if not taught:
        largest = max(size for record in data.records for size in record.sizes)
        raise InputError(
            f"--min-size {settings.min_size:g} leaves nothing to learn, because the largest object spans "
            f"{largest:.2f} of its image. Lower it, or omit it."
        )
    untaught = [name for name in data.class_names if name not in taught]
    if untaught:
        log.warning("No training image shows these classes, so the model will not have them: %s.", ", ".join(untaught))
    return replace(data, class_names=taught)


def _taught_classes(data: Dataset) -> tuple[str, ...]:
    shown = {name for record in data.records for name in record.countable_names}
    return tuple(name for name in data.class_names if name in shown)
