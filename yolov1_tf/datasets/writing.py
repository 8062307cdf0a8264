"""What a format is given when it writes a data set."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from pathlib import Path

from yolov1_tf.datasets.record import Record


@dataclass(frozen=True)
class Export:
    """`splits` holds each split's records by their new file names, no two of which have the same stem."""

    folder: Path
    class_names: tuple[str, ...]
    splits: dict[str, dict[str, Record]]

    def copy_image(self, record: Record, place: Path) -> None:
        shutil.copyfile(record.path, self.prepared(place))

    def write_text(self, place: Path, text: str) -> None:
        self.prepared(place).write_text(text, encoding="utf-8")

    def prepared(self, place: Path) -> Path:
        path = self.folder / place
        path.parent.mkdir(parents=True, exist_ok=True)
        return path
