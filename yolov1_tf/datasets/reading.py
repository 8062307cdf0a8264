"""Opening a data set of any format, and choosing its split."""

from __future__ import annotations

import logging
import os
from pathlib import Path
from typing import Sequence, Union

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.folder import Folder, split_named
from yolov1_tf.datasets.forking import map_slices
from yolov1_tf.datasets.formats.coco import catalog_coco
from yolov1_tf.datasets.formats.voc import catalog_voc
from yolov1_tf.datasets.formats.yolo import catalog_yolo, find_class_file
from yolov1_tf.datasets.record import Annotation, Catalog, Dataset, Problem, make_record

log = logging.getLogger(__name__)

Data = Union[str, Path, Sequence[Union[str, Path]]]  # One data set, or several that add up.
TRAINING = ("train", "trainval", "default")  # CVAT calls its only split "default".
SCORING = ("test", "val")
_NAMED_PROBLEMS = 20


class NoAnnotations(InputError):
    """A folder is not a labelled data set."""


def as_sources(data: Data) -> Sequence[str | Path]:
    return [data] if isinstance(data, (str, Path)) else data


def open_catalogs(data: Data) -> list[Catalog]:
    """Recognise each folder or data.yaml. A VOCdevkit gives one catalog a year."""
    catalogs = []
    for source in as_sources(data):
        path = Path(os.path.abspath(os.path.expanduser(source)))
        if not path.exists():
            raise InputError(f"The data set {source} does not exist. Give its folder or its data.yaml.")
        years = sorted(lists.parent for lists in [*path.glob("VOC*/ImageSets"), *path.glob("VOCdevkit/*/ImageSets")])
        catalogs += [_open(place) for place in years or [path]]
    return catalogs


def _open(path: Path) -> Catalog:
    if path.is_file():
        if path.suffix.lower() not in (".yaml", ".yml"):
            raise InputError(f"{path} is not a data set. Give the data set's folder (unpacked) or its data.yaml.")
        return catalog_yolo(Folder(path.parent), path)
    folder = Folder(path)
    best, failure = Catalog(path), None
    # A folder may hold leftovers in another format, so the format that labels most images wins.
    for reader in (catalog_voc, catalog_coco, _catalog_yolo):
        try:
            catalog = reader(folder)
        except InputError as error:
            failure = failure or error
            continue
        best = max(best, catalog, key=lambda each: each.labelled)
        if best.labelled and not best.unlabelled:
            break
    if failure and best.labelled <= len(folder.images) / 2:
        raise failure
    if not best.labelled:
        raise NoAnnotations(
            f"{path} holds no annotations for its {len(folder.images)} images. Expected VOC .xml files, "
            "COCO .json, or YOLO .txt files with a data.yaml or classes.txt."
        )
    return best


def _catalog_yolo(folder: Folder) -> Catalog:
    class_file = find_class_file(folder)
    return catalog_yolo(folder, class_file) if class_file else Catalog(folder.root)


def split_images(catalog: Catalog, split: str) -> list[Path] | None:
    """Return a split's images, or None. "all" is every image, and "trainval" can be put together from its halves."""
    if split == "all":
        return list(catalog.readers)
    name = split if split in catalog.splits or not split.isalpha() else split_named(split)
    if name in catalog.splits:
        return list(dict.fromkeys(catalog.splits[name]))
    if name == "trainval" and "train" in catalog.splits:
        return list(dict.fromkeys(catalog.splits["train"] + catalog.splits.get("val", [])))
    return None


def choose_split(catalog: Catalog, wanted: Sequence[str]) -> tuple[str, list[Path]]:
    """Return the name and images of the first of the `wanted` splits that the data set has."""
    for split in wanted:
        images = split_images(catalog, split)
        if images:
            return split, images
    names = " or ".join(f"'{split}'" for split in wanted[:2])
    choices = ", ".join([*(name for name, images in catalog.splits.items() if images), "all"])
    raise InputError(f"{catalog.root} has no images in a {names} split. Choose with --split from: {choices}.")


def read_images(catalog: Catalog, images: Sequence[Path]) -> Dataset:
    """Read the annotations of `images`. What cannot be read becomes a problem, not an exception."""
    dataset = Dataset(problems=list(catalog.problems))
    for part in map_slices(lambda rows: _read_part(catalog, images[rows]), len(images)):
        dataset.records += part.records
        dataset.problems += part.problems
    found = sorted({name for record in dataset.records for name in record.names})
    dataset.class_names = tuple(dict.fromkeys([*catalog.class_names, *found]))
    return dataset


def _read_part(catalog: Catalog, images: Sequence[Path]) -> Dataset:
    part = Dataset()
    for image in images:
        try:
            part.records.append(make_record(image, catalog.readers[image](), part.problems))
        except InputError as error:
            part.problems.append(Problem("image", str(error)))
    return part


def read_split(catalogs: Sequence[Catalog], split: str | None = None, defaults: Sequence[str] = ("all",)) -> Dataset:
    """Read `split` of every catalog, or else the first of `defaults` that each has, and say which."""
    wanted = [split] if split else defaults
    dataset = Dataset()
    having = [catalog for catalog in catalogs if any(split_images(catalog, name) for name in wanted)]
    for catalog in catalogs:
        if having and catalog not in having:
            log.warning("Not reading %s, which has no '%s' split.", catalog.root, wanted[0])
            continue
        name, images = choose_split(catalog, wanted)
        log.info("Reading %s: split '%s', %d images", catalog.root, name, len(images))
        dataset += read_images(catalog, images)
    return dataset


def catalog_photos(source: str | Path) -> Catalog:
    """Take every image under a folder as one that shows no object."""
    root = Path(os.path.abspath(os.path.expanduser(source)))
    images = Folder(root).images
    if not images:
        raise InputError(f"There are no images in {source}. Give a folder of photos.")
    return Catalog(root, dict.fromkeys(images, lambda: Annotation([], None)), {"train": images})


def read_photos(data: Data) -> Dataset:
    """Read folders of photos as records with no objects."""
    return read_split([catalog_photos(source) for source in as_sources(data)])


def report_problems(problems: Sequence[Problem]) -> None:
    for problem in problems[:_NAMED_PROBLEMS]:
        log.warning("Left out: %s", problem.message)
    if len(problems) > _NAMED_PROBLEMS:
        log.warning("Left out %d more. `yolov1 data check` names them all.", len(problems) - _NAMED_PROBLEMS)
