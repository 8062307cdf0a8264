"""YOLO text labels, one file for each image, with the class names in a list of their own."""

from __future__ import annotations

import logging
import os
import re
from functools import partial
from pathlib import Path
from typing import Iterable, Sequence

import numpy as np
import yaml

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.annotation import Annotation, Label, box_around, box_from_centre
from yolov1_tf.datasets.class_lists import (
    CLASS_FILE,
    ClassList,
    ClassLists,
    list_files_around,
    list_files_in,
)
from yolov1_tf.datasets.folder import UNLISTED, Folder, by_folder, shared_parts, some_of
from yolov1_tf.datasets.keypoints import are_poses
from yolov1_tf.datasets.record import Problem
from yolov1_tf.datasets.scan import Entry, Scan, paired_images
from yolov1_tf.datasets.writing import Export
from yolov1_tf.parsing.text_files import read_loosely, read_text

log = logging.getLogger(__name__)

_MAX_FRACTION = 1.5  # Exporters round, and some do not clip. Beyond this a value must be in pixels.
_LABEL_LINE = re.compile(r"^[ \t]*\d+(?:\.0*)?(?:[ \t]+[-+\d.,eE]+){4}", re.MULTILINE)
_SAMPLED_FILES = 20


def scan(folder: Folder) -> Scan:
    list_files = list_files_in(folder)
    paired = paired_images(folder, folder.files(".txt"), _is_label)
    for image in folder.outside_images:
        paired.update((file, [image]) for file in label_places(image) if os.path.isfile(file))
    if not paired:
        return Scan()

    found = Scan()
    outer_lists = {} if list_files else list_files_around(folder.root)
    lists = ClassLists(list_files or outer_lists, folder.config)
    for place, files in by_folder(paired).items():
        classes = lists.above(place) or _borrowed_list(place, lists, list_files)
        names = classes.names if classes else {}
        samples = _sample_lines(files)
        if not samples and _has_text(files[:_SAMPLED_FILES]) and (folder.has_annotations or not names):
            continue  # These are captions, notes or another format's labels.
        if classes and names:
            if outer_lists or classes.path.parent not in (place, *place.parents):
                message = f"{place} has no class list, so {classes.path} is used for it."
                found.problems.append(Problem("assumed", message))
        elif _has_text(files):  # Empty files need no class list.
            if folder.has_annotations:
                found.problems.append(_nameless(place, files))
                folder.take(files)
                continue
            message = f"No {CLASS_FILE} or data.yaml names the classes in {place}, so they are called by their numbers."
            found.problems.append(Problem("assumed", message))
        is_pose = bool(classes and classes.has_keypoints) or are_poses(samples, place)
        found.omits_empty_images |= bool(names) or not folder.has_annotations
        found.class_names += names.values()
        found.entries += [Entry(file, file.stem, paired[file], partial(_read, file, names, is_pose)) for file in files]
    return found


def label_places(image: Path) -> list[Path]:
    """Return where YOLO trainers look for an image's label: under labels/ in place of images/, and beside it."""
    beside = image.with_suffix(".txt")
    if "images" not in beside.parts[:-1]:
        return [beside]
    last = max(number for number, part in enumerate(beside.parts[:-1]) if part == "images")
    return [Path(*beside.parts[:last], "labels", *beside.parts[last + 1 :]), beside]


def has_label_lines(files: Sequence[Path]) -> bool:
    return bool(_sample_lines(files))


def _is_label(file: Path) -> bool:
    return bool(_LABEL_LINE.match(read_loosely(file, 1000).lstrip()))


def _has_text(files: Sequence[Path]) -> bool:
    return any(read_loosely(file, 100).strip() for file in files)


def _borrowed_list(place: Path, lists: ClassLists, list_files: dict[Path, list[Path]]) -> ClassList | None:
    """For labels with no list in or above their folder, take the nearest in any other, such as cfg/obj.names."""
    nearness = {other: shared_parts(other.parts, place.parts) for other in list_files}
    best = max(nearness.values(), default=0)
    paths = [path for other, near in nearness.items() if near == best for path in list_files[other]]
    return lists.agreed(paths) if paths else None


