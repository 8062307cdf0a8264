"""Detections as YOLO label files, to be corrected in a labelling tool."""

from __future__ import annotations

import itertools
import logging
import os
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Sequence

import numpy as np

from yolov1_edge.atomic import write_text
from yolov1_edge.detections import Detections
from yolov1_edge.drawing import save_picture
from yolov1_edge.errors import InputError
from yolov1_edge.images import to_pillow
from yolov1_edge.outputs import Output, stem_of
from yolov1_edge.sources import Sources
from yolov1_edge.sources.frame import Frame

log = logging.getLogger(__name__)

CLASS_FILE = "classes.txt"


@contextmanager
def yolo_labels(folder: Path, sources: Sources, class_names: Sequence[str]) -> Iterator[Output]:
    """Label each image under its own name and subfolder. A frame of a video is saved beside its label.

    A label that exists may hold someone's corrections, so it stays.
    """
    targets = _targets(folder, sources)
    class_file = folder / CLASS_FILE
    if not class_file.exists():
        write_text(class_file, "".join(f"{name}\n" for name in class_names))
    elif class_file.read_text("utf-8-sig", "replace").split() != " ".join(class_names).split():
        raise InputError(f"{class_file} lists other classes than this model's. Choose another folder for the labels.")
    prefixes: dict[str, str] = {}
    used = {path.stem.rpartition("-")[0].lower() for path in [*folder.iterdir(), *targets.values()]}
    kept = 0

    def write(frame: Frame, found: Detections) -> None:
        nonlocal kept
        if isinstance(frame.image, Path):
            path = targets[frame.image]
        else:
            if frame.source not in prefixes:  # Two videos of one name, or two runs, stay apart.
                choices = (stem_of(frame) + f"-{number}" * (number > 1) for number in itertools.count(1))
                prefixes[frame.source] = next(name for name in choices if name.lower() not in used)
                used.add(prefixes[frame.source].lower())
            path = folder / f"{prefixes[frame.source]}-{frame.number:06}.txt"
            save_picture(to_pillow(frame.image), path.with_suffix(".jpg"))
        if path.exists():
            kept += 1
        else:
            write_text(path, label_lines(found))

    yield write
    if kept:
        log.warning("Kept %d label files that were already in %s.", kept, folder)


def label_lines(found: Detections) -> str:
    corners = found.xyxy / (found.size_wh * 2)
    boxes = np.concatenate([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]], axis=1)
    return "".join(f"{label} {' '.join(f'{x:.6f}' for x in box)}\n" for label, box in zip(found.class_id, boxes))


def _targets(folder: Path, sources: Sources) -> dict[Path, Path]:
    images = [recording for recording in sources.recordings if isinstance(recording, Path)]
    root = os.path.commonpath([os.path.abspath(root) for root in sources.roots]) if images else ""
    targets = {image: folder / Path(os.path.relpath(image, root)).with_suffix(".txt") for image in images}
    owners: dict[str, object] = {str(folder / CLASS_FILE).lower(): "the list of classes"}
    for image, target in targets.items():
        owner = owners.setdefault(str(target).lower(), image)
        if owner != image:
            raise InputError(f"{image} and {owner} would share the label file {target}. Rename the image.")
    return targets
