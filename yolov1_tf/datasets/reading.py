"""Opening a data set of any format, and choosing its split."""

from __future__ import annotations

import gc
import logging
import os
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Iterator, Sequence, Union

from yolov1_edge.errors import InputError
from yolov1_edge.files import visible_files
from yolov1_tf.datasets.background import catalog_background, is_plain_photos
from yolov1_tf.datasets.cataloguing import NoAnnotations, catalog_config, catalog_folder
from yolov1_tf.datasets.class_lists import YAML_SUFFIXES
from yolov1_tf.datasets.folder import Folder, some_of, split_named
from yolov1_tf.datasets.forking import map_slices
from yolov1_tf.datasets.placing import Placed, place_labels
from yolov1_tf.datasets.record import Catalog, Dataset, Problem

log = logging.getLogger(__name__)

Data = Union[str, Path, Sequence[Union[str, Path]]]  # One data set, or several that add up.
TRAINING = ("train", "trainval", "default")  # CVAT calls its only split "default".
SCORING = ("test", "val")
_NAMED_PROBLEMS = 20


def as_sources(data: Data) -> Sequence[str | Path]:
    return [data] if isinstance(data, (str, Path)) else data


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading makes millions of objects that all stay. Searching them for garbage would take a fifth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # These two calls mark the new objects as old, so they are not searched now.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


@_collector_paused()
def open_catalogs(data: Data, allow_only_photos: bool = False) -> list[Catalog]:
    """Recognise each folder or data.yaml. A VOCdevkit gives one catalog a year.

    Beside labelled data, a folder of nothing but photos is taken to show no objects. Such folders alone are refused
    without `allow_only_photos`.
    """
    opened: list[Catalog | Folder] = []
    refusal = None
    for source in as_sources(data):
        path = _existing(source)
        try:
            opened += _open(path)
        except NoAnnotations as error:
            if not path.is_dir() or not is_plain_photos(folder := Folder(path)):
                raise
            opened.append(folder)
            refusal = refusal or error
    if refusal and not allow_only_photos and all(isinstance(each, Folder) for each in opened):
        raise refusal
    catalogs = []
    for each in opened:
        if isinstance(each, Folder):
            labelled = {image for other in opened if isinstance(other, Catalog) for image in other.readers}
            each = catalog_background(each, labelled)
            message = f"{each.root} has no annotations, so its {len(each.images)} photos are taken to show no objects."
            each.problems.append(Problem("assumed", message))
        catalogs.append(each)
    return catalogs


def _existing(source: str | Path) -> Path:
    path = Path(os.path.abspath(os.path.expanduser(source)))
    if not path.exists():
        raise InputError(f"The data set {source} does not exist. Give its folder or its data.yaml.")
    return path


def _open(path: Path) -> list[Catalog]:
    if path.is_file():
        if path.suffix.lower() not in YAML_SUFFIXES:
            raise InputError(f"{path} is not a data set. Give the data set's folder (unpacked) or its data.yaml.")
        return [catalog_config(path)]
    years = sorted(lists.parent for lists in [*path.glob("VOC*/ImageSets"), *path.glob("VOCdevkit/*/ImageSets")])
    if years:
        return _open_devkit(path, years)
    return [replace(catalog_folder(_with_its_images(Folder(path))), root=path)]


def _with_its_images(folder: Folder) -> Folder:
    """Let a folder such as labels/ or labels/train stand for itself and the matching part of images/."""
    for labels in (folder.root, folder.root.parent):
        images = labels.parent / "images" / folder.root.relative_to(labels)
        if not folder.images and labels.name == "labels" and images.is_dir():
            return Folder(labels.parent, [*visible_files(images), *visible_files(folder.root)])
    return folder


def _open_devkit(path: Path, years: Sequence[Path]) -> list[Catalog]:
    files: dict[Path, list[Path]] = {place: [] for place in (*years, path)}
    for file in visible_files(path):
        files[next(place for place in files if file.parts[: len(place.parts)] == place.parts)].append(file)
    catalogs = [catalog_folder(Folder(year, files[year])) for year in years]
    rest = Folder(path, files[path])
    if rest.images:
        try:
            catalogs.append(catalog_folder(rest))
        except InputError as error:
            message = f"The images beside the VOC years ({some_of(rest.images)}) are not used. {error}"
            catalogs[0].problems.append(Problem("unlabelled", message, tuple(rest.images)))
    return catalogs


