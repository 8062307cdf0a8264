"""Writing a data set in another format, with copies of its images."""

from __future__ import annotations

import os
import re
import tempfile
import unicodedata
from pathlib import Path
from typing import Sequence

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.folder import UNLISTED
from yolov1_tf.datasets.formats import FORMATS
from yolov1_tf.datasets.reading import Data, open_catalogs, read_split
from yolov1_tf.datasets.record import Catalog, Dataset, Record
from yolov1_tf.datasets.writing import Export

WRITABLE = [name for name, module in FORMATS.items() if hasattr(module, "write")]
# An exported image is in one split. These are the splits that it may come from, and the first that has it decides.
_NEW_SPLITS = {"train": "train", "default": "train", "val": "val", "trainval": "train", "test": "test"}
_RESERVED_STEMS = ("classes", "_classes", "labels", "annotations")  # A label of this name would be taken for a list.


def export_dataset(data: Data, format_name: str, out: Path, split: str | None = None) -> Dataset:
    """Write the new folder `out`, which appears only once it is whole. Returns what was read."""
    out = Path(os.path.realpath(out))
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists and is not an empty folder. Choose another --out.")
    catalogs = open_catalogs(data)
    for catalog in catalogs:
        if catalog.root.resolve() in (out, *out.parents):
            raise InputError(f"{out} is inside {catalog.root}, which would then hold each image twice. Choose another.")
    dataset = read_split(catalogs, split)
    if not dataset.records:
        raise InputError("No image can be used, so there is nothing to export. `yolov1 data check` gives the reasons.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as staging:
        draft = Path(staging, "draft")
        FORMATS[format_name].write(Export(draft, dataset.class_names, _by_split(catalogs, dataset.records)))
        if out.exists():
            out.rmdir()
        draft.rename(out)
    return dataset


def _by_split(catalogs: Sequence[Catalog], records: Sequence[Record]) -> dict[str, dict[str, Record]]:
    split_of: dict[Path, str] = {}
    for old, new in _NEW_SPLITS.items():
        for image in (image for catalog in catalogs for image in catalog.splits.get(old, [])):
            split_of.setdefault(image, new)
    splits: dict[str, dict[str, Record]] = {}
    last_numbers = dict.fromkeys(_RESERVED_STEMS, 1)
    for record in records:
        name = _unused_stem(record.path.stem, last_numbers) + record.path.suffix
        splits.setdefault(split_of.get(record.path, UNLISTED), {})[name] = record
    return splits


def _unused_stem(stem: str, last_numbers: dict[str, int]) -> str:
    """Return a name that is unique on any system, and that can stand on a line of a list."""
    printable = "".join(letter if letter.isprintable() else "_" for letter in unicodedata.normalize("NFC", stem))
    candidate = stem = re.sub(r"^[\s.]|\s$|\\", "_", printable)
    while candidate.lower() in last_numbers:
        last_numbers[stem.lower()] += 1
        candidate = f"{stem}-{last_numbers[stem.lower()]}"
    last_numbers[candidate.lower()] = 1
    return candidate
