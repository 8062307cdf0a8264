"""The files with which CVAT and Label Studio import a folder of new labels."""

from __future__ import annotations

import json
import logging
import os
import zipfile
from pathlib import Path
from typing import Any, NamedTuple, Sequence
from urllib.parse import quote
from xml.sax.saxutils import quoteattr

import numpy as np

from yolov1_edge.atomic import replacing, write_text
from yolov1_edge.files import Names
from yolov1_tf.datasets.formats.yolo import label_lines

log = logging.getLogger(__name__)


class Prelabelled(NamedTuple):
    image: Path
    label_file: Path
    size_wh: tuple[int, int]
    names: list[str]
    xyxy: np.ndarray


def write_import_files(folder: Path, images: Sequence[Prelabelled], class_names: Sequence[str]) -> None:
    """Add files to `folder` that hold these images' labels. Those of an earlier run stay as they are."""
    names = Names(folder)
    archive, tasks = names.claim("cvat", ".zip"), names.claim("label-studio", ".json")
    _write_cvat_archive(archive, images, class_names)
    # Label Studio serves local files from a folder that lies inside its document root.
    root = Path(os.path.commonpath([folder, *(each.image for each in images)])).parent
    write_text(tasks, json.dumps([_label_studio_task(each, root) for each in images]))
    write_text(names.claim(tasks.stem, ".xml"), _label_studio_interface(class_names))
    log.info("For CVAT, upload %s as YOLO 1.1.", archive)
    log.info("For Label Studio, import %s, with %s as the document root.", tasks, root)


def _write_cvat_archive(path: Path, images: Sequence[Prelabelled], class_names: Sequence[str]) -> None:
    numbers = {name: number for number, name in enumerate(class_names)}
    listed = []
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for each in images:
            # CVAT matches the path below the top folder with the name of a task's image.
            label = "obj_train_data" / each.label_file.relative_to(path.parent)
            label = Path(os.fsencode(label).decode(errors="replace"))
            archive.writestr(
                label.as_posix(), label_lines(map(numbers.__getitem__, each.names), each.xyxy, each.size_wh)
            )
            listed.append(f"data/{label.with_suffix(each.image.suffix).as_posix()}\n")
        archive.writestr("train.txt", "".join(listed))
        archive.writestr("obj.names", "".join(f"{name}\n" for name in class_names))
        archive.writestr("obj.data", f"classes = {len(class_names)}\ntrain = data/train.txt\nnames = data/obj.names\n")


def _label_studio_task(each: Prelabelled, root: Path) -> dict[str, Any]:
    regions = []
    percentages = (100 * each.xyxy.astype(float) / (each.size_wh * 2)).tolist()
    for number, (name, (left, top, right, bottom)) in enumerate(zip(each.names, percentages)):
        box = {"x": left, "y": top, "width": right - left, "height": bottom - top}
        regions.append(
            {
                "id": f"box{number}",
                "type": "rectanglelabels",
                "from_name": "label",
                "to_name": "image",
                "original_width": each.size_wh[0],
                "original_height": each.size_wh[1],
                "value": {**box, "rotation": 0, "rectanglelabels": [name]},
            }
        )
    address = "/data/local-files/?d=" + quote(os.fsencode(each.image.relative_to(root).as_posix()))
    return {"data": {"image": address}, "predictions": [{"model_version": "yolov1", "result": regions}]}


def _label_studio_interface(class_names: Sequence[str]) -> str:
    labels = "".join(f"    <Label value={quoteattr(name)}/>\n" for name in class_names)
    return (
        '<View>\n  <Image name="image" value="$image"/>\n'
        f'  <RectangleLabels name="label" toName="image">\n{labels}  </RectangleLabels>\n</View>\n'
    )
