"""Finding out what the class numbers in a folder of YOLO labels mean."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple, Sequence

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.folder import Folder, by_folder
from yolov1_tf.datasets.record import class_name
from yolov1_tf.parsing.text_files import MAX_YAML_BYTES, read_loosely, read_text, read_yaml

CLASS_FILE = "classes.txt"
YAML_SUFFIXES = (".yaml", ".yml")
_LEVELS_ABOVE = 2  # From labels/train or train/labels to the top of a data set.
_RARE_NAMES = ("labels.txt", "_classes.txt")  # These count only in a folder that has no other list.


class ClassList(NamedTuple):
    path: Path
    names: dict[int, str]  # Empty for a YAML file that gives only the splits.
    has_keypoints: bool = False


def is_config(path: Path) -> bool:
    """Tell whether a YAML file describes a data set, as data.yaml does."""
    return path.stem == "data" or bool(re.search(r"^names\s*:", read_loosely(path, MAX_YAML_BYTES), re.MULTILINE))


def list_files_in(folder: Folder) -> dict[Path, list[Path]]:
    """Return the class lists anywhere under a folder, by their own folder, and take them."""
    candidates = [file for file in folder.files(".txt") if file.name.lower() in (CLASS_FILE, *_RARE_NAMES)]
    candidates += folder.files(".names", ".labels", *YAML_SUFFIXES)
    found = {place: _list_files_among(paths) for place, paths in by_folder(candidates).items()}
    if folder.config and folder.config not in found.setdefault(folder.root, []):
        found[folder.root].append(folder.config)
    folder.take(path for paths in found.values() for path in paths)
    return {place: paths for place, paths in found.items() if paths}


def _list_files_among(paths: Sequence[Path]) -> list[Path]:
    """Pick the class lists from the files of one folder."""
    found = [path for path in paths if path.suffix.lower() in YAML_SUFFIXES and is_config(path)]
    found = [path for path in found if path.stem == "data"] or found
    darknet = [path for path in paths if path.suffix.lower() == ".names" or path.name == "_darknet.labels"]
    found += [path for path in darknet if path.stem == "obj"] or darknet  # Darknet's folder also has coco.names.
    found += [path for path in paths if path.name.lower() == CLASS_FILE]
    return found or [path for path in paths if _is_rare_list(path)]


def _is_rare_list(path: Path) -> bool:
    if path.name.lower() not in _RARE_NAMES and path.suffix.lower() != ".labels":
        return False
    return not read_loosely(path, 100).lstrip().startswith("{")  # Edge Impulse's .labels files are JSON.


def list_files_around(folder: Path) -> dict[Path, list[Path]]:
    """Return the class lists in `folder` and just above it, by their folder."""
    found = {}
    for place in (folder, *list(folder.parents)[:_LEVELS_ABOVE]):
        names = sorted(os.listdir(place)) if os.path.isdir(place) and os.access(place, os.R_OK) else []
        paths = _list_files_among([place / name for name in names if not name.startswith(".")])
        if paths := [path for path in paths if path.is_file()]:
            found[place] = paths
    return found


def read_class_list(path: Path) -> ClassList:
    if path.suffix.lower() not in YAML_SUFFIXES:
        lines = [class_name(line) for line in read_text(path).strip().splitlines()]
        if not lines or "" in lines:
            raise InputError(f"{path} needs one class name on every line, since lines are numbered. Remove the gap.")
        return ClassList(path, dict(enumerate(lines)))
    config = read_yaml(path)
    listed = config.get("names")
    try:
        pairs = listed.items() if isinstance(listed, dict) else enumerate(listed if isinstance(listed, list) else ())
        names = dict(sorted((int(key), class_name(name)) for key, name in pairs))
    except ValueError:
        names = {}
    if "names" in config and not (names and all(names.values())):
        raise InputError(f"{path} needs a name for every class, as in `names: [cat, dog]`.")
    return ClassList(path, names, bool(config.get("kpt_shape")))


class ClassLists:
    """The class lists of a data set, given by their folder. `chosen` is a YAML file that the user named."""

    def __init__(self, files: dict[Path, list[Path]], chosen: Path | None = None) -> None:
        self._files, self._chosen = files, chosen
        self._read: dict[Path, ClassList] = {}

    def above(self, folder: Path) -> ClassList | None:
        """Return the list for the labels in `folder`: the nearest one in it or above it.

        labelImg writes a classes.txt into every folder that it saves to, each with its own numbers. A data.yaml or a
        .names file speaks for all the folders below it, so a classes.txt there must agree with it.
        """
        paths: list[Path] = []
        for place in (folder, *folder.parents):
            here = self._files.get(place, [])
            binding = [path for path in here if path.suffix.lower() != ".txt"]
            paths += binding if paths else here
            if binding:
                break
        return self.agreed(paths) if paths else None

    def agreed(self, paths: Sequence[Path]) -> ClassList:
        """Join lists that must give each number the same name. One may be longer than another."""
        for path in paths:
            if path not in self._read:
                self._read[path] = read_class_list(path)
        lists = [self._read[path] for path in paths]
        first, *others = sorted(lists, key=lambda each: (not each.names, each.path != self._chosen))
        names = dict(first.names)
        for other in others:
            for number, name in other.names.items():
                if names.setdefault(number, name) == name:
                    continue
                is_renamed = first.path == self._chosen and name not in first.names.values()
                if not is_renamed:
                    raise InputError(
                        f"Class {number} is '{names[number]}' in {first.path}, but '{name}' in {other.path}. "
                        "Make them agree, or delete the list that the labels were not made with."
                    )
        return ClassList(first.path, names, any(each.has_keypoints for each in lists))
