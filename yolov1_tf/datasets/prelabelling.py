"""Detections as YOLO label files, to be corrected in a labelling tool and then trained on."""

from __future__ import annotations

import filecmp
import itertools
import logging
import os
import shutil
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Sequence

from yolov1_edge.atomic import replacing, write_text
from yolov1_edge.detections import Detections
from yolov1_edge.drawing import save_picture
from yolov1_edge.errors import InputError
from yolov1_edge.files import check_space
from yolov1_edge.images import to_pillow
from yolov1_edge.outputs import Output, stem_of
from yolov1_edge.sources import Sources
from yolov1_edge.sources.frame import Frame
from yolov1_tf.datasets.class_lists import CLASS_FILE, ClassList, ClassLists, list_files_around, list_files_in
from yolov1_tf.datasets.folder import Folder, by_folder, data_set_around
from yolov1_tf.datasets.formats import FORMATS
from yolov1_tf.datasets.formats.yolo import has_label_lines, label_lines, label_places
from yolov1_tf.datasets.record import class_name
from yolov1_tf.datasets.tool_imports import Prelabelled, write_import_files

log = logging.getLogger(__name__)


@contextmanager
def yolo_labels(folder: Path, sources: Sources, class_names: Sequence[str]) -> Iterator[Output]:
    """Label each image under its own name and subfolder, so that `folder` becomes a data set.

    Nothing that is there already is changed: a label may hold someone's corrections, and a class list says what the
    labels mean. `class_names` are the classes that the detector reports.
    """
    writer = _Writer(Path(os.path.abspath(folder)), sources, [class_name(name) for name in class_names])
    try:
        yield writer.write
    finally:
        writer.finish()


class _Writer:
    def __init__(self, folder: Path, sources: Sources, class_names: list[str]) -> None:
        self._folder = folder
        self._targets = _targets(folder, sources)
        existing = _already_in(folder)
        _check_images(self._targets, existing)
        has_frames = len(self._targets) < len(sources.recordings) + len(sources.cameras)
        places = [*by_folder(self._targets.values()), *[folder] * has_frames]
        in_place = any(_is_paired(*pair) for pair in self._targets.items())
        self._numbers = _class_numbers(existing, places, class_names, in_place)
        self._labelled = _labelled_images(existing, self._targets)
        folder.mkdir(parents=True, exist_ok=True)
        self._prefixes: dict[str, str] = {}
        stems = (path.stem for path in (*existing.images, *existing.files(".txt"), *self._targets.values()))
        self._used_prefixes = {stem.rpartition("-")[0].lower() for stem in stems}
        self._written: list[Prelabelled] = []
        self._unlisted: Counter[str] = Counter()
        self._kept = 0

    def write(self, frame: Frame, found: Detections) -> None:
        check_space(self._folder)
        if isinstance(frame.image, Path):
            path = self._targets[frame.image]
            is_paired = _is_paired(frame.image, path)
            image = Path(os.path.abspath(frame.image)) if is_paired else path.with_suffix(frame.image.suffix)
            if not image.exists():
                with replacing(image) as draft:
                    shutil.copyfile(frame.image, draft)
        else:
            path = self._folder / f"{self._prefix(frame)}-{frame.number:06}.txt"
            image = path.with_suffix(".jpg")
            save_picture(to_pillow(frame.image), image)
        numbers = self._numbers[path.parent]
        if not (path.parent / CLASS_FILE).exists() and list(numbers.values()) == list(range(len(numbers))):
            write_text(path.parent / CLASS_FILE, "".join(f"{name}\n" for name in numbers))  # labelImg looks here.
        if image in self._labelled or any(file.exists() for file in label_places(image)):
            self._kept += 1
            return
        names = [class_name(each.class_name) for each in found]
        self._unlisted.update(name for name in names if name not in numbers)
        rows = [row for row, name in enumerate(names) if name in numbers]
        names, xyxy = [names[row] for row in rows], found.xyxy[rows]
        write_text(path, label_lines([numbers[name] for name in names], xyxy, found.size_wh))
        self._written.append(Prelabelled(image, path, found.size_wh, names, xyxy))

    def finish(self) -> None:
        if self._written:
            names = dict.fromkeys(name for numbers in self._numbers.values() for name in numbers)
            write_import_files(self._folder, self._written, list(names))
        if self._kept:
            log.warning("Did not label %d of the images, which have labels already.", self._kept)
        if self._unlisted:
            counts = ", ".join(f"{count} {name}" for name, count in self._unlisted.most_common())
            log.warning("Did not write the objects whose classes are not in the existing class list: %s.", counts)

    def _prefix(self, frame: Frame) -> str:
        """Two videos of one name, or two runs on one video, get different names for their frames."""
        if frame.source not in self._prefixes:
            choices = (stem_of(frame) + f"-{number}" * (number > 1) for number in itertools.count(1))
            self._prefixes[frame.source] = next(name for name in choices if name.lower() not in self._used_prefixes)
            self._used_prefixes.add(self._prefixes[frame.source].lower())
        return self._prefixes[frame.source]


