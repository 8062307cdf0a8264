"""PASCAL VOC XML, as the devkit, labelImg, Roboflow, CVAT and Label Studio write it."""

from __future__ import annotations

import json
import re
from functools import cached_property, partial
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.folder import FileIndex, Folder, only_image, path_parts, split_named
from yolov1_tf.datasets.record import Annotation, Catalog, Label, class_name, refuse
from yolov1_tf.parsing.text_files import MAX_NESTING, read_bytes, read_lines

VOC_CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "diningtable", "dog"),
    *("horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor"),
)
_DECLARED_ENCODING = re.compile(rb"<\?xml[^>]*encoding\s*=\s*[\"']([\w.-]+)")
_CLASS_LIST = re.compile(r".+_(train|val|trainval|test)")  # The devkit's dog_train.txt is not a split.


def catalog_voc(folder: Folder) -> Catalog:
    catalog = Catalog(folder.root)
    images_of: dict[Path, Path] = {}  # An annotation that has no image stands for itself.
    annotation_of: dict[Path, Path] = {}
    files = [(file, folder.image_index.nearest(file.stem, file.parts)) for file in folder.files(".xml")]
    # A file's own name finds its image first, because <filename> goes stale.
    for file, candidates in sorted(files, key=lambda pair: len(pair[1]) != 1):
        try:
            if len(candidates) != 1:
                root = _Document(file).root
                if root.tag != "annotation":
                    continue
                written = _text(root, "filename")
                named = folder.image_index.named(written, file) or folder.image_index.nearest(written, file.parts)
                candidates = named if not candidates or (named and set(named) < set(candidates)) else candidates
            image = only_image(candidates, file, file.stem)
            if annotation_of.setdefault(image, file) != file:
                refuse(f"{file} describes {image}, which has the annotation {annotation_of[image]}. Remove one.")
            catalog.readers[image] = partial(read_voc, file)
        except InputError as error:
            image = file
            catalog.readers[image] = partial(refuse, str(error))
        images_of[file] = image
    if not images_of:
        return catalog
    catalog.unlabelled = [
        image for image in folder.images if image not in catalog.readers and "Segmentation" not in image.parent.name
    ]
    annotations = FileIndex(images_of)
    for listing in _split_lists(folder):
        members = catalog.splits.setdefault(_split_name(listing), [])
        for line in read_lines(listing):
            parts = path_parts(line) or [line]
            found = annotations.nearest(parts[-1], [*listing.parts, *parts]) or annotations.named(line, listing)
            image = images_of[found[0]] if found else listing.with_name(parts[-1])
            if not found:
                message = f"{listing} lists '{line}', which has no XML annotation. Add it, or delete that line."
                catalog.readers[image] = partial(refuse, message)
            members.append(image)
    catalog.splits = catalog.splits or folder.folder_splits(catalog.readers)
    return catalog


def read_voc(path: Path) -> Annotation:
    document = _Document(path)
    root = document.root
    if root.tag != "annotation":
        raise InputError(f"{path} is not a VOC annotation: it starts with <{root.tag}>. Export as PASCAL VOC.")

    def number(parent: Element, tag: str, default: str = "") -> float:
        text = _text(parent, tag) or default
        try:
            return float(text)
        except ValueError:
            place = document.place(next(parent.iter(tag), parent))
            raise InputError(f"{place}: <{tag}> must be a number, not '{text}'. Correct it.") from None

    labels = []
    for element in root.findall("object"):  # Direct children only: a <part> has its own name and box.
        name, box = class_name(element.findtext("name")), element.find("bndbox")
        if not name or box is None:
            raise InputError(f"{document.place(element)}: an <object> needs a <name> and a <bndbox>. Add them.")
        left, top, right, bottom = (number(box, tag) for tag in ("xmin", "ymin", "xmax", "ymax"))
        if right > left and bottom > top:  # VOC counts pixels from 1, ends included. A stray click stays empty.
            left, top = left - 1, top - 1
        difficult = _text(element, "difficult").lower() in ("1", "1.0", "true", "yes")
        labels.append(Label(name, (left, top, right, bottom), difficult, partial(document.place, box)))
    size = root.find("size")
    return Annotation(labels, (0, 0) if size is None else (number(size, "width", "0"), number(size, "height", "0")))


def _split_lists(folder: Folder) -> list[Path]:
    return [
        path
        for path in folder.files(".txt")
        if (path.parent.name == "Main" and not _CLASS_LIST.fullmatch(path.stem))
        or (path.parent in (folder.root, folder.root / "ImageSets") and split_named(path.stem))
    ]


def _split_name(listing: Path) -> str:
    """Give "Validation.txt" its usual name, and keep any other, such as "train_small"."""
    return (listing.stem.isalpha() and split_named(listing.stem)) or listing.stem


def _text(parent: Element, tag: str) -> str:
    return (parent.findtext(tag) or "").strip()


class _Document:
    """A parsed XML file. Line numbers take a slower second pass, made only when a message needs one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        content = read_bytes(path).lstrip()
        declared = _DECLARED_ENCODING.match(content)  # Expat cannot decode GBK or Shift JIS by itself.
        try:
            self._text = content.decode(declared.group(1).decode() if declared else json.detect_encoding(content))
            if "<!ENTITY" in self._text:
                refuse(f"{path} declares an XML entity, which is never expanded. Remove it.")
            self.root = ElementTree.fromstring(self._text)
        except (ElementTree.ParseError, UnicodeError, LookupError) as error:
            raise InputError(f"{path} is not valid XML ({error}). Correct it, or export it again as UTF-8.") from error
        level, depth = [self.root], 0
        while level := [child for parent in level for child in parent if len(child)]:
            depth += 1
            if depth > MAX_NESTING:
                refuse(f"{path} nests over {MAX_NESTING} levels deep. Export it again.")

    def place(self, element: Element) -> str:
        return f"{self.path}:{self._lines[element]}"

    @cached_property
    def _lines(self) -> dict[Element, int]:
        parser, lines = expat.ParserCreate(), []
        parser.StartElementHandler = lambda *_: lines.append(parser.CurrentLineNumber)
        parser.Parse(self._text, True)
        return dict(zip(self.root.iter(), lines))
