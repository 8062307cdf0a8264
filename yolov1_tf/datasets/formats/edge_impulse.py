"""Edge Impulse's bounding_boxes.labels and info.labels. An export has both, and they repeat each other."""

from __future__ import annotations

from functools import partial
from typing import Any, Iterator

from yolov1_tf.datasets.annotation import MALFORMED, UNKNOWN_SIZE, Annotation, Label, box_from_corner, malformed
from yolov1_tf.datasets.folder import Folder, split_named
from yolov1_tf.datasets.record import class_name
from yolov1_tf.datasets.scan import Scan, files_holding, listed_entry
from yolov1_tf.parsing.text_files import read_json


def scan(folder: Folder) -> Scan:
    found = Scan()
    for path in files_holding(folder, [".labels"], '"boundingBoxes"'):
        try:
            for written, boxes, split in _images(read_json(path)):
                read = partial(_read, boxes, f"{path}, {written}")
                found.entries.append(listed_entry(folder, path, written, read, split))
        except MALFORMED as error:
            raise malformed(path, "Edge Impulse's boundingBoxes for each file", error) from error
    return found


def _images(content: dict[str, Any]) -> Iterator[tuple[str, Any, str | None]]:
    if "files" in content:
        for file in content["files"]:
            yield str(file["path"]), file.get("boundingBoxes") or [], split_named(file.get("category") or "")
    else:
        for name, boxes in content["boundingBoxes"].items():
            yield name, boxes, None


def _read(boxes: Any, place: str) -> Annotation:
    labels = []
    try:
        for each in boxes:
            box = box_from_corner(each["x"], each["y"], each["width"], each["height"])
            labels.append(Label(class_name(each["label"]), box, False, partial(str, place)))
    except MALFORMED as error:
        raise malformed(place, "boxes with a label, x, y, width and height", error) from error
    return Annotation(labels, UNKNOWN_SIZE)
