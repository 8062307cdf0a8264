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
from yolov1_tf.datasets.folder import UNLISTED, Folder, by_folder, shared_parts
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

    lists = ClassLists(list_files or list_files_around(folder.root), folder.config)
    found = Scan(omits_empty_images=True, has_no_names=True)
    for place, files in by_folder(paired).items():
        classes = lists.above(place) or _borrowed_list(place, lists, list_files, found.problems)
        samples = _sample_lines(files) if not classes or not classes.has_keypoints else []
        if classes:
            found.class_names += classes.names.values()
            found.has_no_names = False
        elif not samples and any(read_loosely(file, 100).strip() for file in files[:_SAMPLED_FILES]):
            continue  # These are captions or notes.
        is_pose = bool(classes and classes.has_keypoints) or _is_pose(samples, place)
        names = classes.names if classes else None
        found.entries += [Entry(file, file.stem, paired[file], partial(_read, file, names, is_pose)) for file in files]
    if found.has_no_names and found.entries:
        message = f"{folder.root} has no {CLASS_FILE} or data.yaml, so its classes are called by their numbers."
        found.problems.append(Problem("assumed", message))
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
    start = read_loosely(file, 1000)
    return bool(_LABEL_LINE.match(start.lstrip())) or (not start.strip() and "ImageSets" not in file.parts)


def _borrowed_list(
    place: Path, lists: ClassLists, list_files: dict[Path, list[Path]], problems: list[Problem]
) -> ClassList | None:
    """For labels with no list in or above their folder, take the nearest in any other, such as cfg/obj.names."""
    if not list_files:
        return None
    nearness = {other: shared_parts(other.parts, place.parts) for other in list_files}
    best = max(nearness.values())
    classes = lists.agreed([path for other, paths in list_files.items() if nearness[other] == best for path in paths])
    problems.append(Problem("assumed", f"{place} has no class list of its own, so {classes.path} is used for it."))
    return classes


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


def _is_pose(lines: list[list[float]], place: Path) -> bool:
    """Tell boxes with keypoints from polygons, where no `kpt_shape` says which they are."""
    lines = [values for values in lines if len(values) > 5]
    if len({len(values) for values in lines}) != 1:  # Every pose has as many points. Polygons rarely do.
        return False
    count = len(lines[0]) - 4
    flags = {flag for values in lines for flag in values[6::3]}
    if count % 3 == 0 and flags <= {0, 1, 2} and (count % 2 == 1 or flags != {0}):  # Each is x, y and its visibility.
        return True
    if count % 2 == 0 and all(map(_is_box_around_points, lines)):
        raise InputError(
            f"The labels in {place} could be polygons, but they look like boxes with keypoints. "
            f"If they are, add `kpt_shape: [{count // 2}, 2]` to a data.yaml that also has the class names."
        )
    return False


def _is_box_around_points(values: list[float]) -> bool:
    """In a polygon the first four values are two more corners, and would seldom make a box that holds the others."""
    left, top, right, bottom = box_from_centre(*values[:4])
    slack = 0.02
    points = [point for point in zip(values[4::2], values[5::2]) if point != (0, 0)]  # 0 0 is a hidden keypoint.

    def holds(x: float, y: float) -> bool:
        return left - slack <= x <= right + slack and top - slack <= y <= bottom + slack

    is_in_image = min(left, top) >= -slack and max(right, bottom) <= 1 + slack
    if not is_in_image or not all(holds(*point) for point in points):
        return False
    # A polygon's second corner lies among the others. Read as a corner, a box's size is usually far from them.
    others = box_around([values[:2], *points])
    reach = max(others[2] - others[0], others[3] - others[1])
    return min(np.hypot(values[2] - x, values[3] - y) for x, y in [values[:2], *points]) > reach


def _read(path: Path, names: dict[int, str] | None, is_pose: bool) -> Annotation:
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
        name = str(int(class_id)) if names is None else names.get(int(class_id))
        if name is None:
            raise InputError(f"{place}: class {class_id:g} is not among the {len(names or ())} names. Add it to them.")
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
