"""Finding the files that a user names, and safe names for what is made from them."""

from __future__ import annotations

import glob
import itertools
import logging
import os
import re
import shutil
from pathlib import Path
from typing import Iterator, Sequence

from yolov1_edge.errors import InputError
from yolov1_edge.images import IMAGE_SUFFIXES

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".ogv", ".wmv", ".flv", ".3gp"}
    | {".3g2", ".asf", ".dav", ".mxf", ".vob", ".y4m", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"}
    | {".264", ".h264", ".avc", ".265", ".h265", ".hevc", ".m2v", ".mjpeg", ".mjpg", ".ivf"}
)
MAX_FOLDER_DEPTH = 32
SPARE_BYTES = 250_000_000
DRAWING_MARK = "Drawn by yolov1 detect"  # In the header of each picture and video that has our boxes on it.
_NUMBER = re.compile(r"[0-9]+")


def visible_files(root: Path) -> Iterator[Path]:
    """Yield the files under `root` in a stable order, following links, without hidden files and macOS's extras."""
    ancestors: dict[str, tuple[str, ...]] = {}
    for directory, folders, names in os.walk(root, onerror=_name_unlisted, followlinks=True):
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


def _name_unlisted(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):  # A folder for results may not be there yet.
        log.warning("Not reading %s, which cannot be opened (%s).", error.filename, error.strerror)


def expand(source: str, skip: Sequence[Path] = ()) -> list[Path]:
    """List a folder's or a glob's images, or else its videos, with frame2.jpg before frame10.jpg.

    `skip` holds the folders that results go to. What earlier runs wrote there is left out.
    """
    path = Path(source)
    if path.is_dir():
        found = list(visible_files(path))
    elif glob.has_magic(source) and not path.exists():
        found = [Path(name) for name in glob.glob(source, recursive=True)]
    else:
        return _without_results([path], source, skip)
    found = _without_results(sorted(found, key=_natural_order), source, skip)
    images, videos = ([f for f in found if f.suffix.lower() in kind] for kind in (IMAGE_SUFFIXES, VIDEO_SUFFIXES))
    if images and videos:  # A phone keeps a clip beside each photo.
        log.info("Not reading the %d videos among the images in %s. Name them to have them read.", len(videos), source)
    if not images and not videos:
        raise InputError(f"There are no images in {source}, and no videos. Check the path.")
    return images or videos


def _natural_order(path: Path) -> tuple[list[str], str, str]:
    """Sort by folder and then by name, as if every number had the same length."""
    *folders, name = _NUMBER.sub(lambda number: number[0].zfill(20), str(path)).split(os.sep)
    return folders, name, str(path)


def _without_results(files: list[Path], source: str, folders: Sequence[Path]) -> list[Path]:
    root = root_of(source)
    for folder in filter(Path.is_dir, folders):
        if folder.samefile(root):  # Results lie among the sources, so only their mark tells them apart.
            drawings = {file for file in files if file.parent == root and _is_drawing(file)}
            if drawings:
                log.info("%s: leaving out %d of the drawings that earlier runs saved there.", source, len(drawings))
            files = [file for file in files if file not in drawings]
        elif root.resolve() in folder.resolve().parents:
            inside = root / folder.resolve().relative_to(root.resolve())
            outside = [file for file in files if inside not in file.parents]
            if outside != files:
                log.info("Not reading %s, since results go there.", folder)
            files = outside
    return files


def _is_drawing(path: Path) -> bool:
    if not os.access(path, os.R_OK) or not path.is_file():
        return False
    with path.open("rb") as file:
        return DRAWING_MARK.encode() in file.read(2048)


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


class DiskFull(InputError):
    """There is no room for more recordings."""

    def __init__(self, folder: Path) -> None:
        super().__init__(f"The disk that holds {folder} is nearly full. Move or delete some files.")


def check_space(folder: Path) -> None:
    """Raise DiskFull while there is still room for the system's own logs and updates."""
    disk = shutil.disk_usage(folder)
    if disk.free < min(SPARE_BYTES, disk.total // 20):
        raise DiskFull(folder)
