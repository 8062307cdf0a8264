"""Several models on the same images: accuracy, size and latency."""

from __future__ import annotations

import statistics
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Sequence

import numpy as np

from yolov1_edge.detections import Detections
from yolov1_edge.detector import DEFAULT_CONF
from yolov1_edge.images import read_image
from yolov1_tf.datasets.record import Record
from yolov1_tf.evaluation.average_precision import Score, default_metric, score_detections
from yolov1_tf.evaluation.scoring import SCORING_CONF, check_classes, detect_all, scoring_data
from yolov1_tf.loading import load_detector, model_path

_TIMED_IMAGES = 20


@dataclass(frozen=True)
class Result:
    """One model's figures. Latency is the median from a decoded image to its boxes."""

    model: str
    backend: str
    score: Score
    size_bytes: int
    latency_ms: float
    found: list[Detections]


@dataclass(frozen=True)
class Comparison:
    """The first result is the baseline for every difference."""

    records: list[Record]
    results: list[Result]

    @property
    def metric(self) -> str:
        return self.results[0].score.metric

    def to_dict(self) -> dict[str, Any]:
        base = self.results[0]
        models = [
            {
                "model": result.model,
                **result.score.to_dict(),
                "backend": result.backend,
                "size_bytes": result.size_bytes,
                "latency_ms": result.latency_ms,
                "map_difference": result.score.map - base.score.map,
                "ap_difference": {name: ap - base.score.ap[name] for name, ap in result.score.ap.items()},
            }
            for result in self.results
        ]
        return {"metric": self.metric, "images": len(self.records), "models": models}

    def table(self) -> list[list[str]]:
        """Return rows of text under a heading row. Each model after the first has its difference beside it."""

        def row(title: str, values: Sequence[float]) -> list[str]:
            cells = [title, f"{values[0]:.1f}"]
            for value in values[1:]:
                cells += [f"{value:.1f}", f"{value - values[0]:+.1f}"]
            return cells

        results = self.results
        return [
            ["", results[0].model, *(cell for result in results[1:] for cell in (result.model, "difference"))],
            *(row(name, [100 * result.score.ap[name] for result in results]) for name in results[0].score.ap),
            row(f"mAP ({self.metric})", [100 * result.score.map for result in results]),
            row("size, MB", [result.size_bytes / 1e6 for result in results]),
            row("latency, ms", [result.latency_ms for result in results]),
        ]


def compare(
    models: Sequence[str | Path], data: Sequence[str | Path], split: str | None = None, metric: str | None = None
) -> Comparison:
    paths = [model_path(model) for model in models]
    dataset = scoring_data(data, split, paths)
    records = dataset.records
    metric = metric or default_metric(records)
    detectors = [load_detector(path, SCORING_CONF) for path in paths]
    for model, detector in zip(models, detectors):
        check_classes(model, detector.spec.class_names, dataset)
    results = []
    for model, path, detector in zip(models, paths, detectors):
        found = detect_all(detector, records)
        score = score_detections(records, found, metric)
        detector.conf = DEFAULT_CONF
        latency = statistics.median(
            milliseconds(detector, read_image(record.path).pixels) for record in records[:_TIMED_IMAGES]
        )
        results.append(Result(str(model), detector.backend.name, score, path.stat().st_size, latency, found))
    return Comparison(records, results)


def milliseconds(function: Callable[[Any], object], argument: np.ndarray | Path) -> float:
    began = time.perf_counter()
    function(argument)
    return 1000 * (time.perf_counter() - began)
