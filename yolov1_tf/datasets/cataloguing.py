"""Turning a folder into a catalog, so that each image and each annotation file in it is either used or named."""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NoReturn, Sequence

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.assigning import assign_splits
from yolov1_tf.datasets.class_lists import YAML_SUFFIXES
from yolov1_tf.datasets.folder import Folder, by_folder, path_parts, some_of
from yolov1_tf.datasets.formats import FORMATS, yolo
from yolov1_tf.datasets.record import Catalog, Problem, Reader
from yolov1_tf.datasets.scan import Entry, Scan, with_one_of_copies, without_strays
from yolov1_tf.datasets.split_lists import Declared, config_splits, configs_in, listed_splits
from yolov1_tf.datasets.unlabelled import account_for_unlabelled

# A file with one of these suffixes may hold labels, so it is named if no format reads it.
ANNOTATION_SUFFIXES = (
    *(".txt", ".xml", ".json", ".jsonl", ".ndjson", ".geojson", ".csv", ".tsv", ".xlsx", ".parquet", ".mat"),
    *(".labels", ".tfrecord", ".tfrecords", ".record"),
)
_OTHER_IMAGE_SUFFIXES = (".jxl", ".jp2", ".tga", ".svg", ".dcm", ".dng", ".cr2", ".cr3", ".nef", ".arw")


class NoAnnotations(InputError):
    """A folder is not a labelled data set."""


def catalog_folder(folder: Folder) -> Catalog:
    """Read a folder that may hold several exports, in any mix of formats."""
    declared = config_splits(folder, configs_in(folder))
    folder.outside_images = declared.images_outside(folder.root)
    scans: list[Scan] = []
    failures = []
    for module in FORMATS.values():
        try:
            scan = module.scan(folder)
        except InputError as error:
            failures.append(error)
            continue
        folder.has_annotations |= bool(scan.entries)
        folder.take(entry.file for entry in scan.entries)
        scans.append(scan)
    if failures:
        if not _is_labelled_throughout(folder, scans):
            raise failures[0]
        scans.append(Scan(problems=[Problem("file", message) for message in dict.fromkeys(map(str, failures))]))
    return _catalog(folder, scans, declared)


def _is_labelled_throughout(folder: Folder, scans: Sequence[Scan]) -> bool:
    """Tell whether most images, and some of every split, have labels. Only then can a broken file be a leftover."""
    labelled = {image for scan in scans for entry in scan.entries for image in entry.images}
    bare_splits = set(map(folder.split_of, folder.images)) - set(map(folder.split_of, labelled)) - {None}
    return len(labelled) > len(folder.images) / 2 and not bare_splits


def catalog_config(path: Path) -> Catalog:
    """Read the YOLO data set that one YAML file describes, leaving alone whatever else shares its folder."""
    folder = Folder(path.parent)
    declared = config_splits(folder, [path])
    listed = [image for images in declared.splits.values() for image in images]
    problems: list[Problem] = []
    if listed and not declared.dangling:
        folder, problems = _narrowed_to(listed, folder, path)
    folder.take(other for other in folder.files(*YAML_SUFFIXES) if other != path)
    folder.config, folder.outside_images = path, declared.images_outside(folder.root)
    scan = yolo.scan(folder)
    scan.problems += problems
    folder.take(entry.file for entry in scan.entries)
    return _catalog(folder, [scan], declared)


def _narrowed_to(listed: Sequence[Path], folder: Folder, config: Path) -> tuple[Folder, list[Problem]]:
    """Keep the folders that hold listed images, and the labels that belong to no other image."""
    places = by_folder(listed)
    others = [image for place, images in by_folder(folder.images).items() if place not in places for image in images]
    if not others:
        return folder, []
    unwanted = set(others)
    texts = folder.files(".txt")
    unwanted.update([file for file in texts if set(folder.image_index.nearest(file.stem, file.parts)) & unwanted])
    kept = [*folder.images, *texts, *folder.files(".names", ".labels")]
    message = f"{folder.root} has images in folders that {config.name} does not list ({some_of(others)})."
    narrowed = Folder(folder.root, [path for path in kept if path not in unwanted])
    return narrowed, [Problem("unread", f"{message} They are not used.", tuple(sorted(unwanted, key=str)))]


