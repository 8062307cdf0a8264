"""CVAT's own XML, "CVAT for images"."""

from __future__ import annotations

from functools import partial
from xml.etree.ElementTree import Element

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.annotation import (
    MALFORMED,
    NO_BOX,
    Annotation,
    Box,
    Label,
    box_around,
    box_from_centre,
    box_from_corner,
    malformed,
    rotated_box,
)
from yolov1_tf.datasets.folder import Folder, split_named
from yolov1_tf.datasets.record import class_name
from yolov1_tf.datasets.scan import Scan, listed_entry
from yolov1_tf.parsing.text_files import MAX_COLLECTION_BYTES
from yolov1_tf.parsing.xml_files import Document, root_tag

_CORNERS = ("tl", "tr", "bl", "br")


def scan(folder: Folder) -> Scan:
    found = Scan()
    for path in folder.files(".xml"):
        if root_tag(path) != "annotations":
            continue
        document = Document(path, MAX_COLLECTION_BYTES)
        if document.root.find("track") is not None:
            raise InputError(f"{path} is in the format 'CVAT for video'. Export it as 'CVAT for images' instead.")
        for label in document.root.iterfind("meta/*/labels/label"):
            if label.findtext("type") not in ("tag", "points", "polyline", "skeleton"):
                found.class_names += filter(None, [class_name(label.findtext("name"))])
        for image in document.root.iterfind("image"):
            read = partial(_read, document, image)
            name, subset = image.get("name", ""), image.get("subset", "")
            written = f"{subset}/{name}" if subset else name  # A project's export has a folder for each subset.
            found.entries.append(listed_entry(folder, path, written, read, split_named(subset)))
    return found


def _read(document: Document, image: Element) -> Annotation:
    labels, element = [], image
    try:
        size_wh = float(image.get("width", 0)), float(image.get("height", 0))
        for element in image:
            if element.tag != "tag":  # A tag is a note on the whole image.
                name = class_name(element.get("label"))
                labels.append(Label(name, _box(element), False, partial(document.place, element)))
    except MALFORMED as error:
        raise malformed(document.place(element), f"a number for each coordinate of <{element.tag}>", error) from error
    return Annotation(labels, size_wh)


def _box(shape: Element) -> Box:
    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    degrees = float(shape.get("rotation", 0))
    if shape.tag == "box":
        return rotated_box(numbers("xtl", "ytl", "xbr", "ybr"), degrees)
    if shape.tag == "ellipse":
        x, y, x_radius, y_radius = numbers("cx", "cy", "rx", "ry")
        return rotated_box(box_from_centre(x, y, 2 * x_radius, 2 * y_radius), degrees, is_ellipse=True)
    if shape.tag == "polygon":
        return box_around(point.split(",") for point in shape.attrib["points"].split(";"))
    if shape.tag == "mask":
        return box_from_corner(*numbers("left", "top", "width", "height"))
    if shape.tag == "cuboid":
        return box_around(numbers(f"x{corner}{face}", f"y{corner}{face}") for corner in _CORNERS for face in "12")
    return NO_BOX
