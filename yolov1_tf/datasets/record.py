"""What a data set is once it has been read: records, problems, and the catalog that leads to them."""

from __future__ import annotations

import math
import unicodedata
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from yolov1_tf.datasets.annotation import Annotation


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
    """Something that was left out or assumed. Its `kind` is one of these:

    - "image": an image that is missing or broken, or whose annotation is.
    - "box": one object that cannot be used.
    - "file": annotation files that cannot be used.
    - "unlabelled": images that have no annotation.
    - "unread": images, and their labels, that are of an unknown type or outside what the user's YAML file lists.
    - "assumed": a choice that was made where the files do not say.
    - "skipped": files that are no part of the data set, such as a tool's previews.
    """

    kind: str
    message: str
    files: tuple[Path, ...] = ()  # Every file concerned, where the message stands for several.

    @property
    def is_fault(self) -> bool:
        return self.kind in ("image", "box", "file")

    def __str__(self) -> str:
        title = {"assumed": "Assumed", "skipped": "Skipped"}.get(self.kind, "Left out")
        return f"{title}: {self.message}"

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "message": self.message, "files": [str(file) for file in self.files]}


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


class Reader(NamedTuple):
    """The way to one image's annotation in one file. `file` is None if the image needs none."""

    file: Path | None
    read: Callable[[], Annotation]


NO_OBJECTS = Reader(None, lambda: Annotation([], None))


@dataclass(eq=False)
class Catalog:
    """What was found in a folder. Annotations are read only when their split is asked for."""

    root: Path
    readers: dict[Path, list[Reader]] = field(default_factory=dict)  # By image.
    splits: dict[str, list[Path]] = field(default_factory=dict)
    class_names: tuple[str, ...] = ()
    problems: list[Problem] = field(default_factory=list)  # Those that are known without reading a split.
    missing_splits: dict[str, str] = field(default_factory=dict)  # Why a split that is declared cannot be found.
    images: Sequence[Path] = ()  # Every image in the folder, with an annotation or without.
    annotation_files: Sequence[Path] = ()
    is_background: bool = False  # A folder of photos that show no objects. They belong to every split.


def class_name(written: object) -> str:
    """Spell a name one way, whichever accents and spaces its file has. Anything but text or a number is empty."""
    return _spelled(str(written)) if isinstance(written, (str, int)) else ""


@lru_cache(maxsize=4096)
def _spelled(written: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", written).split())
    if name.isprintable():
        return name
    return "".join(letter for letter in name if unicodedata.category(letter) not in ("Cc", "Cs")).strip()