def _already_in(folder: Path) -> Folder:
    return Folder(folder) if folder.exists() else Folder(folder, paths=[])


def _targets(folder: Path, sources: Sources) -> dict[Path, Path]:
    """Return each image's label file."""
    images = [recording for recording in sources.recordings if isinstance(recording, Path)]
    root = os.path.commonpath([os.path.abspath(root) for root in sources.roots]) if images else ""
    targets = {image: folder / Path(os.path.relpath(image, root)).with_suffix(".txt") for image in images}
    owners: dict[str, object] = {
        str(place / CLASS_FILE).lower(): "the class list" for place in by_folder(targets.values())
    }
    for image, target in targets.items():
        owner = owners.setdefault(str(target).lower(), image)
        if owner != image:
            raise InputError(f"{image} and {owner} would share the label file {target}. Rename the image.")
    return targets


def _is_paired(image: Path, label: Path) -> bool:
    """Tell whether tools will find the label from the image where it is. If not, the image is copied beside it."""
    return label in label_places(Path(os.path.abspath(image)))


def _check_images(targets: dict[Path, Path], existing: Folder) -> None:
    """Refuse to give a label the name of another photo that is already in the folder."""
    by_label = {str(image.with_suffix(".txt")).lower(): image for image in existing.images}
    for source, label in targets.items():
        other = by_label.get(str(label).lower())
        if other and not other.samefile(source) and not filecmp.cmp(other, source, shallow=False):
            raise InputError(f"{other} is a different photo from {source}, with the same name. Choose another folder.")


def _labelled_images(existing: Folder, targets: dict[Path, Path]) -> set[Path]:
    """Return the images that have labels in another format, which a second label would contradict or add to."""
    in_place = (Path(os.path.abspath(image)) for image, label in targets.items() if _is_paired(image, label))
    around = {data_set_around(place) for place in by_folder(in_place)} - {existing.root}
    folders = [existing, *(Folder(root) for root in around if root)]
    scans = (module.scan(folder) for folder in folders for name, module in FORMATS.items() if name != "yolo")
    return {image for scan in scans for entry in scan.entries for image in entry.images}


def _class_numbers(
    existing: Folder, places: Sequence[Path], class_names: list[str], in_place: bool
) -> dict[Path, dict[str, int]]:
    """Return the number of each class name, for each folder that gets labels. An existing class list decides.

    `in_place` says that the labels join the folders of their images.
    """
    folder = existing.root
    if folder.parent.name == "labels":  # Its neighbours, such as labels/train, are read together with it.
        existing = _already_in(folder.parent)
    own = list_files_in(existing)
    inside, around = ClassLists(own), ClassLists(list_files_around(folder))

    def list_for(place: Path) -> ClassList | None:
        return next((each for lists in (inside, around) if (each := lists.above(place)) and each.names), None)

    labelled = [place for place, files in by_folder(existing.files(".txt")).items() if has_label_lines(files)]
    for place in labelled:
        if not list_for(place):
            raise InputError(
                f"{place} has labels but no class list, so new labels could give their numbers another meaning. "
                f"Add a {CLASS_FILE} with their classes in order, or choose another folder."
            )
    numbers = {}
    for place in places:
        classes = list_for(place)
        if classes and set(class_names).isdisjoint(classes.names.values()):
            if own or labelled or in_place:
                raise InputError(
                    f"{classes.path} lists none of the classes that are being detected. Choose another folder for the "
                    "labels, or rename a class to match with --classes NEW=OLD."
                )
            classes = None  # A list above a new folder may have nothing to do with it.
        names = classes.names if classes else dict(enumerate(class_names))
        numbers[place] = {name: number for number, name in names.items()}
    return numbers
