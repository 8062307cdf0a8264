"""An index of a data set's files, which finds an image by its name wherever a tool put it."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import Counter, defaultdict
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Callable, Iterable, Sequence
from urllib.parse import unquote

from yolov1_edge.files import visible_files
from yolov1_edge.images import IMAGE_SUFFIXES

UNLISTED = "unlisted"  # The split of labelled images that a data set's own lists leave out.
NAMED_IN_MESSAGES = 3
_FEW = 8
_SPLIT_WORD = re.compile(rf"(?<![a-z])(trainval|train|val|test|{UNLISTED})(?:ing|id|idation)?(?![a-z])")
_PREVIEW = re.compile(
    r"visuali[sz]|preview|overlay|thumb|^segmentation(class|object)|(^|_)masks$|^(vis|viz|drawn|runs|predict\d*)$",
    re.IGNORECASE,
)
_IMAGE_FOLDER = re.compile(r"(jpeg)?images?|imgs?", re.IGNORECASE)
_LABEL_PLACE = re.compile(r"(labels?|anns?|annots?|annotations?)(\.(xml|json|csv))?|result\.json", re.IGNORECASE)
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio puts this before the name of each file.


def split_named(text: str) -> str | None:
    """Return the split that a file or folder name refers to: "valid" and "instances_val2017" give "val"."""
    match = _SPLIT_WORD.search(text.lower())
    return match.group(1) if match else None


@lru_cache(maxsize=4096)
def is_preview(folder_name: str) -> bool:
    """Tell whether tools give this name to a folder of masks, thumbnails or pictures with the boxes drawn on."""
    return bool(_PREVIEW.search(folder_name))


def data_set_around(images: Path) -> Path | None:
    """Return the data set that a folder such as images/ or images/train is part of, if labels lie beside it."""
    for place in (images, images.parent):
        is_part_of_a_layout = _IMAGE_FOLDER.fullmatch(place.name) or split_named(place.name)
        if is_part_of_a_layout and any(_LABEL_PLACE.fullmatch(path.name) for path in place.parent.glob("*")):
            return place.parent
    return None


def path_parts(written: str) -> list[str]:
    """Split a path that was written on any system."""
    return [part for part in written.strip().replace("\\", "/").split("/") if part not in ("", ".", "..")]


def shared_parts(first: Sequence[str], second: Sequence[str]) -> int:
    """Count the names that two paths have in common, which is how near they are."""
    return sum((Counter(first) & Counter(second)).values())


def by_folder(paths: Iterable[Path]) -> dict[Path, list[Path]]:
    groups: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for path in paths:
        groups[path.parts[:-1]].append(path)
    return {members[0].parent: members for members in groups.values()}


def some_of(paths: Sequence[Path]) -> str:
    """Name the first few files, for a message."""
    names = ", ".join(path.name for path in paths[:NAMED_IN_MESSAGES])
    return f"{names} and {len(paths) - NAMED_IN_MESSAGES} more" if len(paths) > NAMED_IN_MESSAGES else names


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()  # macOS and Windows ignore both differences.


def _loose_key(name: str) -> str:
    """Undo what happens to names on the way: percent-encoding, underscores for spaces, and doubled suffixes."""
    name = _key(unquote(name))
    while (split := os.path.splitext(name))[1] in IMAGE_SUFFIXES:
        name = split[0]
    return re.sub(r"[\s_]+", "_", name.strip())


class FileIndex:
    """Files by name without suffix."""

    def __init__(self, paths: Iterable[Path], key: Callable[[str], str] = _key) -> None:
        self._key = key
        self._folders: dict[str, dict[str, list[Path]]] = {}
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            self._by_stem[key(path.stem)].append(path)

    def nearest(self, stem: str, near: Sequence[str]) -> list[Path]:
        """Return the files called `stem` whose paths have most in common with the path parts `near`."""
        key = self._key(stem)
        paths = self._by_stem.get(key, [])
        if len(paths) < 2:
            return paths
        if len(paths) > _FEW:  # One name in many folders, as video frames have: keep to the rarest shared folder.
            paths = min(filter(None, map(self._by_folder(key).get, near)), key=len, default=paths)

        def score(path: Path) -> tuple[bool, int, bool, int]:
            is_original = not any(is_preview(part) for part in path.parts[:-1] if part not in near)
            return is_original, shared_parts(near, path.parts), path.stem == stem, -len(path.parts)

        scores = [score(path) for path in paths]
        best = max(scores)
        return [path for path, own in zip(paths, scores) if own == best]

    def named(self, written: str, beside: Path) -> list[Path]:
        """Like `nearest`, for a path as the file `beside` gives it."""
        parts = path_parts(written) or [""]
        near = [*beside.parts, *parts]
        stem, suffix = os.path.splitext(parts[-1])
        # Some tools leave the suffix out, so "frame.1" may mean frame.1.png and not frame.png.
        found = [] if suffix.lower() in IMAGE_SUFFIXES else self.nearest(parts[-1], near)
        return _with_name(parts[-1], found or self.nearest(stem, near))

    def alike(self, written: str, beside: Path) -> list[Path]:
        """Like `named`, for a name that a tool has changed slightly, or that is part of a URL."""
        parts = path_parts(unquote(written)) or [""]
        near = [*beside.parts, *parts]
        found = self._loosely.nearest(parts[-1], near)
        found = found or self._loosely.nearest(_UPLOAD_PREFIX.sub("", parts[-1]).partition("?")[0], near)
        return _with_name(parts[-1], found)

    def find(self, written: str, beside: Path) -> list[Path]:
        return self.named(written, beside) or self.alike(written, beside)

    @cached_property
    def _loosely(self) -> FileIndex:
        return FileIndex((path for paths in self._by_stem.values() for path in paths), _loose_key)

    def _by_folder(self, key: str) -> dict[str, list[Path]]:
        if key not in self._folders:
            self._folders[key] = defaultdict(list)
            for path in self._by_stem[key]:
                for part in set(path.parts[:-1]):
                    self._folders[key][part].append(path)
        return self._folders[key]


def _with_name(name: str, paths: list[Path]) -> list[Path]:
    """Prefer the files whose suffix matches too."""
    return paths if len(paths) < 2 else [path for path in paths if _key(path.name) == _key(name)] or paths


class Folder:
    """The visible files under `root`, or the given ones among them, in a stable order."""

    def __init__(self, root: Path, paths: Iterable[Path] | None = None) -> None:
        self.root = root
        self.config: Path | None = None  # The YAML file that the user gave in place of the folder.
        self.outside_images: list[Path] = []  # Images elsewhere that a YAML file lists.
        self.has_annotations = False  # Whether a format that was tried earlier has found any.
        self._by_suffix: dict[str, list[Path]] = defaultdict(list)
        self._splits: dict[tuple[str, ...], str | None] = {}
        self._file_splits: dict[Path, str | None] = {}
        self._taken: set[Path] = set()
        for path in visible_files(root) if paths is None else paths:
            self._by_suffix[path.suffix.lower()].append(path)
        self.images = self.files(*IMAGE_SUFFIXES)

    @cached_property
    def image_index(self) -> FileIndex:
        return FileIndex(self.images)

    def files(self, *suffixes: str) -> list[Path]:
        """Return the files with these suffixes that have not been taken."""
        paths = (path for suffix in suffixes for path in self._by_suffix[suffix])
        return sorted((path for path in paths if path not in self._taken) if self._taken else paths, key=str)

    def take(self, paths: Iterable[Path]) -> None:
        """Mark files as understood. Whatever is never taken gets named as not read."""
        self._taken.update(paths)

    def split_of_file(self, file: Path) -> str | None:
        """Return the split that an annotation file's own name gives, or else its folders."""
        if file not in self._file_splits:
            self._file_splits[file] = split_named(file.stem) or self.split_of(file)
        return self._file_splits[file]

    def split_of(self, path: Path) -> str | None:
        """Return the split that the folders between the root and `path` name."""
        folders = path.parts[len(self.root.parts) : -1]
        if folders not in self._splits:
            self._splits[folders] = next(filter(None, map(split_named, folders)), None)
        return self._splits[folders]
