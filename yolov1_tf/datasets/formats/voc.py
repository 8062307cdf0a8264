"""PASCAL VOC XML, as the devkit, labelImg, Roboflow, CVAT and Label Studio write it."""

from __future__ import annotations

import logging
import math
from functools import partial
from itertools import repeat
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.annotation import UNKNOWN_SIZE, Annotation, Box, Label, box_from_centre, rotated_box
from yolov1_tf.datasets.folder import Folder
from yolov1_tf.datasets.record import Record, class_name
from yolov1_tf.datasets.scan import Entry, Scan, paired_images
from yolov1_tf.datasets.writing import Export
from yolov1_tf.parsing.xml_files import Document, root_tag

log = logging.getLogger(__name__)

VOC_CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "diningtable", "dog"),
    *("horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor"),
)
_FEW_FILES = 100
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def scan(folder: Folder) -> Scan:
    files = folder.files(".xml")
    if (
        len(files) <= _FEW_FILES
    ):  # CVAT's file may share an image's name. Many files are opened only when they are read.
        files = [file for file in files if root_tag(file) != "annotations"]
    paired = paired_images(folder, files, _is_voc, _image_name)
    return Scan([Entry(file, file.stem, images, partial(_read, file)) for file, images in paired.items()])


def _is_voc(path: Path) -> bool:
    return root_tag(path) == "annotation"


def _image_name(path: Path) -> str:
    try:
        return _text(Document(path).root, "filename")
    except InputError:  # The file is named as one that has no image.
        return ""


def _read(path: Path) -> Annotation:
    document = Document(path)
    root = document.root
    if root.tag != "annotation":
        raise InputError(f"{path} is not a VOC annotation: it starts with <{root.tag}>. Export as PASCAL VOC.")
    labels = []
    for element in root.findall("object"):  # Direct children only: a <part> has its own name and box.
        name = class_name(element.findtext("name"))
        shape = element.find("bndbox")
        shape = element.find("robndbox") if shape is None else shape
        if not name or shape is None:
            raise InputError(f"{document.place(element)}: an <object> needs a <name> and a <bndbox>. Add them.")
        difficult = _text(element, "difficult").lower() in ("1", "1.0", "true", "yes")
        labels.append(Label(name, _box(document, element, shape), difficult, partial(document.place, shape)))
    size = root.find("size")
    if size is None:
        return Annotation(labels, UNKNOWN_SIZE)
    return Annotation(labels, (_number(document, size, "width", "0"), _number(document, size, "height", "0")))


def _box(document: Document, element: Element, shape: Element) -> Box:
    if shape.tag == "robndbox":  # From roLabelImg.
        *centre_and_size, radians = (_number(document, shape, tag) for tag in ("cx", "cy", "w", "h", "angle"))
        return rotated_box(box_from_centre(*centre_and_size), math.degrees(radians))
    try:
        left, top, right, bottom = map(float, map(shape.findtext, _CORNERS, repeat("")))
    except ValueError:  # The slower way names the tag.
        left, top, right, bottom = (_number(document, shape, tag) for tag in _CORNERS)
    if right > left and bottom > top:  # VOC counts pixels from 1, ends included. A stray click stays empty.
        left, top = left - 1, top - 1
    attributes = element.find("attributes")  # From CVAT.
    for attribute in () if attributes is None else attributes:
        if _text(attribute, "name") == "rotation":
            return rotated_box((left, top, right, bottom), _number(document, attribute, "value", "0"))
    return left, top, right, bottom


def _number(document: Document, parent: Element, tag: str, default: str = "") -> float:
    text = _text(parent, tag) or default
    try:
        return float(text)
    except ValueError:
        place = document.place(next(parent.iter(tag), parent))
        raise InputError(f"{place}: <{tag}> must be a number, not '{text[:60]}'. Correct it.") from None


def _text(parent: Element, tag: str) -> str:
    return (parent.findtext(tag) or "").strip()


def write(export: Export) -> None:
    """Write the devkit's layout."""
    for split, records in export.splits.items():
        for name, record in records.items():
            export.copy_image(record, Path("JPEGImages", name))
            export.write_text(Path("Annotations", name).with_suffix(".xml"), _xml(name, record))
        export.write_text(Path("ImageSets/Main", f"{split}.txt"), "".join(f"{Path(name).stem}\n" for name in records))


def _xml(image_name: str, record: Record) -> str:
    def add(parent: Element, **values: object) -> Element:
        for tag, value in values.items():
            SubElement(parent, tag).text = str(value)
        return parent

    root = add(Element("annotation"), folder="JPEGImages", filename=image_name)
    add(SubElement(root, "size"), width=record.size_wh[0], height=record.size_wh[1], depth=3)
    for name, box, difficult in zip(record.names, record.xyxy, record.difficult):
        left, top, right, bottom = corners = (box + (1, 1, 0, 0)).round(4).tolist()  # noqa: RUF005
        if right <= left or bottom <= top:
            log.warning("Left out: a '%s' in %s is too thin for VOC, at one pixel or less.", name, record.path)
            continue
        element = add(SubElement(root, "object"), name=name, pose="Unspecified", truncated=0, difficult=int(difficult))
        add(SubElement(element, "bndbox"), **{tag: f"{value:.12g}" for tag, value in zip(_CORNERS, corners)})
    return ElementTree.tostring(root, encoding="unicode") + "\n"
