"""LabelMe's JSON, one file for each image. AnyLabeling and X-AnyLabeling write it too."""

from __future__ import annotations

import math
from functools import partial
from pathlib import Path
from typing import Any

from yolov1_tf.datasets.annotation import (
    MALFORMED,
    NO_BOX,
    Annotation,
    Box,
    Label,
    box_around,
    box_from_centre,
    malformed,
)
from yolov1_tf.datasets.folder import Folder
from yolov1_tf.datasets.record import class_name
from yolov1_tf.datasets.scan import Entry, Scan, files_holding, paired_images
from yolov1_tf.parsing.text_files import read_json

_NOT_OBJECTS = ("__ignore__", "_background_")  # LabelMe's own names for regions that are not objects.


def scan(folder: Folder) -> Scan:
    paired = paired_images(folder, list(files_holding(folder, [".json"], '"shapes"')), name_inside=_image_name)
    return Scan([Entry(file, file.stem, images, partial(_read, file)) for file, images in paired.items()])


def _image_name(path: Path) -> str:
    try:
        return str(read_json(path)["imagePath"])
    except MALFORMED:  # The file is named as one that has no image.
        return ""


def _read(path: Path) -> Annotation:
    content, place = read_json(path), str(path)
    objects: dict[object, Label] = {}
    try:
        size_wh = float(content.get("imageWidth") or 0), float(content.get("imageHeight") or 0)
        for number, shape in enumerate(content["shapes"], 1):
            place = f"{path}, shape {number}"
            name, kind, group = class_name(shape["label"]), shape.get("shape_type") or "polygon", shape.get("group_id")
            if name in _NOT_OBJECTS:
                continue
            box = _box(kind, shape["points"])
            # Polygons in one group are the visible pieces of one object.
            key = (name, group) if kind == "polygon" and group is not None else number
            if key in objects:
                other = objects[key].xyxy
                box = box_around([box[:2], box[2:], other[:2], other[2:]])
            objects[key] = Label(name, box, shape.get("difficult") is True, partial(str, place))
    except MALFORMED as error:
        raise malformed(place, "LabelMe's shapes, each with a label and points", error) from error
    return Annotation(list(objects.values()), size_wh)


def _box(kind: str, points: Any) -> Box:
    if kind in ("point", "points", "line", "linestrip"):
        return NO_BOX
    if kind == "circle":
        centre, on_rim = points
        diameter = 2 * math.dist(centre, on_rim)
        return box_from_centre(centre[0], centre[1], diameter, diameter)
    return box_around(points)
