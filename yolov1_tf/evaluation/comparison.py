"""Several models on the same images: accuracy, agreement, size and latency."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Sequence

from yolov1_edge.detections import Detections
from yolov1_edge.detector import Detector
from yolov1_edge.errors import InputError
from yolov1_edge.images import read_image
from yolov1_edge.resizing import resizer
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.reading import Data
from yolov1_tf.datasets.record import Record
from yolov1_tf.device.timing import median_milliseconds
from yolov1_tf.evaluation.agreement import Agreement, measure_agreement
from yolov1_tf.evaluation.analysis import Analysis
from yolov1_tf.evaluation.average_precision import Score
from yolov1_tf.evaluation.bootstrap import Change, ap_changes, signed
from yolov1_tf.evaluation.error_kinds import check_groups
from yolov1_tf.evaluation.matching import countable_classes, only_classes
from yolov1_tf.evaluation.review import Review, resizer_note
from yolov1_tf.evaluation.scored_images import ScoredImages
from yolov1_tf.evaluation.scoring import detect_with_each, open_models
from yolov1_tf.evaluation.wording import counted, listed
from yolov1_tf.loading import model_path

_TIMED_IMAGES = 20


@dataclass(frozen=True)
class Result:
    """One model's figures, over every class of the data that it knows."""

    review: Review
    backend: str
    spec: ModelSpec
    size_bytes: int
    latency_ms: float | None  # The median from a decoded image to its boxes. None if it cannot run one image alone.

    @property
    def model(self) -> str:
        return self.review.model

    @property
    def found(self) -> Sequence[Detections]:
        return self.review.found

    @property
    def analysis(self) -> Analysis:
        return self.review.analysis

    @property
    def score(self) -> Score:
        return self.analysis.score


class Difference(NamedTuple):
    """A model against the baseline, over the classes that both know, which are the keys of `ap`."""

    result: Result
    map: Change
    ap: dict[str, Change]
    agreement: Agreement


@dataclass(frozen=True)
class Comparison:
    """The first result is the baseline for every difference."""

    results: list[Result]

    @property
    def images(self) -> ScoredImages:
        return self.results[0].review.images

    @property
    def records(self) -> list[Record]:
        return self.images.records

    @property
    def metric(self) -> str:
        return self.results[0].score.metric

    @cached_property
    def differences(self) -> list[Difference]:
        """One for each model after the first."""
        base, *others = self.results
        differences = []
        for result in others:
            overall, by_class = ap_changes(base.analysis.rankings, result.analysis.rankings, self.metric)
            shared = set(base.spec.class_names) & set(result.spec.class_names)
            found = ([only_classes(each, shared) for each in side.found] for side in (base, result))
            differences.append(Difference(result, overall, by_class, measure_agreement(*found)))
        return differences

    def is_partial(self, difference: Difference) -> bool:
        """Whether either model was scored on a class that the difference leaves out."""
        return self.results[0].score.ap.keys() != difference.result.score.ap.keys()

    def shared_maps(self, difference: Difference) -> tuple[float, float]:
        """Return the baseline's mAP and the model's, over the classes that they share."""
        return self.results[0].score.over(difference.ap).map, difference.result.score.over(difference.ap).map

    def failures(self, max_drop: float) -> list[str]:
        """Say which models lose over `max_drop` of the baseline's mAP, out of 100, or lose one of its classes."""
        base, reasons = self.results[0], []
        for difference in self.differences:
            model, drop = difference.result.model, -100 * difference.map.value
            if drop > max_drop:
                where = f" on {listed(difference.ap)}" if self.is_partial(difference) else ""
                reasons.append(f"{model} loses {drop:.2f} mAP{where}, which is over --max-drop {max_drop:g}.")
            if lost := base.score.ap.keys() - difference.ap.keys():
                reasons.append(f"{model} fails --max-drop, since it does not know {listed(lost)} as {base.model} does.")
        return reasons

    @property
    def notes(self) -> list[str]:
        """The sentences that go with these figures, wherever they are shown."""
        notes = [self.images.summary, *self.images.warnings]
        notes += [note for result in self.results for note in result.review.model_notes]
        notes += [
            f"{each.result.model} is set against {self.results[0].model} on the classes they share: {listed(each.ap)}."
            for each in self.differences
            if self.is_partial(each)
        ]
        notes += [
            f"{result.model} is not timed, since Keras cannot run a single image at full speed on this processor."
            for result in self.results
            if result.latency_ms is None
        ]
        return [*dict.fromkeys(notes), resizer_note()]

    def to_dict(self) -> dict[str, Any]:
        models = [
            {
                **result.review.scores_dict(),
                "backend": result.backend,
                "size_bytes": result.size_bytes,
                "latency_ms": result.latency_ms,
            }
            for result in self.results
        ]
        models[0].update(map_difference=0.0, ap_difference=dict.fromkeys(self.results[0].score.ap, 0.0))
        for model, difference in zip(models[1:], self.differences):
            model.update(
                shared_classes=list(difference.ap),
                shared_map=self.shared_maps(difference)[1],
                map_difference=difference.map.value,
                map_interval=difference.map[1:],
                ap_difference={name: change.value for name, change in difference.ap.items()},
                ap_interval={name: change[1:] for name, change in difference.ap.items()},
                agreement=difference.agreement.to_dict(),
            )
        facts = {"metric": self.metric, **self.images.to_dict(), "resizer": resizer(), "notes": self.notes}
        return {**facts, "models": models}

    def table(self, by_class: bool = True) -> list[list[str]]:
        """Return rows of text under a heading row. Each model after the first has its difference beside it."""
        results, differences = self.results, self.differences
        rows = [["", results[0].model, *(cell for each in results[1:] for cell in (each.model, "difference (95%)"))]]
        for name in sorted({name for result in results for name in result.score.ap}) if by_class else []:
            values = [100 * result.score.ap[name] if name in result.score.ap else None for result in results]
            rows.append(_row(name, values, [each.ap.get(name, "") for each in differences]))
        rows += self._map_rows()
        agreeing = [100 * each.agreement.share if each.agreement.detections else None for each in differences]
        rows.append(_row("boxes that agree, %", [None, *agreeing]))
        figures = [result.analysis.figures() for result in results]
        alike = [not self.is_partial(each) for each in differences]  # Figures over other classes have no difference.
        for title, first in figures[0].items():
            gaps = [signed(each[title] - first) if same else "" for each, same in zip(figures[1:], alike)]
            rows.append(_row(title, [each[title] for each in figures], gaps))
        rows.append(_row("at threshold", [result.analysis.threshold.conf for result in results], digits=2))
        alarms = [result.review.alarms_at(result.review.conf) for result in results]
        if alarms[0]:
            rows.append(_row("false alarms per 100 empty images", [each and each.per_100_images for each in alarms]))
        rows.append(_row("size, MB", [result.size_bytes / 1e6 for result in results]))
        rows.append(_row("latency, ms", [result.latency_ms for result in results]))
        return rows

    def _map_rows(self) -> list[list[str]]:
        """A row for each set of classes: first those of each model's own mAP, and then those of each difference."""
        rows = []
        scores = [result.score for result in self.results]
        own = {tuple(result.score.ap): result.review.map_title for result in self.results}
        shared = {
            tuple(each.ap): f"mAP on {counted(len(each.ap), 'shared class', 'shared classes')}"
            for each in self.differences
            if tuple(each.ap) not in own
        }
        for classes, title in {**own, **shared}.items():
            values = [100 * score.over(classes).map if score.ap.keys() >= {*classes} else None for score in scores]
            changes = [each.map if tuple(each.ap) == classes else "" for each in self.differences]
            rows.append(_row(title, values, changes))
        return rows


