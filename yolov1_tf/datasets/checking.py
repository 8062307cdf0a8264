"""What `yolov1 data check` finds out about a data set."""

from __future__ import annotations

import difflib
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

import numpy as np
from PIL import Image

from yolov1_edge.drawing import contact_sheet, draw_boxes, small_picture
from yolov1_tf.datasets.accounting import Accounts, accounts_of
from yolov1_tf.datasets.duplicates import duplicate_groups
from yolov1_tf.datasets.reading import open_catalogs, read_split
from yolov1_tf.datasets.record import Catalog, Dataset, Record
from yolov1_tf.datasets.splitting import decode_all

_SHEET_IMAGES = 25


@dataclass(frozen=True)
class Findings:
    images: int
    empty_images: int
    objects: dict[str, int]
    difficult: int
    box_percentiles: dict[str, list[float]]  # The 5th, 50th and 95th, as shares of the image.
    grid_wh: tuple[int, int]
    lost_to_grid: float  # The share of objects beyond the first whose centre is in a cell.
    similar_names: list[tuple[str, str]]
    shared_between_splits: list[str]
    problems: list[dict[str, Any]]
    accounts: Accounts


def check_dataset(
    sources: Sequence[str | Path], split: str | None, grid_wh: tuple[int, int]
) -> tuple[Findings, Dataset]:
    """Decode every image and look at every box. Also returns what is usable."""
    catalogs = open_catalogs(sources)
    dataset, thumbnails = decode_all(read_split(catalogs, split))
    records = dataset.records
    counts = Counter(name for record in records for name in record.names)
    boxes = np.concatenate([np.empty((0, 4)), *(record.xyxy / (record.size_wh * 2) for record in records)])
    sides = {"width": boxes[:, 2] - boxes[:, 0], "height": boxes[:, 3] - boxes[:, 1]} if len(boxes) else {}
    findings = Findings(
        images=len(records),
        empty_images=sum(not record.names for record in records),
        objects={name: counts[name] for name in dataset.class_names},
        difficult=sum(int(record.difficult.sum()) for record in records),
        box_percentiles={name: np.percentile(side, (5, 50, 95)).round(4).tolist() for name, side in sides.items()},
        grid_wh=grid_wh,
        lost_to_grid=share_lost_to_grid(records, grid_wh),
        similar_names=similar_names(dataset.class_names),
        shared_between_splits=_shared(catalogs, duplicate_groups(records, thumbnails)),
        problems=[problem.to_dict() for problem in dataset.problems],
        accounts=accounts_of(catalogs, dataset),
    )
    return findings, dataset


def share_lost_to_grid(records: Sequence[Record], grid_wh: tuple[int, int]) -> float:
    total = held = 0
    for record in records:
        boxes = record.xyxy[~record.difficult]
        cells = ((boxes[:, :2] + boxes[:, 2:]) / 2 / record.size_wh * grid_wh).astype(int)
        total, held = total + len(cells), held + len(set(map(tuple, cells.tolist())))
    return 1 - held / total if total else 0.0


def similar_names(names: Sequence[str]) -> list[tuple[str, str]]:
    """Pair names that differ in case, punctuation, a plural or a slip of the keyboard, but not in a number."""
    plain = [re.sub(r"[\W_]+", "", name.casefold()) for name in names]
    pairs = []
    for index, word in enumerate(plain):
        matcher = difflib.SequenceMatcher(b=word)
        for other in range(index):
            matcher.set_seq1(plain[other])
            close = matcher.quick_ratio() > 0.82 and matcher.ratio() > 0.82
            if close and re.findall(r"\d+", word) == re.findall(r"\d+", plain[other]):
                pairs.append((names[other], names[index]))
    return pairs


def labelled_sheet(dataset: Dataset) -> Image.Image:
    """Draw the true boxes on images taken evenly from the data set."""
    pictures = []
    for record in dataset.records[:: -(-len(dataset.records) // _SHEET_IMAGES)]:
        picture = small_picture(record.path, 360, enlarge=True)
        class_ids = [dataset.class_names.index(name) for name in record.names]
        pictures.append(draw_boxes(picture, record.xyxy * picture.width / record.size_wh[0], record.names, class_ids))
    return contact_sheet(pictures)


def _shared(catalogs: Sequence[Catalog], group_of: dict[Path, int]) -> list[str]:
    members: dict[int, dict[str, Path]] = defaultdict(dict)
    for catalog in catalogs:
        for split in ("train" if "train" in catalog.splits else "trainval", "val", "test"):
            for image in catalog.splits.get(split, []):
                if image in group_of:
                    members[group_of[image]].setdefault(split, image)
    return [
        " and ".join(f"{image} ({split})" for split, image in group.items())
        for group in members.values()
        if len(group) > 1 and set(group) != {"trainval", "val"}
    ]
