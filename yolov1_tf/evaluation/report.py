"""Self-contained HTML pages: one that reviews a model, and one that compares several."""

from __future__ import annotations

import itertools
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple, Sequence

import jinja2
import numpy as np

from yolov1_edge.atomic import write_text
from yolov1_edge.detections import Detections
from yolov1_edge.detector import DEFAULT_CONF
from yolov1_tf.datasets.record import Record
from yolov1_tf.evaluation.advice import next_steps
from yolov1_tf.evaluation.average_precision import METRICS
from yolov1_tf.evaluation.comparison import Comparison
from yolov1_tf.evaluation.error_kinds import KINDS
from yolov1_tf.evaluation.matching import Ranking, only_classes
from yolov1_tf.evaluation.mistakes import Mistake, Mistakes
from yolov1_tf.evaluation.pictures import Box, Picture, close_up, whole_picture
from yolov1_tf.evaluation.review import Review
from yolov1_tf.evaluation.scored_images import ScoredImages
from yolov1_tf.evaluation.sizes import SIZE_BANDS
from yolov1_tf.evaluation.suspects import Suspect
from yolov1_tf.evaluation.threshold import threshold_costs
from yolov1_tf.evaluation.wording import counted

# These limits keep a page small, whatever the size of the data.
_GALLERY = 12
_SUSPECT_PICTURES, _SUSPECT_ROWS = 48, 300
_MATRIX_CLASSES = 25
_DISAGREEMENTS = 6
_LAYERS = 8


class Card(NamedTuple):
    about: Mistake | Suspect
    picture: Picture


def write_report(result: Comparison | Review, path: str | Path) -> None:
    """Write the page for what `compare` or `review_model` returned."""
    if isinstance(result, Comparison):
        template, values = "comparison.html", _comparison_values(result)
    else:
        template, values = "review.html", _review_values(result)
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.globals.update(counted=counted, polyline=_polyline, metrics=METRICS, kinds=KINDS)
    page = pages.get_template(template).render(values, image_names=_image_names(result.images.records))
    write_text(Path(path), page.encode(errors="replace").decode())  # A file's name need not be valid text.


def write_model_report(
    path: str | Path, name: str, records: Sequence[Record], found: Sequence[Detections], conf: float | None = None
) -> None:
    """Write the page for detections that were already made at SCORING_CONF, such as a run's last validation."""
    labelled = {label for record in records for label in record.names}
    found = [only_classes(detections, labelled) for detections in found] if labelled else found
    write_report(Review(name, ScoredImages(list(records)), found, DEFAULT_CONF if conf is None else conf), path)


def _review_values(review: Review) -> dict[str, Any]:
    records, mistakes = review.images.records, review.mistakes
    values = {
        "review": review,
        "steps": next_steps(review),
        "false_alarms": _gallery(records, mistakes.false_alarms),
        "alarms": review.alarms_at(review.conf),
        "alarms_by_conf": {conf: review.alarms_at(conf) for conf in _shown_thresholds(review)},
    }
    if review.has_objects:
        values.update(
            misses=_gallery(records, mistakes.misses),
            confusions=_gallery(records, mistakes.confusions),
            suspects=[_card(records, suspect) for suspect in review.suspects[:_SUSPECT_PICTURES]],
            more_suspects=review.suspects[_SUSPECT_PICTURES:_SUSPECT_ROWS],
            cost_curves=threshold_costs(review.analysis.at_half),
            cost_rows=zip(*threshold_costs(review.analysis.at_half, np.array(_shown_thresholds(review)))),
            size_bands=SIZE_BANDS,
            matrix=_matrix(mistakes),
        )
    return values


def _shown_thresholds(review: Review) -> list[float]:
    best = [review.analysis.threshold.conf] if review.has_objects else []
    lowest = 0 if review.has_objects else review.conf  # Lines about plain photos may have nothing under that.
    return sorted(conf for conf in {0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, review.conf, *best} if conf >= lowest)


def _gallery(records: Sequence[Record], mistakes: Sequence[Mistake]) -> list[Card]:
    """Show the worst mistake of each of the worst images, so that one crowded image does not fill the gallery."""
    worst: dict[int, Mistake] = {}
    for mistake in mistakes:
        worst.setdefault(mistake.image, mistake)
    return [_card(records, mistake) for mistake in list(worst.values())[:_GALLERY]]


def _card(records: Sequence[Record], about: Mistake | Suspect) -> Card:
    boxes = []
    if about.guess:
        boxes.append(Box(about.guess.xyxy, "guess", f"{about.guess.name} {about.guess.score:.2f}"))
    if about.label:
        boxes.append(Box(about.label.xyxy, "label", about.label.name))
    return Card(about, close_up(records[about.image], boxes))


def _matrix(mistakes: Mistakes) -> dict[str, Any]:
    """Keep the classes with the most mistakes. None stands for the background."""
    counts = mistakes.confusion_counts()
    objects: Counter[str | None] = Counter()
    trouble: Counter[str] = Counter()
    for (label, guess), count in counts.items():
        objects[label] += count
        for name in filter(None, (label, guess)):
            trouble[name] += count * (label != guess)
    names = sorted(name for name, _ in trouble.most_common(_MATRIX_CLASSES))
    return {"names": [*names, None], "counts": counts, "totals": objects, "left_out": len(trouble) - len(names)}


def _comparison_values(comparison: Comparison) -> dict[str, Any]:
    records, results = comparison.records, comparison.results
    disputes = sum((each.agreement.disputes for each in comparison.differences), np.zeros(len(records)))
    disputed = [image for image in np.argsort(-disputes, kind="stable")[:_DISAGREEMENTS].tolist() if disputes[image]]
    changes = [change for difference in comparison.differences for change in difference.ap.values()]
    return {
        "comparison": comparison,
        "classes": sorted({name for result in results for name in result.score.ap}),
        "reach": max([0.01, *(abs(end) for change in changes for end in change)]),
        "layers": {each.model: each.spec.layer_errors[:_LAYERS] for each in results if each.spec.layer_errors},
        "examples": {image: [_detected(records[image], each.found[image]) for each in results] for image in disputed},
        "conf": DEFAULT_CONF,
    }


def _detected(record: Record, found: Detections) -> Picture:
    shown = found[found.confidence >= DEFAULT_CONF]
    return whole_picture(record, [Box(xyxy, "guess", text) for xyxy, text in zip(shown.xyxy, shown.captions)])


def _image_names(records: Sequence[Record]) -> list[str]:
    """Name each image from the folder that they all share. A page is passed around, and should not show the rest."""
    levels = zip(*{record.path.parts[:-1] for record in records})
    shared = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, levels)))
    return ["/".join(record.path.parts[shared:]) for record in records]


def _polyline(ranking: Ranking) -> str:
    """Return a precision-recall curve as SVG points in a 100×100 box, at most one for each percent of recall."""
    recall, precision = ranking.curve()
    across, first = np.unique((100 * recall[ranking.correct]).round(), return_index=True)
    heights = 100 - 100 * precision[ranking.correct][first]
    return " ".join(f"{x:g},{y:.1f}" for x, y in [*zip([0], heights), *zip(across, heights)])
