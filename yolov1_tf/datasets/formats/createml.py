"""Apple's Create ML JSON, as Roboflow, labelImg and RectLabel write it. A box is given by its centre, in pixels."""

from __future__ import annotations

from functools import partial
from typing import Any

from yolov1_tf.datasets.annotation import MALFORMED, UNKNOWN_SIZE, Annotation, Label, box_from_centre, malformed
from yolov1_tf.datasets.folder import Folder
from yolov1_tf.datasets.record import class_name
from yolov1_tf.datasets.scan import Scan, listed_entry
from yolov1_tf.parsing.text_files import read_json, read_loosely

_IMAGE_KEYS = ("image", "imagefilename", "imageFilename")
_OBJECT_KEYS = ("annotations", "annotation")


def scan(folder: Folder) -> Scan:
    found = Scan()
    for path in folder.files(".json"):
        text = read_loosely(path)
        # Label Studio's own JSON has these keys too, but it keeps the image's name inside "data".
        if not (text.lstrip().startswith("[") and '"annotation' in text and '"image' in text) or '"data":' in text:
            continue
        try:
            for image in read_json(path):
                written = str(_first(image, _IMAGE_KEYS))
                read = partial(_read, _first(image, _OBJECT_KEYS), f"{path}, {written}")
                entry = listed_entry(folder, path, written, read)
                if folder.image_index.nearest(path.stem, ()):  # labelImg's file is named after an image, not a split.
                    entry = entry._replace(split=None)
                found.entries.append(entry)
        except MALFORMED as error:
            raise malformed(path, "Create ML's list of images, each with its annotations", error) from error
    return found


def _first(image: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return image[next((key for key in keys if key in image), keys[0])]


def _read(objects: Any, place: str) -> Annotation:
    labels = []
    try:
        for each in objects:
            box = box_from_centre(*(each["coordinates"][key] for key in ("x", "y", "width", "height")))
            labels.append(Label(class_name(each["label"]), box, False, partial(str, place)))
    except MALFORMED as error:
        raise malformed(place, "a label, and coordinates with x, y, width and height", error) from error
    return Annotation(labels, UNKNOWN_SIZE)
