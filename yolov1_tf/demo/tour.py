"""The demo's steps."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import NamedTuple

from yolov1_edge.detections import Detections
from yolov1_edge.detector import DEFAULT_MODEL
from yolov1_edge.drawing import save_picture
from yolov1_tf.datasets.photo import PHOTO
from yolov1_tf.demo.shapes import write_shapes
from yolov1_tf.evaluation.comparison import Comparison, compare
from yolov1_tf.loading import load_detector
from yolov1_tf.models import framework
from yolov1_tf.runs.folder import check_unused, numbered_folder
from yolov1_tf.training.entry import train_detector

log = logging.getLogger(__name__)


class Tour(NamedTuple):
    found: Detections
    comparison: Comparison
    files: dict[str, Path]


def run_demo(out: Path | None = None) -> Tour:
    if out:
        check_unused(out)
    framework.start()  # A missing extra is reported before anything is written.
    from yolov1_tf.evaluation.report import write_report
    from yolov1_tf.export.conversion import convert

    out = out or numbered_folder(Path("yolov1-demo"))
    picture, report = out / "photo.jpg", out / "report.html"
    log.info("[1/4] Detecting in a photo by Stefan van der Walt (CC0) with the shipped %s", DEFAULT_MODEL)
    found = load_detector(DEFAULT_MODEL)(PHOTO)
    save_picture(found.draw(PHOTO), picture)
    log.info("[2/4] Fine-tuning on generated shapes")
    data = write_shapes(out / "shapes", {"train": 192, "val": 32, "test": 64})
    run = train_detector(out / "run", False, {"data": data, "size": "192x144", "epochs": 16, "minutes": 2})
    log.info("[3/4] Converting to int8")
    converted = convert(run.path)
    log.info("[4/4] Comparing int8 with float")
    comparison = compare([run.best, converted], data)
    write_report(comparison, report)
    return Tour(found, comparison, {"picture": picture, "run": run.path, "int8 model": converted, "report": report})
