"""Scoring a model, or a file of its detections, on a data set."""

from __future__ import annotations

import json
import logging
import os
from pathlib import Path
from typing import Sequence

import numpy as np
from tqdm import tqdm

from yolov1_edge.detections import Detections
from yolov1_edge.detector import Detector
from yolov1_edge.errors import InputError
from yolov1_tf.datasets.folder import FileIndex
from yolov1_tf.datasets.reading import SCORING, Data, open_catalogs, read_split, report_problems
from yolov1_tf.datasets.record import Catalog, Dataset, Record, class_name
from yolov1_tf.evaluation.analysis import Analysis, analyse
from yolov1_tf.evaluation.average_precision import Score, countable_classes, default_metric
from yolov1_tf.evaluation.error_kinds import check_groups
from yolov1_tf.loading import load_detector, model_path
from yolov1_tf.parsing.text_files import MAX_COLLECTION_BYTES, read_text
from yolov1_tf.runs.folder import Run

log = logging.getLogger(__name__)

SCORING_CONF = 0.001  # AP needs the whole precision-recall curve.


def evaluate(model: str | Path, data: Data, split: str | None = None, metric: str | None = None) -> Score:
    """Score a model, or the JSON lines that `yolov1 detect --json` wrote."""
    return analyse_model(model, data, split, metric).score


def analyse_model(
    model: str | Path,
    data: Data,
    split: str | None = None,
    metric: str | None = None,
    similar: Sequence[Sequence[str]] = (),
) -> Analysis:
    """Like `evaluate`, with the kinds of error and the best threshold too."""
    is_lines = Path(model).suffix.lower() in (".jsonl", ".json", ".ndjson")
    dataset = scoring_data(data, split, [] if is_lines else [model_path(model)])
    check_groups(similar, dataset.class_names)
    if is_lines:
        found, classes = read_detections(Path(model), dataset.records), countable_classes(dataset.records)
        named = {name for detections in found for name in detections.class_names}
        if named and named.isdisjoint(dataset.class_names):
            raise InputError(f"{model} names none of this data's classes ({', '.join(dataset.class_names[:5])}).")
    else:
        (detector,), classes = scoring_detectors([model], dataset)
        found = detect_all(detector, dataset.records)
    return analyse(dataset.records, found, metric or default_metric(dataset.records), classes, similar)


def scoring_data(data: Data, split: str | None, models: Sequence[Path] = ()) -> Dataset:
    """Read the split to score on. A score over part of it would mislead, so a broken image is an error."""
    catalogs = open_catalogs(data)
    for catalog in catalogs:
        if split in (None, "val") and not any(catalog.splits.get(name) for name in SCORING):
            catalog.splits["val"] = _not_trained_on(catalog, models)
    dataset = read_split(catalogs, split, SCORING)
    broken = [problem.message for problem in dataset.problems if problem.kind == "image"]
    if broken:
        raise InputError(broken[0] + (f" `yolov1 data check` names {len(broken) - 1} more." if broken[1:] else ""))
    report_problems(dataset.problems)
    return dataset


def _not_trained_on(catalog: Catalog, models: Sequence[Path]) -> list[Path]:
    """Stand in for a missing validation split, using what the models' run folders recorded."""
    splits = [Run(model.parent).split for model in models]
    trained = {os.path.realpath(image) for split in splits if split for image in split["train"]}
    images = [image for image in catalog.readers if os.path.realpath(image) not in trained]
    if len(images) < len(catalog.readers):
        log.info("%s has no test or val split, so the images that training held out serve as val.", catalog.root)
    else:
        log.warning("%s has no test or val split, so all of it is scored. Trained-on images flatter.", catalog.root)
    return images


def scoring_detectors(models: Sequence[str | Path], dataset: Dataset) -> tuple[list[Detector], list[str]]:
    """Open the models, and choose the classes to score on.

    A class that a model lacks scores 0, unless that model has more classes than the data.
    """
    detectors, classes = [], countable_classes(dataset.records)
    for model in models:
        backend = load_detector(model).backend
        known = backend.spec.class_names
        unknown = [name for name in classes if name not in known]
        if len(unknown) == len(classes):
            raise InputError(
                f"{model} knows none of this data's classes ({', '.join(unknown[:5])}). Train on it first."
            )
        broader = len(known) > len(dataset.class_names)
        if unknown:
            fate = "are left out of every score" if broader else "score 0"
            log.warning("%s does not know %s, which %s.", model, ", ".join(unknown), fate)
        classes = [name for name in classes if name in known or not broader]
        detectors.append(Detector(backend, SCORING_CONF, classes=set(known) & set(dataset.class_names)))
    return detectors, classes


def detect_all(detector: Detector, records: Sequence[Record]) -> list[Detections]:
    found = detector.map(record.path for record in records)
    return list(tqdm(found, "Detecting", len(records), disable=None, leave=False))


def read_detections(path: Path, records: Sequence[Record]) -> list[Detections]:
    """Match JSON lines to `records` by file name. An image without a line has no detections."""
    index = FileIndex(record.path for record in records)
    found: dict[Path, Detections] = {}
    for number, line in enumerate(read_text(path, MAX_COLLECTION_BYTES).split("\n"), 1):
        if not line.strip():
            continue
        try:
            entry = json.loads(line)
            images, detections = index.named(entry["source"], Path()), _parse(entry)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise InputError(
                f"{path}:{number}: not a line of `yolov1 detect --json` ({type(error).__name__}: {error}). "
                "Expected one object a line, with source and detections."
            ) from error
        if len(images) > 1 or (images and images[0] in found):
            raise InputError(f"{path}:{number}: the name '{entry['source']}' is not unique. Keep one line an image.")
        found.update((image, detections) for image in images)
    if not found:
        raise InputError(f"{path} names none of the images in this split. Check --data and --split.")
    if len(found) < len(records):
        log.warning("%s lacks %d of the images, whose objects count as missed.", path, len(records) - len(found))
    nothing = _parse({"detections": []})
    return [found.get(record.path, nothing) for record in records]


def _parse(entry: dict) -> Detections:
    items = entry["detections"]
    xyxy = np.array([item["xyxy"] for item in items], float).reshape(len(items), 4)
    scores = np.array([item["score"] for item in items], float).reshape(len(items))
    if not np.isfinite(xyxy.sum() + scores.sum()):
        raise ValueError("a score or coordinate is not a finite number")
    names, class_id = np.unique([class_name(item["class"]) for item in items], return_inverse=True)
    size_wh = entry.get("width", 0), entry.get("height", 0)
    return Detections(xyxy, scores, class_id, tuple(names.tolist()), size_wh)[np.argsort(-scores, kind="stable")]
