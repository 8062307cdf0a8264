"""A run's split.json: which images it trains and validates on, by path and by content."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, Sequence

from yolov1_edge.atomic import write_text
from yolov1_edge.errors import InputError
from yolov1_tf.datasets.identity import fingerprints
from yolov1_tf.datasets.record import Dataset, Record

SIDES = ("train", "validation")


def write_image_lists(file: Path, train: Dataset, validation: Dataset) -> None:
    lists = {}
    for side, dataset in zip(SIDES, (train, validation)):
        paths = [record.path for record in dataset.records]
        lists[side], lists[f"{side}_fingerprints"] = list(map(str, paths)), fingerprints(paths)
    write_text(file, json.dumps(lists, indent=0))


def read_image_lists(file: Path) -> dict[str, list[str]]:
    """Return the paths under "train" and "validation". Runs of 0.3.0 and before have no fingerprints beside them."""
    try:
        lists: Any = json.loads(file.read_bytes())
    except (ValueError, RecursionError):
        lists = None
    if not (isinstance(lists, dict) and all(map(_is_texts, [*map(lists.get, SIDES), *lists.values()]))):
        raise InputError(f"{file} is damaged. Restore it, or delete it to have the images chosen again from the seed.")
    return lists


def _is_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def recorded_sides(file: Path, pool: Dataset) -> tuple[Dataset, Dataset]:
    """Find the run's images in `pool`, wherever the data has been moved and whatever has been added to it."""
    lists, by_path = read_image_lists(file), {str(record.path): record for record in pool.records}
    has_moved = any(path not in by_path for side in SIDES for path in lists[side])
    by_content, by_name = defaultdict(list), defaultdict(list)
    if has_moved:
        for record, mark in zip(pool.records, fingerprints([record.path for record in pool.records])):
            by_content[mark].append(record)
            by_name[record.path.name].append(record)

    def find(path: str, mark: str) -> Record:
        if path in by_path:
            return by_path[path]
        candidates = by_content[mark] if mark else by_name[Path(path).name]
        if not candidates:
            raise InputError(
                f"{path} was part of {file.parent}, and the data no longer holds that image. "
                f"Restore it, or start a new run with --weights {file.parent}."
            )
        return max(candidates, key=lambda record: _shared_ending(record.path.parts, Path(path).parts))

    def side_of(name: str) -> Dataset:
        marks = lists.get(f"{name}_fingerprints") or [""] * len(lists[name])
        return replace(pool, records=list(map(find, lists[name], marks)))

    return side_of("train"), side_of("validation")


def _shared_ending(first: Sequence[str], second: Sequence[str]) -> int:
    """Count the parts that two paths have in common, from the file's name upward."""
    pairs = list(zip(reversed(first), reversed(second)))
    return next((count for count, (one, other) in enumerate(pairs) if one != other), len(pairs))
