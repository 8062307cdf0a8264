"""The table that TensorFlow's tutorials, Roboflow and VoTT write: a row for each object, with its corners in pixels."""

from __future__ import annotations

import csv
import io
import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Dict, Iterator, Tuple

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.annotation import UNKNOWN_SIZE, Annotation, Label
from yolov1_tf.datasets.folder import Folder
from yolov1_tf.datasets.record import class_name
from yolov1_tf.datasets.scan import Scan, listed_entry
from yolov1_tf.parsing.text_files import MAX_COLLECTION_BYTES, read_loosely, read_text

Row = Tuple[int, Dict[str, str]]  # Its line in the file, and its cells by column.
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_NEEDED = ("filename", "class", *_CORNERS)
_OTHER_NAMES = {
    **dict.fromkeys(("file", "image", "imagename", "imagepath"), "filename"),
    **dict.fromkeys(("label", "classname"), "class"),
}
_HEADER = re.compile(r"^.*\bx[ _]?min\b.*$", re.IGNORECASE | re.MULTILINE)
_RETINANET_ROW = re.compile(r".+\.\w+(,[\d.]+){4},[^,\n]+$", re.MULTILINE)  # This table has no header.
_RETINANET_COLUMNS = ["filename", *_CORNERS, "class"]


def scan(folder: Folder) -> Scan:
    found = Scan()
    for path in folder.files(".csv", ".tsv"):
        start = read_loosely(path, 4096)
        header = _HEADER.search(start)
        if header and re.search("file|image", header.group(), re.IGNORECASE):
            table = _rows(path, separator=max(",;\t", key=header.group().count))
        elif _RETINANET_ROW.match(start.lstrip()):
            table = _rows(path, ",", _RETINANET_COLUMNS)
        else:
            continue
        by_image = defaultdict(list)
        for line, cells in table:
            by_image[cells["filename"]].append((line, cells))
        for written, rows in by_image.items():
            found.entries.append(listed_entry(folder, path, written, partial(_read, path, rows)))
    return found


def _rows(path: Path, separator: str, columns: list[str] | None = None) -> Iterator[Row]:
    text = io.StringIO(read_text(path, MAX_COLLECTION_BYTES), newline="")
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        columns = columns or next((names for names in map(_column_names, reader) if "xmin" in names), [])
        for name in _NEEDED:
            if columns.count(name) != 1:
                raise InputError(f"{path} needs exactly one column called '{name}'. Correct its header.")
        for row in reader:
            cells = [cell.strip() for cell in row]
            if not any(cells) or (cells[0] and _column_names(cells[:1]) == columns[:1]):  # Joined files repeat it.
                continue
            if any(cells[len(columns) :]):
                raise InputError(f"{path}:{reader.line_num}: this row has more cells than the header. Correct it.")
            yield reader.line_num, dict(zip(columns, cells + [""] * len(columns)))
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: not valid CSV ({error}). Export it again.") from error


def _column_names(row: list[str]) -> list[str]:
    names = [re.sub(r"[\s_]", "", cell.lower()) for cell in row]
    return [name if _OTHER_NAMES.get(name) in names else _OTHER_NAMES.get(name, name) for name in names]


def _read(path: Path, rows: list[Row]) -> Annotation:
    labels = []
    size_wh: tuple[float, float] = UNKNOWN_SIZE
    for line, cells in rows:
        place = f"{path}:{line}"
        size_wh = _number(cells, "width", place, "0"), _number(cells, "height", place, "0")
        if any(cells[name] for name in _NEEDED[1:]):  # A row with no class and no box is an image with no objects.
            left, top, right, bottom = box = [_number(cells, name, place) for name in _CORNERS]
            labels.append(Label(class_name(cells["class"]), box, False, partial(str, place)))
            if size_wh == (right - left, bottom - top):  # Some tables give the box's size, not the image's.
                size_wh = UNKNOWN_SIZE
    return Annotation(labels, size_wh)


def _number(cells: dict[str, str], name: str, place: str, default: str = "") -> float:
    text = cells.get(name) or default
    try:
        # A spreadsheet may write a decimal comma. One before three digits could also separate thousands.
        return float(re.sub(r",(?!\d{3}$)", ".", text) if "," in text else text)
    except ValueError:
        raise InputError(f"{place}: {name} must be a plain number, not '{text[:60]}'. Correct it.") from None
