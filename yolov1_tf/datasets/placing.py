"""The one place where labels are checked against their image, and against other files' labels for it."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Callable, Iterator, NamedTuple, Sequence

import numpy as np

from yolov1_edge.errors import InputError
from yolov1_edge.images import open_image, turn_of
from yolov1_tf.datasets.annotation import Annotation, Box, Label
from yolov1_tf.datasets.record import Problem, Reader, Record

_SLACK = 2.0  # In pixels. Formats round differently, and some count from 1.


class Placed(NamedTuple):
    """A record's parts as plain values, which pass between processes far faster than paths and arrays do."""

    size_wh: tuple[int, int]
    boxes: tuple[Box, ...]
    names: tuple[str, ...]
    difficult: tuple[bool, ...]

    def record(self, path: Path) -> Record:
        xyxy = np.array(self.boxes, float).reshape(-1, 4)
        return Record(path, self.size_wh, xyxy, self.names, np.array(self.difficult, bool))


def place_labels(path: Path, readers: Sequence[Reader], problems: list[Problem]) -> Placed:
    """Place every reader's labels on the upright image. Boxes that cannot be used go to `problems`."""
    annotations = [reader.read() for reader in readers]
    with open_image(path) as image:
        turn = turn_of(image)
        size_wh = image.size[::-1] if turn[0] else image.size
    labels: list[Label] = []
    for annotation in annotations:
        placed = _usable(_in_upright_pixels(annotation, path, size_wh, turn), size_wh, problems)
        labels = _combined(labels, placed, path) if labels else placed
    names, boxes, difficult, _ = zip(*labels) if labels else ((),) * 4
    return Placed(size_wh, boxes, names, difficult)


def _in_upright_pixels(
    annotation: Annotation, path: Path, size_wh: tuple[int, int], turn: tuple[bool, bool, bool]
) -> list[Label]:
    width, height = size_wh
    if annotation.size_wh is None:
        return _moved(annotation.labels, lambda x0, y0, x1, y1: (x0 * width, y0 * height, x1 * width, y1 * height))
    boxes = [label.xyxy for label in annotation.labels if label.xyxy]
    is_sideways = _is_sideways(annotation, boxes, path, size_wh, turn[0])
    if boxes and all(0 < box[2] <= 1 and 0 < box[3] <= 1 for box in boxes):
        raise InputError(
            f"{annotation.labels[0].place()}: the coordinates are fractions of the image, but this format needs "
            "pixels. Multiply them by the image's width and height."
        )
    return _moved(annotation.labels, partial(_stood_upright, size_wh, turn)) if is_sideways else annotation.labels


def _moved(labels: list[Label], move: Callable[..., Box]) -> list[Label]:
    return [Label(name, box and move(*box), difficult, place) for name, box, difficult, place in labels]


def _stood_upright(size_wh: tuple[int, int], turn: tuple[bool, bool, bool], *stored: float) -> Box:
    (width, height), (_, mirror_x, mirror_y) = size_wh, turn
    top, left, bottom, right = stored  # The axes swap.
    left, right = (width - right, width - left) if mirror_x else (left, right)
    top, bottom = (height - bottom, height - top) if mirror_y else (top, bottom)
    return left, top, right, bottom


def _is_sideways(annotation: Annotation, boxes: list[Box], path: Path, size_wh: tuple[int, int], swap: bool) -> bool:
    """Tell whether the labelling tool ignored a photo's EXIF orientation. Any other mismatch of size is an error."""
    seen_wh = annotation.size_wh
    if not seen_wh or not all(seen_wh) or seen_wh == size_wh:
        return False
    if not swap or seen_wh != size_wh[::-1]:
        raise InputError(
            f"{path} is {size_wh[0]}×{size_wh[1]}, but its annotation is for {seen_wh[0]:g}×{seen_wh[1]:g}. "
            "Restore the image that was labelled, or correct the size if the boxes are right."
        )

    def fit(width: float, height: float) -> bool:
        return all(box[2] <= width + _SLACK and box[3] <= height + _SLACK for box in boxes)

    return not annotation.upright and (fit(*seen_wh) or not fit(*size_wh))


def _usable(placed: list[Label], size_wh: tuple[int, int], problems: list[Problem]) -> list[Label]:
    """Return the labels that have a box on the image, clipped to it."""
    width, height = size_wh
    labels = []
    for label in placed:
        if not label.name:
            raise InputError(f"{label.place()}: an object has no class name. Give it one.")
        if not label.xyxy:
            problems.append(Problem("box", f"{label.place()}: the '{label.name}' is a point or a line, not a box."))
            continue
        left, top, right, bottom = label.xyxy
        if not math.isfinite(left + top + right + bottom):
            fault = "has a coordinate that is not a finite number"
        elif right <= left or bottom <= top:
            fault = "has no area"
        elif right <= 0 or bottom <= 0 or left >= width or top >= height:
            fault = f"lies outside the {width}×{height} image"
        else:
            if left < 0 or top < 0 or right > width or bottom > height:
                label = label._replace(xyxy=(max(left, 0), max(top, 0), min(right, width), min(bottom, height)))
            labels.append(label)
            continue
        problems.append(Problem("box", f"{label.place()}: the '{label.name}' box {fault}. Redraw or delete it."))
    return labels


def _combined(earlier: list[Label], later: list[Label], path: Path) -> list[Label]:
    """Join two files' labels. They may repeat each other or cover different classes, but they may not disagree."""
    new: list[Label] = []
    for own, others in ((earlier, later), (later, earlier)):
        by_class = {label.name: label for label in others}
        nearby = _Nearby(others)
        for label in own:
            if any(twin.name == label.name for twin in nearby.same_box_as(label)):
                continue
            rival = next(nearby.same_box_as(label), by_class.get(label.name))
            if rival and not label.difficult:  # Converters often drop difficult objects.
                raise InputError(
                    f"{path} is labelled in two ways: {label.place()} has a '{label.name}' that "
                    f"{rival.place()} does not agree with. Remove the file that is out of date."
                )
            if own is later:
                new.append(label)
    return earlier + new


class _Nearby:
    """Labels by where their top left corner is, so that a crowded image needs no comparison of every pair."""

    def __init__(self, labels: list[Label]) -> None:
        self._cells: dict[tuple[int, int], list[Label]] = defaultdict(list)
        for label in labels:
            self._cells[self._cell(label)].append(label)

    def same_box_as(self, label: Label) -> Iterator[Label]:
        column, row = self._cell(label)
        around = itertools.product((column - 1, column, column + 1), (row - 1, row, row + 1))
        for other in (other for cell in around for other in self._cells.get(cell, ())):
            if all(abs(own - its) <= _SLACK for own, its in zip(label.xyxy, other.xyxy)):
                yield other

    @staticmethod
    def _cell(label: Label) -> tuple[int, int]:
        return int(label.xyxy[0] // _SLACK), int(label.xyxy[1] // _SLACK)