def _catalog(folder: Folder, scans: Sequence[Scan], in_config: Declared) -> Catalog:
    catalog = Catalog(folder.root, class_names=tuple(dict.fromkeys(name for s in scans for name in s.class_names)))
    hinted: dict[str, list[Path]] = defaultdict(list)
    image_of: dict[Path, Path] = {}  # By annotation file.
    sparse: list[Entry] = []
    for scan in scans:
        catalog.problems += scan.problems
        entries = without_strays(folder, [with_one_of_copies(folder, entry) for entry in scan.entries])
        sparse += entries if scan.omits_empty_images else []
        for entry in _with_usable_files(catalog, entries, scan.omits_empty_images):
            for image in _add_readers(catalog, entry):
                image_of[entry.file] = image
                if entry.split:
                    hinted[entry.split].append(image)
    if not catalog.readers:
        raise _nothing_labelled(folder, catalog, in_config)

    in_lists = listed_splits(folder, image_of)
    listed = {**in_lists.splits, **in_config.splits}
    absent = {**in_lists.absent, **in_config.absent}
    for image, message in absent.items():
        catalog.readers.setdefault(image, [Reader(None, partial(_refuse, message))])
    outside = [*folder.outside_images, *in_lists.images_outside(folder.root)]
    catalog.images = [*folder.images, *dict.fromkeys(outside)]
    account_for_unlabelled(catalog, sparse, listed)
    if (in_order := sorted(catalog.readers, key=str)) != list(catalog.readers):
        catalog.readers = {image: catalog.readers[image] for image in in_order}
    assign_splits(catalog, folder, [in_config, in_lists], hinted)

    catalog.annotation_files = list(dict.fromkeys(entry.file for scan in scans for entry in scan.entries))
    for place, files in by_folder(folder.files(*ANNOTATION_SUFFIXES)).items():
        message = f"{place} has files that are not annotations in any format that is read ({some_of(files)})."
        catalog.problems.append(Problem("skipped", message, tuple(files)))
    for place, files in by_folder(folder.files(*_OTHER_IMAGE_SUFFIXES)).items():
        message = f"{place} has images of a type that is not read ({some_of(files)}). Save them as JPEG or PNG."
        catalog.problems.append(Problem("unread", message, tuple(files)))
    return catalog


def _with_usable_files(catalog: Catalog, entries: list[Entry], omits_empty_images: bool) -> list[Entry]:
    """Set aside, with one message, a YOLO label that has no image and a whole file that has none of its images."""
    lost: dict[Path, list[Entry]] = defaultdict(list)
    for entry in entries:
        if not entry.images:
            lost[entry.file].append(entry)
    if not lost:
        return entries
    if omits_empty_images:
        for place, files in by_folder(lost).items():
            message = f"{place} has label files that match no image ({some_of(files)}). Rename or remove them."
            catalog.problems.append(Problem("file", message, tuple(files)))
        return [entry for entry in entries if entry.images]
    partly_found = {entry.file for entry in entries if entry.images}
    unusable = {file for file, its in lost.items() if len(its) > 1 and file not in partly_found}
    for file in sorted(unusable):
        first = lost[file][0]
        message = f"{file} describes {len(lost[file])} images, such as '{first.written}', but none is here. Add them."
        catalog.problems.append(Problem("file", message, (file,)))
        if first.split:
            catalog.missing_splits[first.split] = message
    return [entry for entry in entries if entry.file not in unusable]


def _add_readers(catalog: Catalog, entry: Entry) -> list[Path]:
    """Return the images that got a reader. A missing image gets a stand-in path, so that its split reports it."""
    images, read = entry.images, entry.read
    if not images:
        images = [entry.file.parent.joinpath(*path_parts(entry.written) or ["image"])]
        message = f"{entry.file}: the image '{entry.written}' is missing. Add it, or remove the annotation."
        read = partial(_refuse, message)
    elif len(images) > 1:
        read = partial(_refuse, f"{entry.file} could describe {images[0]} or {images[1]}. Rename or remove one.")
    for image in images:
        catalog.readers.setdefault(image, []).append(Reader(entry.file, read))
    return images


def _refuse(message: str) -> NoReturn:
    raise InputError(message)


def _nothing_labelled(folder: Folder, catalog: Catalog, in_config: Declared) -> InputError:
    faults = [*(problem.message for problem in catalog.problems if problem.is_fault), *in_config.dangling.values()]
    if faults:
        return InputError(faults[0])
    unread = folder.files(*ANNOTATION_SUFFIXES)
    return NoAnnotations(
        f"{folder.root} holds no annotations for its {len(folder.images)} images. "
        + (f"Its other files ({some_of(unread)}) are in no format that is read. " if unread else "")
        + "Give the folder that has both the images and their labels, exported as VOC, YOLO or COCO."
    )
