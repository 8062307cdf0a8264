"""The record type, and the one place where a format's labels are checked against their image."""

from __future__ import annotations

import math
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, NamedTuple, NoReturn, Sequence

import numpy as np

from yolov1_edge.errors import InputError
from yolov1_edge.images import open_image, turn_of


@dataclass(frozen=True, eq=False)
class Record:
    """An image and its true objects. `xyxy` is (n, 4), in pixels of the upright image."""

    path: Path
    size_wh: tuple[int, int]
    xyxy: np.ndarray
    names: tuple[str, ...]
    difficult: np.ndarray

    @property
    def countable_names(self) -> list[str]:
        """The class of each object that is not marked difficult."""
        return [name for name, hard in zip(self.names, self.difficult.tolist()) if not hard]

    @property
    def sizes(self) -> np.ndarray:
        """The root of each object's share of the image's area."""
        return np.sqrt((self.xyxy[:, 2:] - self.xyxy[:, :2]).prod(axis=1) / math.prod(self.size_wh))

    def to_dict(self) -> dict[str, Any]:
        objects = [
            {"class": name, "xyxy": box, "difficult": difficult}
            for name, box, difficult in zip(self.names, self.xyxy.round(3).tolist(), self.difficult.tolist())
        ]
        return {"source": str(self.path), "width": self.size_wh[0], "height": self.size_wh[1], "objects": objects}


class Problem(NamedTuple):
    """Something left out. `kind` is "box", "unlabelled" (an image with no annotation) or "image" (a broken one)."""

    kind: str
    message: str


@dataclass
class Dataset:
    """Records, with the class names in a stable order and whatever had to be left out."""

    records: list[Record] = field(default_factory=list)
    class_names: tuple[str, ...] = ()
    problems: list[Problem] = field(default_factory=list)

    def __add__(self, other: Dataset) -> Dataset:
        """Combine data sets. Classes match by name, and an image in both counts once."""
        seen = {record.path for record in self.records}
        return Dataset(
            self.records + [record for record in other.records if record.path not in seen],
            tuple(dict.fromkeys(self.class_names + other.class_names)),
            list(dict.fromkeys(self.problems + other.problems)),
        )


class Label(NamedTuple):
    """One object as its file gives it. `place` gives the file and line, for messages."""

    name: str
    xyxy: Sequence[float]
    difficult: bool
    place: Callable[[], str]


class Annotation(NamedTuple):
    """An image's labels: in pixels of the `size_wh` that the tool saw (0 if unknown), or in fractions if None."""

    labels: list[Label]
    size_wh: tuple[float, float] | None


@dataclass(eq=False)
class Catalog:
    """What a reader found in a folder. Annotations are read only when their split is asked for."""

    root: Path
    readers: dict[Path, Callable[[], Annotation]] = field(default_factory=dict)  # By image.
    splits: dict[str, list[Path]] = field(default_factory=dict)
    class_names: tuple[str, ...] = ()
    unlabelled: list[Path] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)  # Those that belong to no image.

    @property
    def labelled(self) -> int:
        return len(self.readers.keys() - self.unlabelled)

    def unlabelled_problems(self) -> list[Problem]:
        return [
            Problem("unlabelled", f"{image} has no annotation. Label it, or give it an empty one.")
            for image in self.unlabelled
            if image not in self.readers
        ]


def class_name(written: object) -> str:
    """Spell a name one way, whichever accents and spaces its file has. Anything but text or a number is empty."""
    return " ".join(unicodedata.normalize("NFC", str(written)).split()) if isinstance(written, (str, int)) else ""


def refuse(message: str) -> NoReturn:
    """Stand in for the reader of an annotation that is known to be unusable."""
    raise InputError(message)


def make_record(image_path: Path, annotation: Annotation, problems: list[Problem]) -> Record:
    """Place the labels on the upright image. Boxes that cannot be used go to `problems`."""
    with open_image(image_path) as image:
        swap, mirror_x, mirror_y = turn_of(image)
        stored_wh = image.size
    width, height = stored_wh[::-1] if swap else stored_wh
    seen_wh = annotation.size_wh
    sideways = False
    if seen_wh and all(seen_wh) and seen_wh != (width, height):
        sideways = seen_wh == stored_wh  # The labelling tool ignored the EXIF orientation.
        if not sideways:
            raise InputError(
                f"{image_path} is {width}×{height}, but its annotation is for {seen_wh[0]:g}×{seen_wh[1]:g}. "
                "Restore the image that was labelled, or correct the size if the boxes are right."
            )
    boxes, labels = [], []
    for label in annotation.labels:
        left, top, right, bottom = label.xyxy
        if seen_wh is None:
            left, top, right, bottom = left * width, top * height, right * width, bottom * height
        elif sideways:
            left, top, right, bottom = top, left, bottom, right
            left, right = (width - right, width - left) if mirror_x else (left, right)
            top, bottom = (height - bottom, height - top) if mirror_y else (top, bottom)
        box = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
        if not math.isfinite(left + top + right + bottom):
            fault = "has a coordinate that is not a finite number"
        elif right <= left or bottom <= top:
            fault = "has no area"
        elif box[2] <= box[0] or box[3] <= box[1]:
            fault = f"lies outside the {width}×{height} image"
        else:
            boxes.append(box)
            labels.append(label)
            continue
        problems.append(Problem("box", f"{label.place()}: the '{label.name}' box {fault}. Redraw or delete it."))
    return Record(
        image_path,
        (width, height),
        np.array(boxes, float).reshape(-1, 4),
        tuple(label.name for label in labels),
        np.array([label.difficult for label in labels], bool),
    )
