"""Scoring a model, or a file of its detections, on a data set."""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path
from typing import Sequence

from tqdm import tqdm

from yolov1_edge.detections import Detections
from yolov1_edge.detector import DEFAULT_CONF, Detector
from yolov1_edge.errors import InputError
from yolov1_tf.datasets.reading import Data
from yolov1_tf.datasets.record import Record
from yolov1_tf.datasets.seen import NOTHING_SEEN
from yolov1_tf.datasets.thumbnails import thumbnails_of
from yolov1_tf.evaluation.analysis import detected_classes
from yolov1_tf.evaluation.average_precision import Score
from yolov1_tf.evaluation.detection_lines import MAX_CUT, SUFFIXES, DetectionLines, no_detections, read_detection_lines
from yolov1_tf.evaluation.error_kinds import check_groups
from yolov1_tf.evaluation.held_out import Memory, memory_of
from yolov1_tf.evaluation.matching import countable_classes, only_classes
from yolov1_tf.evaluation.review import Review
from yolov1_tf.evaluation.scored_images import ScoredImages, choose_images
from yolov1_tf.evaluation.wording import counted, listed
from yolov1_tf.loading import load_detector, model_path

log = logging.getLogger(__name__)

SCORING_CONF = 0.001  # AP needs the whole precision-recall curve.


def evaluate(
    model: str | Path, data: Data, split: str | None = None, metric: str | None = None, tile: int | None = None
) -> Score:
    """Score a model, or the JSON lines that `yolov1 detect --json` wrote."""
    review = review_model(model, data, split, metric, tile=tile)
    log.info("%s", review.images.summary)
    for note in review.images.warnings + review.model_notes:
        log.warning("%s", note)
    return review.analysis.score


def review_model(
    model: str | Path,
    data: Data,
    split: str | None = None,
    metric: str | None = None,
    similar: Sequence[Sequence[str]] = (),
    conf: float | None = None,
    tile: int | None = None,
) -> Review:
    """Like `evaluate`, with the mistakes at the threshold `conf` and the suspect labels. `data` may be plain photos."""
    if Path(model).suffix.lower() in SUFFIXES:
        if tile:
            raise InputError(f"--tile needs a model, and {model} holds detections. Give --tile to `yolov1 detect`.")
        review = _review_lines(Path(model), data, split, conf)
    else:
        images, (detector,) = open_models([model], data, split, tile)
        images, (found,) = detect_with_each([detector], images)
        conf = detector.default_conf if conf is None else conf
        review = Review(str(model), images, found, conf, known_classes=detector.spec.class_names, tile=detector.tile)
    check_groups(similar, review.images.class_names)
    return replace(review, metric=metric, similar=similar)


def scoring_data(data: Data, split: str | None) -> ScoredImages:
    """Read the split that `eval` would score, for a model that has seen none of it."""
    return choose_images(data, split, {})


def open_models(
    models: Sequence[str | Path], data: Data, split: str | None, tile: int | None = None
) -> tuple[ScoredImages, list[Detector]]:
    """Return the images that none of the models was trained on, and detectors for the data's classes."""
    opened = {str(model): load_detector(model) for model in models}
    memories = {model: memory_of(model_path(model), detector.spec) for model, detector in opened.items()}
    images = choose_images(data, split, memories)
    labelled = {name for record in images.records for name in record.countable_names}
    detectors = []
    for model in map(str, models):
        backend = opened[model].backend
        if labelled and labelled.isdisjoint(backend.spec.class_names):
            raise InputError(f"{model} knows none of this data's classes ({listed(labelled)}). Train on it first.")
        # The data cannot judge a class that it does not label. In photos with nothing to find, every class counts.
        wanted = [name for name in backend.spec.class_names if name in images.class_names]
        detectors.append(Detector(backend, SCORING_CONF, classes=wanted, tile=tile))
    return images, detectors


def detect_all(detector: Detector, records: Sequence[Record]) -> list[Detections]:
    found = detector.map(record.path for record in records)
    return list(tqdm(found, "Detecting", len(records), disable=None, leave=False))


def detect_with_each(
    detectors: Sequence[Detector], images: ScoredImages
) -> tuple[ScoredImages, list[list[Detections]]]:
    """Run each detector on the images. Some damage only shows in decoding, and those images are left out."""
    first, unreadable = _detect_readable(detectors[0], images.records)
    images = images.without(unreadable)
    return images, [first, *(detect_all(detector, images.records) for detector in detectors[1:])]


def _detect_readable(detector: Detector, records: Sequence[Record]) -> tuple[list[Detections], dict[Path, str]]:
    found: list[Detections] = []
    unreadable: dict[Path, str] = {}
    paths = [record.path for record in records]
    with tqdm(None, "Detecting", len(paths), disable=None, leave=False) as progress:
        while len(found) < len(paths):
            try:
                for detections in detector.map(paths[len(found) :]):
                    found.append(detections)
                    progress.update()
            except InputError:
                broken = thumbnails_of(paths[len(found) : len(found) + detector.backend.batch_size])[1]
                if not broken:
                    raise
                unreadable.update(broken)
                paths = [path for path in paths if path not in broken]
    return found, unreadable


def _review_lines(path: Path, data: Data, split: str | None, conf: float | None) -> Review:
    images = choose_images(data, split, {str(path): Memory(NOTHING_SEEN)})
    lines = read_detection_lines(path, images.records)
    # `detect` writes no line for an image that it cannot read.
    images = images.without(thumbnails_of([each.path for each in images.records if each.path not in lines.found])[1])
    found = [lines.found.get(record.path, no_detections(record)) for record in images.records]
    notes = []
    if any(record.names for record in images.records):
        lines.check_whole()
        notes = _notes_on_lines(lines, images)
        found = [only_classes(detections, images.class_names) for detections in found]
    elif lacking := len(found) - len(lines.found):
        raise InputError(f"{path} has no line for {counted(lacking, 'image')}. Detect in all of them.")
    lowest = lines.cut if lines.surely_cut else 0
    if conf is None:
        conf = lowest if lowest > MAX_CUT else DEFAULT_CONF
    elif conf < lowest:
        raise InputError(f"{path} has no detection that scores under {lowest:.2g}. Give a higher --conf.")
    return Review(str(path), images, found, conf, file_notes=notes)


def _notes_on_lines(lines: DetectionLines, images: ScoredImages) -> list[str]:
    """Say where the file and the labels do not cover the same ground."""
    named = detected_classes(list(lines.found.values()))
    if named and named.isdisjoint(images.class_names):
        raise InputError(f"{lines.path} names none of this data's classes ({listed(images.class_names)}).")
    notes = []
    if lacking := len(images.records) - len(lines.found):
        notes.append(f"{lines.path} has no line for {counted(lacking, 'image')}, whose objects count as missed.")
    if lines.cut > MAX_CUT:
        notes.append(f"The lowest score is {lines.cut:.2g}. If lower ones were left out, the true AP is higher.")
    if undetected := set(countable_classes(images.records)) - named:
        notes.append(f"{lines.path} has no detection of {listed(undetected)}, for which the AP is 0.")
    if foreign := named - set(images.class_names):
        notes.append(f"The data does not label {listed(foreign)}, so those detections are not scored.")
    return notes
