"""Everything that `eval` finds out about one model. Each part is worked out when it is first asked for."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Collection, NamedTuple, Sequence

from yolov1_edge.detections import Detections
from yolov1_edge.resizing import resizer
from yolov1_tf.evaluation.analysis import Analysis, analyse
from yolov1_tf.evaluation.average_precision import default_metric
from yolov1_tf.evaluation.matching import countable_classes
from yolov1_tf.evaluation.mistakes import Mistakes, find_mistakes
from yolov1_tf.evaluation.scored_images import ScoredImages
from yolov1_tf.evaluation.sizes import SizeScore, scores_by_size
from yolov1_tf.evaluation.suspects import Suspect, find_suspects
from yolov1_tf.evaluation.wording import listed


class Alarms(NamedTuple):
    """What a model reports in the images that have nothing to find."""

    images: int
    images_with_alarms: int
    by_class: Counter[str]

    @property
    def per_100_images(self) -> float:
        return 100 * sum(self.by_class.values()) / self.images


@dataclass(frozen=True)
class Review:
    """One model's detections, down to a low score, beside the labels. Mistakes are counted at the threshold `conf`."""

    model: str
    images: ScoredImages
    found: Sequence[Detections]
    conf: float
    metric: str | None = None
    similar: Sequence[Sequence[str]] = ()
    known_classes: Collection[str] | None = None  # None for a file of detections, which answers for every class.
    tile: int = 0
    file_notes: Sequence[str] = ()

    @cached_property
    def has_objects(self) -> bool:
        """False for photos with nothing to find, which have false alarms but no `analysis`."""
        return any(record.names for record in self.images.records)

    @cached_property
    def unknown_classes(self) -> list[str]:
        """The labelled classes that the model cannot report. They take no part in its scores."""
        if self.known_classes is None or not self.has_objects:
            return []
        return [name for name in countable_classes(self.images.records) if name not in self.known_classes]

    @cached_property
    def analysis(self) -> Analysis:
        records = self.images.records
        classes = [name for name in countable_classes(records) if name not in self.unknown_classes]
        return analyse(records, self.found, self.metric or default_metric(records), classes, self.similar)

    @cached_property
    def mistakes(self) -> Mistakes:
        classes = self.analysis.score.ap if self.has_objects else ()
        return find_mistakes(self.images.records, self.found, self.conf, classes)

    @cached_property
    def by_size(self) -> dict[str, SizeScore]:
        return scores_by_size(self.images.records, self.analysis)

    @cached_property
    def suspects(self) -> list[Suspect]:
        return find_suspects(self.images.records, self.found) if self.has_objects else []

    def alarms_at(self, conf: float) -> Alarms | None:
        """Return None if every image has an object."""
        pairs = zip(self.images.records, self.found)
        reported = [found[found.confidence >= conf] for record, found in pairs if not record.names]
        by_class = Counter(each.class_name for found in reported for each in found)
        return Alarms(len(reported), sum(map(bool, reported)), by_class) if reported else None

    @property
    def model_notes(self) -> list[str]:
        notes = list(self.file_notes)
        if self.unknown_classes:
            notes.append(f"{self.model} does not know {listed(self.unknown_classes)}, and is scored on the rest.")
        if self.tile:
            notes.append(f"{self.model} ran on tiles {self.tile} pixels wide.")
        return notes

    @property
    def notes(self) -> list[str]:
        """The sentences that go with these figures, wherever they are shown."""
        notes = [self.images.summary, *self.images.warnings, *self.model_notes]
        return notes if self.known_classes is None else [*notes, resizer_note()]

    @property
    def map_title(self) -> str:
        """Name the mAP so that it cannot be taken for more than it is."""
        score = self.analysis.score
        limits = [score.metric]
        if self.unknown_classes:
            limits.append(f"{len(score.ap)} of {len(score.ap) + len(self.unknown_classes)} classes")
        if self.images.trained_on:
            limits.append("on training images")
        return f"mAP ({', '.join(limits)})"

    def table(self) -> list[tuple[str, str]]:
        rows = []
        if self.has_objects:
            analysis = self.analysis
            points = {**analysis.score.ap, self.map_title: analysis.score.map}
            rows += [(name, f"{100 * value:.1f}") for name, value in points.items()]
            rows += [(title, f"{value:.1f}") for title, value in analysis.figures().items()]
            rows.append(("at threshold", f"{analysis.threshold.conf:.2f}"))
        if alarms := self.alarms_at(self.conf):
            rows += [
                ("images with nothing to find", str(alarms.images)),
                (f"those with a false alarm at threshold {self.conf:.2f}", str(alarms.images_with_alarms)),
                *((f"false alarms: {name}", str(count)) for name, count in alarms.by_class.most_common()),
                ("false alarms per 100 images", f"{alarms.per_100_images:.1f}"),
            ]
        return rows

    def scores_dict(self) -> dict[str, Any]:
        """Return the part of the JSON that `compare` gives for each model too."""
        facts: dict[str, Any] = {"model": self.model, "conf": self.conf, "tile": self.tile}
        facts["trained_on"] = self.images.trained_on_by(self.model)
        if self.has_objects:
            facts.update(self.analysis.to_dict(), unknown_classes=self.unknown_classes)
        if alarms := self.alarms_at(self.conf):
            facts.update(background=alarms._asdict(), false_alarms_per_100_images=alarms.per_100_images)
        return facts

    def to_dict(self) -> dict[str, Any]:
        result = {**self.scores_dict(), **self.images.to_dict(), "notes": self.notes}
        if self.known_classes is not None:
            result["resizer"] = resizer()
        if self.has_objects:
            result["by_size"] = {band: score._asdict() for band, score in self.by_size.items()}
        result["confusion"] = self.mistakes.confusion_matrix()
        result["suspects"] = [suspect.to_dict(self.images.records) for suspect in self.suspects]
        return result


def resizer_note() -> str:
    """The libraries round differently by up to one grey level, which can move mAP by a tenth or two."""
    return f"Images were resized by {resizer()}."
