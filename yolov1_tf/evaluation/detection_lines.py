"""Reading detections back from the JSON lines that `yolov1 detect --json`, or another program, wrote."""

from __future__ import annotations

import io
import json
import math
from pathlib import Path
from typing import Any, NamedTuple, Sequence

import numpy as np

from yolov1_edge.detections import Detections
from yolov1_edge.errors import InputError
from yolov1_tf.datasets.folder import FileIndex
from yolov1_tf.datasets.record import Record, class_name
from yolov1_tf.parsing.text_files import MAX_COLLECTION_BYTES, read_text

SUFFIXES = (".jsonl", ".json", ".ndjson")
MAX_CUT = 0.011  # A threshold of 0.01 leaves AP as good as whole, and the lowest score lies just above it.
# Another program's file does not say where it was cut. This many different scores, with none under twice the 0.05
# that some scoring tools use, do not come about by chance.
_TELLING_SCORES, _TELLING_CUT = 50, 0.1


class DetectionLines(NamedTuple):
    path: Path
    found: dict[Path, Detections]
    cut: float  # The threshold that the lines record, or else their lowest score.
    surely_cut: bool  # False if the lowest score may be that high by chance.

    def check_whole(self) -> None:
        """Refuse a file that lacks the low-scoring detections, which AP needs."""
        if self.cut > MAX_CUT and self.surely_cut:
            raise InputError(
                f"{self.path} has no detection that scores under {self.cut:.2g}. AP needs those too, and would come "
                "out too low. Score the model itself with `yolov1 eval MODEL --data DATA`, or write the file with "
                "`yolov1 detect IMAGES --model MODEL --json --conf 0.001`. If another program wrote it and left "
                'nothing out, add "conf": 0 to each line.'
            )


def read_detection_lines(path: Path, records: Sequence[Record]) -> DetectionLines:
    """Match lines to `records` by file name. Lines about other images are passed over."""
    sizes = {record.path: record.size_wh for record in records}
    index = FileIndex(sizes)
    found: dict[Path, Detections] = {}
    recorded, unrecorded, ours = [], [np.zeros(0)], False
    for number, line in enumerate(io.StringIO(read_text(path, MAX_COLLECTION_BYTES), newline=None), 1):
        if not line.strip():
            continue
        try:
            entry = json.loads(line)
            images, detections = index.named(entry["source"], Path()), _parse(entry)
            conf = _threshold(entry)
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError) as error:
            raise InputError(
                f"{path}:{number}: this is not a line of `yolov1 detect --json` ({type(error).__name__}: {error}). "
                'Each line must be one object, with "source" and "detections".'
            ) from error
        if len(images) > 1 or (images and images[0] in found):
            raise InputError(f"{path}:{number}: the name '{entry['source']}' is not unique. Keep one line an image.")
        if images and all(detections.size_wh) and detections.size_wh != sizes[images[0]]:
            raise InputError(
                f"{path}:{number}: these boxes are for an image of another size than {images[0]}. "
                "Detect in the data set's own images."
            )
        found.update((image, detections) for image in images)
        if images and conf is not None:
            recorded.append(conf)
        elif conf is None:
            unrecorded.append(detections.confidence)
            ours = ours or "backend" in entry  # Release 0.3.0 wrote this, and always had a threshold.
    if not found:
        raise InputError(f"{path} names none of the images in this split. Check --data and --split.")
    scores = np.unique(np.concatenate(unrecorded))
    lowest = float(scores[0]) if len(scores) else 0.0
    if max(recorded, default=0) >= lowest:
        return DetectionLines(path, found, max(recorded, default=0), True)
    return DetectionLines(path, found, lowest, ours or (len(scores) >= _TELLING_SCORES and lowest >= _TELLING_CUT))


def no_detections(record: Record) -> Detections:
    return Detections(np.zeros((0, 4)), np.zeros(0), np.zeros(0, int), (), record.size_wh)


def _threshold(entry: dict[str, Any]) -> float | None:
    if entry.get("conf") is None:
        return None
    conf = float(entry["conf"])
    if not 0 <= conf <= 1:
        raise ValueError("conf must be from 0 to 1")
    return conf


def _parse(entry: dict[str, Any]) -> Detections:
    items = entry["detections"]
    xyxy = np.array([item["xyxy"] for item in items], float).reshape(len(items), 4)
    scores = np.array([item["score"] for item in items], float).reshape(len(items))
    if not math.isfinite(xyxy.sum() + scores.sum()):
        raise ValueError("a score or coordinate is not a finite number")
    names, class_id = np.unique([class_name(item["class"]) for item in items], return_inverse=True)
    if "" in names.tolist():
        raise ValueError("a detection has no class name")
    size_wh = int(entry.get("width") or 0), int(entry.get("height") or 0)
    return Detections(xyxy, scores, class_id, tuple(names.tolist()), size_wh)[np.argsort(-scores, kind="stable")]
