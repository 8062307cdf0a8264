"""An index of a data set's files, which pairs images with annotations wherever a tool put them."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path
from typing import Iterable, Sequence

from yolov1_edge.errors import InputError
from yolov1_edge.files import visible_files
from yolov1_edge.images import IMAGE_SUFFIXES

_FEW = 8
_SPLIT_WORD = re.compile(r"(?<![a-z])(trainval|train|val|test)(?:ing|id|idation)?(?![a-z])")


def split_named(text: str) -> str | None:
    """Return the split that a file or folder name refers to: "valid" and "instances_val2017" give "val"."""
    match = _SPLIT_WORD.search(text.lower())
    return match.group(1) if match else None


def path_parts(written: str) -> list[str]:
    """Split a path that was written on any system."""
    return [part for part in written.strip().replace("\\", "/").split("/") if part not in ("", ".", "..")]


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()  # macOS and Windows ignore both differences.


class FileIndex:
    """Files by name without suffix."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._folders: dict[str, dict[str, list[Path]]] = {}
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            self._by_stem[_key(path.stem)].append(path)

    def nearest(self, stem: str, near: Sequence[str]) -> list[Path]:
        """Return the files called `stem` whose paths have most in common with the path parts `near`."""
        paths = self._by_stem.get(_key(stem), [])
        if len(paths) < 2:
            return paths
        if len(paths) > _FEW:  # One name in many folders, as video frames have: keep to the rarest shared folder.
            paths = min(filter(None, map(self._by_folder(_key(stem)).get, near)), key=len, default=paths)
        wanted = Counter(near)
        scores = [(sum((wanted & Counter(path.parts)).values()), path.stem == stem, -len(path.parts)) for path in paths]
        best = max(scores)
        return [path for path, score in zip(paths, scores) if score == best]

    def _by_folder(self, key: str) -> dict[str, list[Path]]:
        if key not in self._folders:
            self._folders[key] = defaultdict(list)
            for path in self._by_stem[key]:
                for part in set(path.parts[:-1]):
                    self._folders[key][part].append(path)
        return self._folders[key]

    def named(self, written: str, beside: Path) -> list[Path]:
        """Like `nearest`, for a path as the file `beside` gives it."""
        parts = path_parts(written) or [""]
        found = self.nearest(os.path.splitext(parts[-1])[0], [*beside.parts, *parts])
        return [path for path in found if _key(path.name) == _key(parts[-1])] or found


class Folder:
    """The visible files under `root`, in a stable order."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._by_suffix: dict[str, list[Path]] = defaultdict(list)
        for path in visible_files(root):
            self._by_suffix[path.suffix.lower()].append(path)
        self.images = self.files(*IMAGE_SUFFIXES)
        self.image_index = FileIndex(self.images)

    def files(self, *suffixes: str) -> list[Path]:
        return sorted((path for suffix in suffixes for path in self._by_suffix[suffix]), key=str)

    def split_of(self, path: Path) -> str | None:
        """Return the split that the folders between the root and `path` name."""
        return next(filter(None, map(split_named, path.parts[len(self.root.parts) : -1])), None)

    def folder_splits(self, images: Iterable[Path]) -> dict[str, list[Path]]:
        splits = defaultdict(list)
        for image in images:
            splits[self.split_of(image) or "train"].append(image)
        return dict(splits)


def only_image(candidates: list[Path], annotation: Path | str, name: str) -> Path:
    """Return the one image that an annotation belongs to."""
    if not candidates:
        raise InputError(f"{annotation}: the image '{name}' is missing. Add it, or remove the annotation.")
    if len(candidates) > 1:
        raise InputError(f"{annotation} could describe {candidates[0]} or {candidates[1]}. Rename or remove one.")
    return candidates[0]