def _row(title: str, values: Sequence[float | None], gaps: Sequence[object] = (), digits: int = 1) -> list[str]:
    """Put each gap beside its value. Without `gaps`, they are plain differences from the first value."""
    first, *others = values
    gaps = gaps or ["" if first is None or value is None else signed(value - first, digits) for value in others]
    cells = ["-" if value is None else f"{value:.{digits}f}" for value in values]
    return [title, cells[0], *(text for cell, gap in zip(cells[1:], gaps) for text in (cell, str(gap)))]


def compare(
    models: Sequence[str | Path],
    data: Data,
    split: str | None = None,
    metric: str | None = None,
    similar: Sequence[Sequence[str]] = (),
    tile: int | None = None,
) -> Comparison:
    """Score the models on the images that none of them was trained on. The first is the baseline."""
    images, detectors = open_models(models, data, split, tile)
    check_groups(similar, images.class_names)
    baseline_classes = set(countable_classes(images.records)) & set(detectors[0].spec.class_names)
    for model, detector in zip(models, detectors):
        if baseline_classes.isdisjoint(detector.spec.class_names):
            raise InputError(f"{model} and {models[0]} share no class of this data. Score each with `yolov1 eval`.")
    images, detections = detect_with_each(detectors, images)
    results = []
    for model, detector, found in zip(models, detectors, detections):
        spec = detector.spec
        review = Review(
            str(model), images, found, detector.default_conf, metric, similar, spec.class_names, detector.tile
        )
        size = model_path(model).stat().st_size
        results.append(Result(review, detector.backend.name, spec, size, _latency(detector, images.records)))
    return Comparison(results)


def _latency(detector: Detector, records: Sequence[Record]) -> float | None:
    if getattr(detector.backend, "smallest_batch", 1) > 1:
        return None
    frames = (read_image(record.path).pixels for record in records[:_TIMED_IMAGES])
    return median_milliseconds(detector.with_conf(detector.default_conf), frames)
