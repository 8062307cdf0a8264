"""Deciding what an image with no annotation is: a preview, a photo that shows no object, or work left to do."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import Mapping, Sequence

from yolov1_tf.datasets.folder import FileIndex, by_folder, is_preview, some_of
from yolov1_tf.datasets.record import NO_OBJECTS, Catalog, Problem
from yolov1_tf.datasets.scan import Entry

MAX_NEGATIVE_SHARE = 0.2  # When more images than this lack a label file, the labelling is taken to be unfinished.


def account_for_unlabelled(catalog: Catalog, sparse: Sequence[Entry], listed: Mapping[str, list[Path]]) -> None:
    """Give each such image a reader or a problem.

    Args:
        sparse: the entries of formats in which an image that shows no object needs no file.
        listed: the declared splits. An image is weighed against the others of its split, or else of its folder.
    """
    bare = [image for image in catalog.images if image not in catalog.readers]
    if not bare:
        return
    split_of = {image: name for name, images in listed.items() for image in images}
    bare = _without_previews(catalog, bare, split_of)

    def group_of(image: Path) -> str | Path:
        return split_of.get(image) or image.parent

    groups: dict[str | Path, list[Path]] = defaultdict(list)
    for image in bare:
        groups[group_of(image)].append(image)
    label_files: dict[str | Path, list[Path]] = defaultdict(list)
    for entry in sparse:
        if entry.images:
            label_files[group_of(entry.images[0])].append(entry.file)
    with_orphans = {entry.file.parent for entry in sparse if not entry.images}

    for group, images in groups.items():
        files = label_files[group]
        total = len(images) + len(files)
        where = f"the '{group}' split of {catalog.root}" if isinstance(group, str) else group
        lack = f"In {where}, there is no label file for {len(images)} of the {total} images ({some_of(images)})."
        advice = "Label them, or give each one that shows no object an empty .txt file."
        if not files:
            message = f"In {where}, there is no annotation for {some_of(images)}. {advice}"
        elif len(images) > max(1, MAX_NEGATIVE_SHARE * total):
            message = f"{lack} With so many, the labelling is taken to be unfinished. {advice}"
        elif not with_orphans.isdisjoint(by_folder(files)):
            message = f"{lack} Label files that match no image may be meant for them. {advice}"
        else:
            catalog.readers.update((image, [NO_OBJECTS]) for image in images)
            message = f"{lack} With so few, they are taken to show no objects."
            catalog.problems.append(Problem("assumed", message, tuple(images)))
            continue
        catalog.problems.append(Problem("unlabelled", message, tuple(images)))


def _without_previews(catalog: Catalog, bare: list[Path], split_of: Mapping[Path, str]) -> list[Path]:
    """Set aside the folders in which nothing is labelled, if they are named as previews or repeat labelled names."""
    labelled_folders, labelled = by_folder(catalog.readers), FileIndex(catalog.readers)
    rest = []
    for place, images in by_folder(bare).items():
        is_named_so = any(map(is_preview, place.parts[len(catalog.root.parts) :]))
        repeats_names = images[0] not in split_of and all(labelled.nearest(image.stem, ()) for image in images)
        if place not in labelled_folders and (is_named_so or repeats_names):
            message = f"{place} seems to hold previews, masks or copies ({some_of(images)}), which are not used."
            catalog.problems.append(Problem("skipped", message, tuple(images)))
        else:
            rest += images
    return rest
