"""The options and the output that `eval` and `compare` share."""

from __future__ import annotations

import argparse
import importlib
import json
import logging
from pathlib import Path

from yolov1_tf.cli.options import add_tile_option, names, print_table
from yolov1_tf.evaluation.average_precision import METRICS
from yolov1_tf.evaluation.comparison import Comparison
from yolov1_tf.evaluation.review import Review

log = logging.getLogger(__name__)


def add_score_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data", action="append", required=True, help="a data set, or photos with nothing to find; may be repeated"
    )
    parser.add_argument("--split", help="the split to score on (default: test, else val, less any training images)")
    parser.add_argument("--metric", choices=METRICS, help="default: voc07 on VOC2007, else voc12")
    parser.add_argument(
        "--similar",
        type=names,
        action="append",
        default=[],
        metavar="A,B",
        help="classes that count as similar in the error analysis; may be repeated (default: VOC's groups)",
    )
    add_tile_option(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="also write a self-contained web page")


def check_report(args: argparse.Namespace) -> None:
    """Find a wrong name or a missing extra before the long part."""
    if args.report:
        if args.report.suffix.lower() not in (".html", ".htm"):
            args.usage_error("--report must end in .html")
        importlib.import_module("jinja2")


def show(result: Review | Comparison, args: argparse.Namespace) -> None:
    if args.json:
        print(json.dumps(result.to_dict()))
        for warning in result.images.warnings:
            log.warning("%s", warning)
    else:
        print_table(result.table())
        print("", *result.notes, sep="\n")  # They qualify the figures, so they go wherever the table goes.
    if args.report:
        from yolov1_tf.evaluation.report import write_report

        write_report(result, args.report)
        log.info("Report: %s", args.report)
