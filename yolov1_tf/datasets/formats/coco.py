"""COCO JSON, as COCO itself, Roboflow, CVAT and Label Studio write it."""

from __future__ import annotations

import json
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.annotation import (
    MALFORMED,
    Annotation,
    Box,
    Label,
    box_around,
    box_from_corner,
    malformed,
    rotated_box,
)
from yolov1_tf.datasets.folder import Folder
from yolov1_tf.datasets.record import Problem, class_name
from yolov1_tf.datasets.scan import Scan, listed_entry
from yolov1_tf.datasets.writing import Export
from yolov1_tf.parsing.text_files import read_json, read_loosely

_OTHER_TASKS = ("captions_", "stuff_", "panoptic_", "image_info_")
_SECOND_BEST = ("person_keypoints_", "labels_")  # These are read only if there is no instances_ file.


class _File(NamedTuple):
    path: Path
    names: dict[str, str]  # By category id.
    upright: bool


def scan(folder: Folder) -> Scan:
    found = Scan()
    paths = folder.files(".json")
    has_instances = any(path.name.startswith("instances_") for path in paths)
    unread = _OTHER_TASKS + _SECOND_BEST if has_instances else _OTHER_TASKS
    if others := tuple(path for path in paths if path.name.startswith(unread)):
        message = f"{others[0].parent} has COCO files for tasks other than detection, which are not read."
        found.problems.append(Problem("skipped", message, others))
        folder.take(others)
    for path in folder.files(".json"):
        content = read_json(path) if '"images"' in read_loosely(path) else None
        if isinstance(content, dict) and {"images", "annotations"} <= content.keys():
            try:
                _add_file(found, folder, path, content)
            except MALFORMED as error:
                raise malformed(path, "COCO's lists of images, annotations and categories", error) from error
    return found


def _add_file(found: Scan, folder: Folder, path: Path, content: dict[str, Any]) -> None:
    objects, categories = content["annotations"] or [], content["categories"]
    names = {_id(category["id"]): class_name(category["name"]) for category in categories}
    if not all(names.values()):
        raise InputError(f"{path}: a category has no name. Give it one.")
    if any(names[_id(category["id"])] != class_name(category["name"]) for category in categories):
        raise InputError(f"{path}: two categories have the same id, so they cannot be told apart. Renumber one.")
    unused_parents = _parent_ids(categories) - {_id(each.get("category_id")) for each in objects}
    ordered = sorted(names.keys() - unused_parents, key=lambda key: (len(key), key))
    found.class_names += [names[key] for key in ordered]

    by_image = defaultdict(list)
    for each in objects:
        by_image[_id(each["image_id"])].append(each)
    # Label Studio shows a photo upright, but writes the size in which it is stored.
    file = _File(path, names, upright="Label Studio" in str(content.get("info")))
    ids = set()
    for image in content["images"]:
        key = _id(image["id"])
        if key in ids:
            raise InputError(f"{path}: two images have the id {key}, so they cannot be told apart. Renumber one.")
        ids.add(key)
        read = partial(_read, file, image, by_image[key])
        found.entries.append(listed_entry(folder, path, str(image["file_name"]), read))
    for key in sorted(by_image.keys() - ids):
        found.problems.append(Problem("box", f"{path}: boxes refer to the unlisted image id {key}. Remove them."))


def _parent_ids(categories: list[dict[str, Any]]) -> set[str]:
    """Roboflow adds a category that is only the parent of the real ones."""
    parents = {category.get("supercategory") for category in categories}
    return {_id(each["id"]) for each in categories if each.get("supercategory") == "none" and each["name"] in parents}


def _read(file: _File, image: dict[str, Any], objects: list[dict[str, Any]]) -> Annotation:
    def place(each: dict[str, Any]) -> str:
        return f"{file.path}, annotation {each.get('id', '?')} of {image['file_name']}"

    try:
        size_wh = float(image.get("width") or 0), float(image.get("height") or 0)
    except MALFORMED as error:
        raise malformed(f"{file.path}, {image['file_name']}", "a width and a height in pixels", error) from error
    labels = []
    for each in objects:
        try:
            category, box = _id(each["category_id"]), _box(each)
        except MALFORMED as error:
            raise malformed(place(each), "a category_id and a bbox of four numbers", error) from error
        if category not in file.names:
            raise InputError(f"{place(each)}: category {category} is not listed. Add it to the categories.")
        labels.append(Label(file.names[category], box, _is_crowd(each), partial(place, each)))
    return Annotation(labels, size_wh, file.upright)


def _box(each: dict[str, Any]) -> Box:
    if not each.get("bbox"):
        values = [value for polygon in each["segmentation"] for value in polygon]
        return box_around(zip(values[::2], values[1::2]))
    box = box_from_corner(*each["bbox"])
    attributes = each.get("attributes")
    # CVAT gives a rectangle as it was before it was turned. A mask's or a polygon's box is already the final one.
    if isinstance(attributes, dict) and not each.get("segmentation"):
        return rotated_box(box, float(attributes.get("rotation") or 0))
    return box


def _is_crowd(each: dict[str, Any]) -> bool:
    """CVAT, which gives every object `attributes`, sets `iscrowd` only to say that an object was drawn as a mask."""
    is_cvat_mask = "attributes" in each and isinstance(each.get("segmentation"), dict)
    return each.get("iscrowd") in (1, "1", "True", "true") and not is_cvat_mask


def _id(value: object) -> str:
    """Make 7, 7.0 and "7" the same id."""
    if isinstance(value, int):
        return str(value)
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def write(export: Export) -> None:
    """Write annotations/instances_SPLIT.json and images/SPLIT/, which is also what CVAT imports."""
    ids = {name: number for number, name in enumerate(export.class_names, 1)}
    categories = [{"id": number, "name": name, "supercategory": ""} for name, number in ids.items()]
    for split, records in export.splits.items():
        images: list[dict[str, Any]] = []
        objects: list[dict[str, Any]] = []
        for image_id, (image_name, record) in enumerate(records.items(), 1):
            export.copy_image(record, Path("images", split, image_name))
            width, height = record.size_wh
            images.append({"id": image_id, "file_name": image_name, "width": width, "height": height})
            for name, (left, top, right, bottom), difficult in zip(
                record.names, record.xyxy.tolist(), record.difficult
            ):
                bbox = [round(value, 4) for value in (left, top, right - left, bottom - top)]
                objects.append(
                    {
                        "id": len(objects) + 1,
                        "image_id": image_id,
                        "category_id": ids[name],
                        "bbox": bbox,
                        "area": round(bbox[2] * bbox[3], 4),
                        "segmentation": [],
                        "iscrowd": int(difficult),
                    }
                )
        content = {"info": {}, "licenses": [], "categories": categories, "images": images, "annotations": objects}
        export.write_text(Path("annotations", f"instances_{split}.json"), json.dumps(content))
