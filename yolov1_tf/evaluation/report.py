"""A comparison as one self-contained HTML page."""

from __future__ import annotations

import base64
import io
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image

from yolov1_edge.atomic import write_text
from yolov1_edge.detections import Detections
from yolov1_edge.detector import DEFAULT_CONF
from yolov1_edge.drawing import small_picture
from yolov1_tf.evaluation.average_precision import METRICS, Ranking
from yolov1_tf.evaluation.comparison import Comparison
from yolov1_tf.evaluation.error_kinds import KINDS

_EXAMPLES = 6
_LAYERS = 8


def write_report(comparison: Comparison, path: str | Path) -> None:
    records, results = comparison.records, comparison.results
    disputes = sum((each.agreement.disputes for each in comparison.differences), np.zeros(len(records)))
    examples = [
        (records[index].path.name, [_picture(records[index].path, result.found[index]) for result in results])
        for index in np.argsort(-disputes, kind="stable")[:_EXAMPLES]
    ]
    changes = [change for difference in comparison.differences for change in difference.ap.values()]
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    page = templates.get_template("report.html").render(
        comparison=comparison,
        metric=METRICS[comparison.metric],
        curves={name: [_polyline(each.analysis.rankings[name][0]) for each in results] for name in results[0].score.ap},
        reach=max([0.01, *(abs(end) for change in changes for end in change)]),
        layers={result.model: result.spec.layer_errors[:_LAYERS] for result in results if result.spec.layer_errors},
        kinds=KINDS,
        examples=examples,
        conf=DEFAULT_CONF,
    )
    write_text(Path(path), page)


def _polyline(ranking: Ranking) -> str:
    """Return SVG points in a 100×100 box, at most one for each percent of recall."""
    recall, precision = ranking.curve()
    across, first = np.unique((100 * recall[ranking.correct]).round(), return_index=True)
    return " ".join(f"{x:g},{100 - 100 * y:.1f}" for x, y in zip(across, precision[ranking.correct][first]))


def _picture(path: Path, found: Detections) -> str:
    buffer = io.BytesIO()
    picture: Image.Image = found[found.confidence >= DEFAULT_CONF].draw(small_picture(path, 480))
    picture.save(buffer, "JPEG", quality=80)
    return base64.b64encode(buffer.getvalue()).decode()
