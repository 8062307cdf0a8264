"""What a format finds in a folder, and the two ways in which annotations are matched with their images."""

from __future__ import annotations

import filecmp
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Iterator, NamedTuple, Sequence

from yolov1_tf.datasets.annotation import Annotation
from yolov1_tf.datasets.folder import Folder, path_parts, shared_parts
from yolov1_tf.datasets.record import Problem
from yolov1_tf.parsing.text_files import read_loosely


class Entry(NamedTuple):
    """One image's annotation in one file."""

    file: Path
    written: str  # What the file calls the image.
    images: list[Path]  # The images that this could mean. Only if there is exactly one is the entry used.
    read: Callable[[], Annotation]
    split: str | None = None  # The split that the file itself puts the image in.


@dataclass
class Scan:
    """Most formats fill in `entries` alone."""

    entries: list[Entry] = field(default_factory=list)
    class_names: list[str] = field(default_factory=list)  # In the order of the data set's own list, if it has one.
    problems: list[Problem] = field(default_factory=list)
    omits_empty_images: bool = False  # By this format's convention, an image that shows no object needs no file.


def files_holding(folder: Folder, suffixes: Sequence[str], text: str) -> Iterator[Path]:
    """Yield the files that contain `text`. This finds a format's files even when they are too broken to parse."""
    return (file for file in folder.files(*suffixes) if text in read_loosely(file))


def listed_entry(
    folder: Folder, file: Path, written: str, read: Callable[[], Annotation], split: str | None = None
) -> Entry:
    """Make the entry for an image that a file of many images' annotations names."""
    images = folder.image_index.find(written, file)
    split = split or folder.split_of_file(file)
    if len(images) > 1 and split:  # COCO and CVAT name the split in the file, and in the images' folder.
        images = [image for image in images if folder.split_of(image) == split] or images
    if len(images) > 1:  # CVAT's subsets can have any name: instances_night.json describes images/night.
        images = [image for image in images if file.stem.partition("_")[2] in image.parts] or images
    return Entry(file, written, images, read, split)


def paired_images(
    folder: Folder,
    files: Sequence[Path],
    is_annotation: Callable[[Path], bool] = lambda file: True,
    name_inside: Callable[[Path], str] | None = None,
) -> dict[Path, list[Path]]:
    """Find the images of files that each describe one.

    A file's own name comes first, because the image's name inside it goes stale. Neither that name nor a near miss can
    lead to an image that has a file of its own. A file that is not named after an image is left out unless
    `is_annotation` recognises its content.
    """
    index = folder.image_index
    paired = {file: index.nearest(file.stem, file.parts) for file in files}
    paired = {file: images for file, images in paired.items() if images or is_annotation(file)}
    unsettled = [file for file, images in paired.items() if len(images) != 1]
    taken = {images[0] for images in paired.values() if len(images) == 1} if unsettled else set()
    for file in unsettled:
        named = index.find(name_inside(file), file) if name_inside else []
        if paired[file]:
            paired[file] = [image for image in paired[file] if image in named] or paired[file]
        else:
            guesses = [image for image in named if image not in taken] or index.alike(file.stem, file)
            paired[file] = [image for image in guesses if image not in taken]
    return paired


def with_one_of_copies(folder: Folder, entry: Entry) -> Entry:
    """If the images that an entry could mean are all the same file, any will do. One in a split's folder is best."""
    if len(entry.images) < 2:
        return entry
    first, *others = sorted(entry.images, key=lambda image: not folder.split_of(image))
    with suppress(OSError):
        if all(filecmp.cmp(first, other, shallow=False) for other in others):
            return entry._replace(images=[first])
    return entry


def without_strays(folder: Folder, entries: list[Entry]) -> list[Entry]:
    """Undo matches by coincidence. If train/1.jpg is missing, its annotation does not describe val/1.jpg.

    A folder of annotations and a folder of images do not belong together if each has a nearer partner.
    """
    links: dict[tuple[tuple[str, ...], tuple[str, ...]], list[int]] = defaultdict(list)
    for number, entry in enumerate(entries):
        if len(entry.images) == 1:
            source = entry.file.parts[:-1]
            if "/" in entry.written or "\\" in entry.written:
                source += tuple(path_parts(entry.written)[:-1])
            links[source, entry.images[0].parts[:-1]].append(number)
    nearness = {link: shared_parts(*link) for link in links}
    best_for_source: dict[tuple[str, ...], int] = defaultdict(int)
    best_for_target: dict[tuple[str, ...], int] = defaultdict(int)
    for (source, target), near in nearness.items():
        best_for_source[source] = max(best_for_source[source], near)
        best_for_target[target] = max(best_for_target[target], near)

    entries = list(entries)
    for (source, target), numbers in links.items():
        near, first = nearness[source, target], entries[numbers[0]]
        splits = {folder.split_of(first.file), folder.split_of(first.images[0])}
        crosses_splits = len(splits & {"train", "val", "test"}) == 2
        if near < best_for_source[source] and (near < best_for_target[target] or crosses_splits):
            for number in numbers:
                entries[number] = entries[number]._replace(images=[])
    return entries