def _nameless(place: Path, files: list[Path]) -> Problem:
    message = (
        f"{place} has YOLO labels with no class list ({some_of(files)}), which cannot be matched with the class names "
        f"in the other annotations. To use them, add a {CLASS_FILE}."
    )
    return Problem("file", message, tuple(files))


def _sample_lines(files: Sequence[Path]) -> list[list[float]]:
    """Return the numbers after the class, for the lines of a few files."""
    lines = []
    for file in files[:: 1 + len(files) // _SAMPLED_FILES]:
        for line in read_loosely(file, 20_000).splitlines()[:10]:
            try:
                lines += [[float(field) for field in line.split()[1:]]] if _LABEL_LINE.match(line) else []
            except ValueError:  # It is named when the file is read.
                lines.append([])
    return lines


def _read(path: Path, names: dict[int, str], is_pose: bool) -> Annotation:
    """Read lines of `class x y width height [score]` or `class x1 y1 x2 y2 x3 y3 ...`, in fractions of the image."""
    labels = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        fields = line.partition("#")[0].split()
        if not fields:
            continue
        place = f"{path}:{number}"
        try:
            class_id, *values = map(float, fields)
        except ValueError:
            raise InputError(f"{place}: expected numbers with decimal points, not '{line[:60]}'. Correct it.") from None
        if not class_id.is_integer() or class_id < 0:
            raise InputError(f"{place}: the class must be a whole number from 0 up, not {fields[0][:60]}. Correct it.")
        name = names.get(int(class_id)) if names else str(int(class_id))
        if name is None:
            raise InputError(f"{place}: class {class_id:g} is not among the {len(names)} names. Add it to them.")
        if len(values) in (4, 5) or (is_pose and len(values) > 5):
            values = values[:4]
            box = box_from_centre(*values)
        elif len(values) >= 6 and len(values) % 2 == 0:
            box = box_around(zip(values[::2], values[1::2]))
        else:
            raise InputError(f"{place}: expected `class x y width height` or a polygon, not {len(fields)} values.")
        if max(values) > _MAX_FRACTION:
            raise InputError(f"{place}: {max(values):g} is not a fraction of the image. Divide by the image's size.")
        labels.append(Label(name, box, False, partial(str, place)))
    return Annotation(labels, None)


def label_lines(class_ids: Iterable[int], xyxy: np.ndarray, size_wh: tuple[int, int]) -> str:
    """Return the text of a label file. Eight decimals keep a box to a thousandth of a pixel."""
    corners = xyxy.astype(float) / (size_wh * 2)
    boxes = np.concatenate([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]], axis=1)
    return "".join(f"{number} {' '.join(f'{x:.8f}' for x in box)}\n" for number, box in zip(class_ids, boxes.tolist()))


def write(export: Export) -> None:
    """Write images/SPLIT/, labels/SPLIT/ and data.yaml, as Ultralytics and CVAT take them."""
    numbers = {name: number for number, name in enumerate(export.class_names)}
    difficult = 0
    for split, records in export.splits.items():
        for name, record in records.items():
            export.copy_image(record, Path("images", split, name))
            lines = label_lines((numbers[each] for each in record.names), record.xyxy, record.size_wh)
            export.write_text(Path("labels", split, name).with_suffix(".txt"), lines)
            difficult += int(record.difficult.sum())
    config: dict[str, object] = {split: f"images/{split}" for split in export.splits if split != UNLISTED}
    config["names"] = dict(enumerate(export.class_names))
    export.write_text(Path("data.yaml"), yaml.safe_dump(config, allow_unicode=True, sort_keys=False))
    if difficult:
        log.warning("YOLO labels cannot mark an object as difficult, so %d such objects are now ordinary.", difficult)
