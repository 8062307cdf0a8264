"""Finding the files that a user names, and safe names for what is made from them."""

from __future__ import annotations

import glob
import itertools
import logging
import os
from pathlib import Path
from typing import Iterator, Sequence

from yolov1_edge.errors import InputError
from yolov1_edge.images import IMAGE_SUFFIXES

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".ogv", ".wmv", ".flv", ".3gp"}
    | {".mpg", ".mpeg", ".ts", ".mts", ".h264", ".mjpeg"}
)
MAX_FOLDER_DEPTH = 32


def visible_files(root: Path) -> Iterator[Path]:
    """Yield the files under `root` in a stable order, following links, without hidden files and macOS's extras."""
    ancestors: dict[str, tuple[str, ...]] = {}
    for directory, folders, names in os.walk(root, followlinks=True):
        above, real = ancestors.pop(directory, ()), os.path.realpath(directory)
        if len(above) > MAX_FOLDER_DEPTH:
            raise InputError(f"{root} nests folders over {MAX_FOLDER_DEPTH} deep. Name a folder nearer the images.")
        if real in above:  # A link back up the tree.
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        ancestors.update((os.path.join(directory, name), (*above, real)) for name in folders)
        parent = Path(directory)
        yield from (parent / name for name in sorted(names) if not name.startswith("."))


def expand(source: str, skip: Sequence[Path] = ()) -> list[Path]:
    """List a folder's or a glob's images, or else its videos, but none in the subfolders `skip`."""
    path = Path(source)
    if path.is_dir():
        found = list(visible_files(path))
    elif glob.has_magic(source) and not path.exists():
        found = [Path(name) for name in sorted(glob.glob(source, recursive=True))]
    else:
        return [path]
    root = root_of(source)
    for folder in skip:
        if root.resolve() in folder.resolve().parents and folder.is_dir():
            log.info("Not reading %s, since results go there.", folder)
            inside = root / folder.resolve().relative_to(root.resolve())
            found = [file for file in found if inside not in file.parents]
    images, videos = ([f for f in found if f.suffix.lower() in kind] for kind in (IMAGE_SUFFIXES, VIDEO_SUFFIXES))
    if images and videos:  # A phone keeps a clip beside each photo.
        log.info("Not reading the %d videos among the images in %s. Name them to have them read.", len(videos), source)
    if not images and not videos:
        raise InputError(f"There are no images in {source}, and no videos. Check the path.")
    return images or videos


def root_of(source: str) -> Path:
    """Return the folder that holds all that a file, a folder or a glob stands for."""
    path = Path(source)
    return next((folder for folder in (path, *path.parents) if folder.is_dir()), Path())


class Names:
    """Hands out file names in a folder. A name that is taken, on disk or by an earlier call, gets a number."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._taken = {path.name.lower() for path in folder.iterdir()} if folder.exists() else set()
        self._counters: dict[str, Iterator[int]] = {}

    def claim(self, stem: str, suffix: str) -> Path:
        name = stem + suffix
        numbers = self._counters.setdefault(name.lower(), itertools.count(2))
        while name.lower() in self._taken or os.path.lexists(self.folder / name):
            name = f"{stem}-{next(numbers)}{suffix}"
        self._taken.add(name.lower())
        return self.folder / name
