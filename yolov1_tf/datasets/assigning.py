"""Giving every labelled image a split, also where the data set's own lists pass over it."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import Mapping, Sequence

from yolov1_tf.datasets.folder import UNLISTED, Folder, by_folder, some_of
from yolov1_tf.datasets.record import Catalog, Problem
from yolov1_tf.datasets.split_lists import Declared

_TRAINING = {"train", "default"}  # CVAT calls its only split "default".


def assign_splits(
    catalog: Catalog, folder: Folder, declarations: Sequence[Declared], hinted: Mapping[str, list[Path]]
) -> None:
    """Fill in `catalog.splits`.

    An image takes its splits from the first of these that gives it any: the `declarations` in turn, what its
    annotation files say (`hinted`), and its folder's name.
    """
    splits: dict[str, list[Path]] = defaultdict(list)
    placed: set[Path] = set()

    def add(source: Mapping[str, list[Path]]) -> None:
        for name, images in source.items():
            splits[name] += [image for image in images if image not in placed and image in catalog.readers]
        placed.update(*source.values())

    for declared in declarations:
        add(declared.splits)
    listed = {name: list(images) for name, images in splits.items() if images}
    homes = {home for declared in declarations for home in declared.homes}
    add(hinted if not homes else _outside(homes, hinted))

    rest = by_folder(image for image in catalog.readers if image not in placed)
    listed_folders = {name: by_folder(images).keys() for name, images in listed.items()} if rest else {}
    for place, images in rest.items():
        named = folder.split_of(images[0]) or "train"
        neighbours = {name for name, places in listed_folders.items() if place in places}
        if not neighbours and homes.isdisjoint((place, *place.parents)):
            splits[named] += images
            continue
        split = _split_for_unlisted(named, neighbours, set(listed))
        splits[split] += images
        catalog.problems.append(_unlisted_problem(place, images, split))
    catalog.splits = {name: list(dict.fromkeys(images)) for name, images in splits.items() if images}
    catalog.missing_splits = {name: why for name, why in catalog.missing_splits.items() if name not in catalog.splits}

    for declared in declarations:
        for name, fault in declared.dangling.items():
            if name in catalog.splits and name not in listed:
                catalog.problems.append(Problem("assumed", f"{fault} The folders' names decide that split instead."))
            else:
                catalog.missing_splits[name] = f"{fault} Correct the path, or delete it."
                catalog.problems.append(Problem("file", catalog.missing_splits[name]))


def _outside(homes: set[Path], splits: Mapping[str, list[Path]]) -> dict[str, list[Path]]:
    """Keep the images that no list speaks for."""
    return {
        name: [
            image
            for place, members in by_folder(images).items()
            if homes.isdisjoint((place, *place.parents))
            for image in members
        ]
        for name, images in splits.items()
    }


def _split_for_unlisted(named: str, neighbours: set[str], listed: set[str]) -> str:
    """Choose from the split that the folder's name gives, and those that list other images of the same folder.

    Training takes such images only where they cannot be someone's held-out ones.
    """
    if neighbours and neighbours <= _TRAINING:
        return min(neighbours)
    is_taken = named in listed or (named == "train" and not listed.isdisjoint({"trainval", "default"}))
    return UNLISTED if is_taken else named


def _unlisted_problem(place: Path, images: list[Path], split: str) -> Problem:
    outcome = f"They are taken to belong to the '{split}' split."
    if split == UNLISTED:
        outcome = f"They make up a split called '{UNLISTED}', which is trained on or scored only if you ask for it."
    message = f"{place} has labelled images that no split lists ({some_of(images)}). {outcome}"
    return Problem("assumed", message, tuple(images))
