"""Saying what became of every image and every annotation file in a data set."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from yolov1_tf.datasets.record import NO_OBJECTS, Catalog, Dataset

_WORDS = {
    "with_objects": "used with objects",
    "without_objects": "used as showing no object",
    "taken_as_empty": "with no label file and taken to show no object",
    "unusable": "missing or unusable",
    "unlabelled": "left out for lack of labels",
    "unread": "not read",
    "skipped": "skipped as previews or copies",
    "used": "used",
    "unused": "not used",
    "other_splits": "outside the splits in use",
}


@dataclass(frozen=True)
class Accounts:
    """`images` and `annotation_files` are counted by their fate, and each adds up to all that there are."""

    images: dict[str, int]
    annotation_files: dict[str, int]
    objects: int
    objects_left_out: int

    def lines(self) -> tuple[str, str]:
        left_out = f", and {self.objects_left_out} more that cannot be used" if self.objects_left_out else ""
        return (
            f"Images: {_in_words(self.images)}.",
            f"Annotation files: {_in_words(self.annotation_files)}. They give {self.objects} objects{left_out}.",
        )


def accounting_lines(catalogs: Sequence[Catalog], used: Dataset) -> tuple[str, str]:
    """Return a line on the images and a line on their annotations. `used` is all that was read, with its problems."""
    return accounts_of(catalogs, used).lines()


def accounts_of(catalogs: Sequence[Catalog], used: Dataset) -> Accounts:
    problems = list(dict.fromkeys([*used.problems, *(problem for each in catalogs for problem in each.problems)]))
    readers = {image: its for catalog in catalogs for image, its in catalog.readers.items()}
    records = {record.path: record for record in used.records}
    named: dict[str, set[Path]] = defaultdict(set)
    for problem in problems:
        named[problem.kind].update(problem.files)
    failed = named["image"]
    unread_labels = {file for file in named["unread"] if file.suffix.lower() == ".txt"}
    left_out = named["unlabelled"] | (named["unread"] - unread_labels)

    images: Counter[str] = Counter()
    for image in {*readers, *records, *left_out, *(image for catalog in catalogs for image in catalog.images)}:
        if image in records and records[image].names:
            images["with_objects"] += 1
        elif image in records:
            images["taken_as_empty" if readers.get(image) == [NO_OBJECTS] else "without_objects"] += 1
        elif image in readers:
            images["unusable" if image in failed else "other_splits"] += 1
        else:
            images[next((kind for kind in ("skipped", "unread") if image in named[kind]), "unlabelled")] += 1

    fate_of = {file: "unused" for catalog in catalogs for file in catalog.annotation_files}
    fate_of.update(dict.fromkeys(named["file"] | unread_labels, "unused"))
    for fate, its_images in (("other_splits", readers.keys() - failed), ("used", readers.keys() & records.keys())):
        fate_of.update((each.file, fate) for image in its_images for each in readers[image] if each.file in fate_of)
    return Accounts(
        _in_order(images),
        _in_order(Counter(fate_of.values())),
        objects=sum(len(record.names) for record in records.values()),
        objects_left_out=sum(problem.kind == "box" for problem in problems),
    )


def _in_order(counts: Counter[str]) -> dict[str, int]:
    return {fate: counts[fate] for fate in _WORDS if counts[fate]}


def _in_words(counts: dict[str, int]) -> str:
    return "; ".join([f"{sum(counts.values())} in all", *(f"{count} {_WORDS[fate]}" for fate, count in counts.items())])
