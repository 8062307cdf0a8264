"""Finding the images that a user names, and safe names for what is made from them."""

from __future__ import annotations

import glob
import itertools
import os
from pathlib import Path
from typing import Iterator, Sequence

from yolov1_edge.errors import InputError
from yolov1_edge.images import IMAGE_SUFFIXES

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


def find_images(sources: Sequence[str], skip: Path | None = None) -> list[Path]:
    """Expand folders and globs. `skip` is a subfolder to leave out. A missing file stays, for its reader to name."""
    images: list[Path] = []
    for source in sources:
        path = Path(source)
        if path.is_dir():
            found = list(visible_files(path))
            if skip and path.resolve() in skip.resolve().parents:
                inside = path / skip.resolve().relative_to(path.resolve())
                found = [file for file in found if inside not in file.parents]
        elif glob.has_magic(source) and not path.exists():
            found = [Path(name) for name in sorted(glob.glob(source, recursive=True))]
        else:
            images.append(path)
            continue
        found = [file for file in found if file.suffix.lower() in IMAGE_SUFFIXES]
        if not found:
            raise InputError(f"There are no images in {source}. Check the path.")
        images += found
    return list(dict.fromkeys(images))


def output_names(images: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """Name a picture in `folder` for each image. A name that is taken, on disk or here, gets a number."""
    taken = {path.name.lower() for path in folder.iterdir()} if folder.exists() else set()
    counters: dict[str, Iterator[int]] = {}
    names = {}
    for image in images:
        suffix = image.suffix if image.suffix.lower() in (".jpg", ".jpeg", ".png") else ".jpg"
        name = image.stem + suffix
        numbers = counters.setdefault(name.lower(), itertools.count(2))
        while name.lower() in taken:
            name = f"{image.stem}-{next(numbers)}{suffix}"
        taken.add(name.lower())
        names[image] = folder / name
    return names
