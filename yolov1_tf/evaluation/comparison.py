"""Several models on the same images: accuracy, agreement, size and latency."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Sequence

from yolov1_edge.detections import Detections
from yolov1_edge.images import read_image
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.reading import Data
from yolov1_tf.datasets.record import Record
from yolov1_tf.device.timing import median_milliseconds
from yolov1_tf.evaluation.agreement import Agreement, measure_agreement
from yolov1_tf.evaluation.analysis import Analysis, analyse
from yolov1_tf.evaluation.average_precision import Score, default_metric
from yolov1_tf.evaluation.bootstrap import interval, mean_ap, resampled_ap
from yolov1_tf.evaluation.error_kinds import check_groups
from yolov1_tf.evaluation.scoring import detect_all, scoring_data, scoring_detectors
from yolov1_tf.loading import model_path

_TIMED_IMAGES = 20


@dataclass(frozen=True)
class Result:
    """One model's figures. Latency is the median from a decoded image to its boxes."""

    model: str
    backend: str
    spec: ModelSpec
    analysis: Analysis
    size_bytes: int
    latency_ms: float
    found: list[Detections]

    @property
    def score(self) -> Score:
        return self.analysis.score


class Change(NamedTuple):
    """A model's AP less the baseline's, with its 95% paired bootstrap interval."""

    value: float
    low: float
    high: float

    @property
    def is_noise(self) -> bool:
        return self.low <= 0 <= self.high

    def __str__(self) -> str:
        return "{} ({} to {})".format(*(_signed(100 * each) for each in self))


class Difference(NamedTuple):
    result: Result
    map: Change
    ap: dict[str, Change]
    agreement: Agreement


@dataclass(frozen=True)
class Comparison:
    """The first result is the baseline for every difference."""

    records: list[Record]
    results: list[Result]

    @property
    def metric(self) -> str:
        return self.results[0].score.metric

    @cached_property
    def differences(self) -> list[Difference]:
        """One for each model after the first."""
        base, *others = self.results
        before, differences = resampled_ap(base.analysis.rankings, self.metric), []
        for result in others:
            gaps = resampled_ap(result.analysis.rankings, self.metric) - before
            overall = Change(result.score.map - base.score.map, *interval(mean_ap(gaps)))
            by_class = {
                name: Change(ap - base.score.ap[name], *interval(column))
                for (name, ap), column in zip(result.score.ap.items(), gaps.T)
            }
            differences.append(Difference(result, overall, by_class, measure_agreement(base.found, result.found)))
        return differences

    def dropping(self, points: float) -> list[Difference]:
        """Return the models whose mAP, out of 100, is more than `points` under the baseline's."""
        return [difference for difference in self.differences if -100 * difference.map.value > points]

    def to_dict(self) -> dict[str, Any]:
        base = self.results[0]
        models = [
            {
                "model": result.model,
                **result.analysis.to_dict(),
                "backend": result.backend,
                "size_bytes": result.size_bytes,
                "latency_ms": result.latency_ms,
                "map_difference": result.score.map - base.score.map,
                "ap_difference": {name: ap - base.score.ap[name] for name, ap in result.score.ap.items()},
            }
            for result in self.results
        ]
        for model, (_, overall, by_class, agreement) in zip(models[1:], self.differences):
            model["map_interval"], model["agreement"] = overall[1:], agreement.to_dict()
            model["ap_interval"] = {name: change[1:] for name, change in by_class.items()}
        return {"metric": self.metric, "images": len(self.records), "models": models}

    def table(self, by_class: bool = True) -> list[list[str]]:
        """Return rows of text under a heading row. Each model after the first has its difference beside it."""
        results, differences = self.results, self.differences

        def row(title: str, values: Sequence[float], changes: Sequence[object] = (), digits: int = 1) -> list[str]:
            gaps = changes or [_signed(value - values[0], digits) for value in values[1:]]
            pairs = ((f"{value:.{digits}f}", str(gap)) for value, gap in zip(values[1:], gaps))
            return [title, f"{values[0]:.{digits}f}", *(cell for pair in pairs for cell in pair)]

        figures = [result.analysis.figures() for result in results]
        return [
            ["", results[0].model, *(cell for result in results[1:] for cell in (result.model, "difference (95%)"))],
            *(
                row(name, [100 * result.score.ap[name] for result in results], [each.ap[name] for each in differences])
                for name in results[0].score.ap
                if by_class
            ),
            row(f"mAP ({self.metric})", [100 * result.score.map for result in results], [d.map for d in differences]),
            ["boxes that agree, %", "", *(c for d in differences for c in (f"{100 * d.agreement.share:.1f}", ""))],
            *(row(title, [each[title] for each in figures]) for title in figures[0]),
            row("at threshold", [result.analysis.threshold.conf for result in results], digits=2),
            row("size, MB", [result.size_bytes / 1e6 for result in results]),
            row("latency, ms", [result.latency_ms for result in results]),
        ]


def compare(
    models: Sequence[str | Path],
    data: Data,
    split: str | None = None,
    metric: str | None = None,
    similar: Sequence[Sequence[str]] = (),
) -> Comparison:
    paths = [model_path(model) for model in models]
    dataset = scoring_data(data, split, paths)
    check_groups(similar, dataset.class_names)
    records, (detectors, classes) = dataset.records, scoring_detectors(models, dataset)
    metric = metric or default_metric(records)
    results = []
    for model, path, detector in zip(models, paths, detectors):
        found = detect_all(detector, records)
        analysis = analyse(records, found, metric, classes, similar)
        detector.conf = detector.default_conf
        frames = (read_image(record.path).pixels for record in records[:_TIMED_IMAGES])
        facts = path.stat().st_size, median_milliseconds(detector, frames)
        results.append(Result(str(model), detector.backend.name, detector.spec, analysis, *facts, found))
    return Comparison(records, results)


def _signed(value: float, digits: int = 1) -> str:
    return f"{round(value, digits) + 0.0:+.{digits}f}"  # Adding zero turns -0.0 into +0.0.