def split_images(catalog: Catalog, split: str) -> list[Path] | None:
    """Return a split's images, or None. "all" is every image, and "trainval" can be put together from its halves."""
    if split == "all" or catalog.is_background:
        return list(catalog.readers)
    name = _usual_name(catalog, split)
    if name in catalog.splits:
        return list(dict.fromkeys(catalog.splits[name]))
    if name == "trainval" and "train" in catalog.splits:
        return list(dict.fromkeys(catalog.splits["train"] + catalog.splits.get("val", [])))
    return None


def _usual_name(catalog: Catalog, split: str) -> str:
    """Let "valid" and "Validation" mean "val"."""
    return split if split in catalog.splits or not split.isalpha() else split_named(split) or split


def choose_split(catalog: Catalog, wanted: Sequence[str]) -> tuple[str, list[Path]]:
    """Return the name and images of the first of the `wanted` splits that the data set has."""
    for split in wanted:
        if _usual_name(catalog, split) in catalog.missing_splits:  # Taking the next split instead would mislead.
            raise InputError(catalog.missing_splits[_usual_name(catalog, split)])
        images = split_images(catalog, split)
        if images or catalog.is_background:
            return split, images or []
    names = " or ".join(f"'{split}'" for split in wanted[:2])
    choices = ", ".join([*(name for name, images in catalog.splits.items() if images), "all"])
    raise InputError(f"{catalog.root} has no images in a {names} split. Choose with --split from: {choices}.")


@_collector_paused()
def read_images(catalog: Catalog, images: Sequence[Path]) -> Dataset:
    """Read the annotations of `images`. What cannot be read becomes a problem, not an exception."""
    dataset = Dataset(problems=list(catalog.problems))
    parts = map_slices(lambda rows: _read_part(catalog, images[rows]), len(images))
    results = (placed for part, _ in parts for placed in part)
    dataset.records = [placed.record(image) for image, placed in zip(images, results) if placed]
    dataset.problems += [problem for _, problems in parts for problem in problems]
    names = {name for record in dataset.records for name in record.names}
    found = sorted(names, key=lambda name: name.zfill(20) if name.isdecimal() else name)
    dataset.class_names = tuple(dict.fromkeys([*catalog.class_names, *found]))
    return dataset


def _read_part(catalog: Catalog, images: Sequence[Path]) -> tuple[list[Placed | None], list[Problem]]:
    results: list[Placed | None] = []
    problems: list[Problem] = []
    for image in images:
        try:
            results.append(place_labels(image, catalog.readers[image], problems))
        except InputError as error:
            results.append(None)
            problems.append(Problem("image", str(error), (image,)))
    return results, problems


def read_split(catalogs: Sequence[Catalog], split: str | None = None, defaults: Sequence[str] = ("all",)) -> Dataset:
    """Read `split` of every catalog, or else the first of `defaults` that each has, and say which."""
    wanted = [split] if split else defaults
    dataset = Dataset()
    having = [catalog for catalog in catalogs if not catalog.is_background and _declares(catalog, wanted)]
    for catalog in catalogs:
        if having and catalog not in having and not catalog.is_background:
            log.warning("Not reading %s, which has no '%s' split.", catalog.root, wanted[0])
            continue
        name, images = choose_split(catalog, wanted)
        log.info("Reading %s: split '%s', %d images", catalog.root, name, len(images))
        dataset += read_images(catalog, images)
    return dataset


def _declares(catalog: Catalog, splits: Sequence[str]) -> bool:
    return any(split_images(catalog, name) or _usual_name(catalog, name) in catalog.missing_splits for name in splits)


def catalog_photos(source: str | Path) -> Catalog:
    """Take every image under a folder as one that shows no object."""
    return catalog_background(Folder(_existing(source)))


def report_problems(problems: Sequence[Problem]) -> None:
    """Log the first few, faults first. Files that are no part of the data set are left to `yolov1 data check`."""
    faults_first = sorted(problems, key=lambda problem: not problem.is_fault)
    shown = list(dict.fromkeys(str(problem) for problem in faults_first if problem.kind != "skipped"))
    for line in shown[:_NAMED_PROBLEMS]:
        log.warning("%s", line)
    if len(shown) > _NAMED_PROBLEMS:
        log.warning("There are %d more. `yolov1 data check` names them all.", len(shown) - _NAMED_PROBLEMS)
