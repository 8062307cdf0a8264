"""Reading the splits that a data set declares: in a data.yaml, or in lists such as train.txt."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

from yolov1_edge.errors import InputError
from yolov1_edge.images import IMAGE_SUFFIXES
from yolov1_tf.datasets.class_lists import YAML_SUFFIXES, is_config
from yolov1_tf.datasets.folder import FileIndex, Folder, by_folder, path_parts, some_of, split_named
from yolov1_tf.parsing.text_files import read_lines, read_loosely, read_yaml

_YAML_KEYS = ("train", "val", "valid", "validation", "test")
_ROBOFLOW_PATHS = ("../valid/images", "../test/images")  # It writes these even when it has no such split.


@dataclass
class Declared:
    splits: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))
    homes: set[Path] = field(default_factory=set)  # The folders that these splits speak for.
    dangling: dict[str, str] = field(default_factory=dict)  # By split, the words for a path that leads to no image.
    absent: dict[Path, str] = field(default_factory=dict)  # By stand-in path, the words for a listed, missing image.

    def images_outside(self, root: Path) -> list[Path]:
        images = (
            image for its in self.splits.values() for image in its if image.parts[: len(root.parts)] != root.parts
        )
        return [image for image in dict.fromkeys(images) if image not in self.absent]


def configs_in(folder: Folder) -> list[Path]:
    """Return the YAML file that describes each data set in the folder."""
    configs = []
    for place, paths in by_folder(filter(is_config, folder.files(*YAML_SUFFIXES))).items():
        paths = [path for path in paths if path.stem == "data"][:1] or paths
        if len(paths) > 1 or place != folder.root:  # A trainer's own examples list no image that is here.
            splits = {path: config_splits(folder, [path]).splits for path in paths}
            paths = [path for path in paths if splits[path]]
            if any(splits[path] != splits[paths[0]] for path in paths):
                raise InputError(
                    f"{place} has several descriptions of a data set ({some_of(paths)}). Give one of them."
                )
        configs += paths[:1]
    return configs


def config_splits(folder: Folder, configs: Sequence[Path]) -> Declared:
    declared = Declared()
    for path in configs:
        config = read_yaml(path)
        for key, entries in config.items():
            if key not in _YAML_KEYS or entries in ("", "null", "~"):
                continue
            split = split_named(key) or key
            for entry in _as_list(entries, key, path):
                images = _images_at(entry, config, path, folder, declared)
                if images:
                    declared.splits[split] += images
                    declared.homes.add(path.parent)
                elif entry not in _ROBOFLOW_PATHS:
                    declared.dangling[split] = f"{path}: there are no images at '{key}: {entry}'."
    return declared


def _as_list(entries: Any, key: str, path: Path) -> list[str]:
    entries = entries if isinstance(entries, list) else [entries]
    if not all(isinstance(entry, str) for entry in entries):
        raise InputError(f"{path}: '{key}' must be a path or a list of paths.")
    return entries


def _images_at(entry: str, config: dict[str, Any], path: Path, folder: Folder, declared: Declared) -> list[Path]:
    """Find a split's images. Exports carry paths from other machines, and Roboflow's begin with a stray `../`."""
    home, parts, written = path.parent, path_parts(entry), entry.replace("\\", "/")
    base = config.get("path")
    base = base.replace("\\", "/") if isinstance(base, str) else ""
    inside = [home.joinpath(*parts[start:]) for start in range(len(parts))]
    moved_base = [home.joinpath(*path_parts(base)[-1:], *parts)]
    itself = [home] if parts[-1:] == [home.name] else []
    for place in [*inside[:1], home / base / written, home / written, *moved_base, *inside[1:], *itself]:
        place = Path(os.path.normpath(place))
        if os.path.isfile(place) and place.suffix.lower() in IMAGE_SUFFIXES:
            return [place]
        if os.path.isfile(place):
            folder.take([place])
            return _listed_images(place, folder.image_index.find, declared)
        if os.path.isdir(place) and place not in home.parents:
            count = len(place.parts)
            known = [image for image in folder.images if image.parts[:count] == place.parts]
            if images := known or Folder(place).images:
                return images
    return []


def listed_splits(folder: Folder, image_of: Mapping[Path, Path]) -> Declared:
    """Read the text files that list images. `image_of` gives each annotation file's image."""
    declared = Declared()
    texts = folder.files(".txt")
    listings = [path for paths in by_folder(texts).values() for path in _listings_among(paths, folder.root)]
    if not any(split_named(path.stem) or "ImageSets" in path.parts for path in listings):
        return declared  # A lone all.txt or skipped.txt says nothing about splits.
    folder.take([*listings, *(path for path in texts if "ImageSets" in path.parts)])
    annotations = FileIndex(image_of)

    def find(line: str, listing: Path) -> list[Path]:
        """VOC's lists name the annotation file, without its suffix. Other lists name the image."""
        parts = path_parts(line) or [line]
        near = [*listing.parts, *parts]
        images = [image_of[file] for file in annotations.nearest(parts[-1], near)]
        return images or folder.image_index.nearest(parts[-1], near) or folder.image_index.find(line, listing)

    for place, paths in by_folder(listings).items():
        declared.homes.add(next((above.parent for above in paths[0].parents if above.name == "ImageSets"), place))
        plain = {split_named(path.stem) for path in paths if _is_plain(path.stem)}
        for path in paths:
            images, split = _listed_images(path, find, declared), split_named(path.stem)
            if not _is_plain(path.stem):
                declared.splits[path.stem] += images
            if split and (_is_plain(path.stem) or split not in plain):  # 2007_train.txt serves if train.txt is absent.
                declared.splits[split] += images
    return declared


def _is_plain(stem: str) -> bool:
    """Tell whether a name is a split's and nothing more, as "Validation" is and "train_small" is not."""
    return stem.isalpha() and split_named(stem) is not None


def _listings_among(paths: list[Path], root: Path) -> list[Path]:
    """Pick the lists of images from the text files of one folder."""
    place = paths[0].parent
    if place.name in ("Main", "ImageSets"):
        # The devkit's dog_train.txt and CVAT's dog_default.txt say which images show a dog. They are not splits.
        splits = {"train", "val", "trainval", "test", *(path.stem for path in paths)}
        return [path for path in paths if splits.isdisjoint(re.findall(r"_(?=(.+))", path.stem))]
    if "ImageSets" in place.parts[-2:]:  # The lists for segmentation, actions and layout.
        return []
    return [path for path in paths if _names_an_image(path) or (place == root and _is_split_list(path.stem))]


def _is_split_list(stem: str) -> bool:
    return bool(split_named(stem)) and not re.search("readme|log|result|note", stem.lower())


def _names_an_image(path: Path) -> bool:
    first_line = next(iter(read_loosely(path, 2000).strip().splitlines()), "")
    return os.path.splitext(first_line.strip())[1].lower() in IMAGE_SUFFIXES


def _listed_images(listing: Path, find: Callable[[str, Path], list[Path]], declared: Declared) -> list[Path]:
    images = []
    for line in read_lines(listing):
        found = find(line, listing)
        if not found and line.startswith("#"):
            continue
        image = found[0] if found else Path(os.path.normpath(listing.parent / line.replace("\\", "/")))
        if not found and not os.path.isfile(image):
            declared.absent[image] = f"{listing} lists '{line[:200]}', which is missing. Add it, or delete that line."
        images.append(image)
    return images
