"""yolov1 compare"""

from __future__ import annotations

import argparse
import json
import logging
from pathlib import Path

from yolov1_tf.cli.options import MODEL_HELP, add_scoring_options, checked, print_table
from yolov1_tf.evaluation.comparison import compare
from yolov1_tf.parsing.values import number

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("baseline", metavar="MODEL", help=f"the baseline: {MODEL_HELP}")
    parser.add_argument("others", nargs="+", metavar="MODEL", help="the models to set against it")
    add_scoring_options(parser)
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="also write a self-contained web page")
    parser.add_argument(
        "--max-drop",
        type=checked(number(float, 0, 100)),
        metavar="POINTS",
        help="exit with 1 if a model's mAP, out of 100, is more than this under the baseline's",
    )


def run(args: argparse.Namespace) -> int:
    if args.report:
        if args.report.suffix.lower() not in (".html", ".htm"):
            args.usage_error("--report must end in .html")
        from yolov1_tf.evaluation.report import write_report  # A missing extra shows before the long part.
    comparison = compare([args.baseline, *args.others], args.data, args.split, args.metric, args.similar)
    if args.json:
        print(json.dumps(comparison.to_dict()))
    else:
        print_table(comparison.table())
    if args.report:
        write_report(comparison, args.report)
        log.info("Report: %s", args.report)
    failed = [] if args.max_drop is None else comparison.dropping(args.max_drop)
    for result, change, *_ in failed:
        log.error("error: %s loses %.2f mAP, over --max-drop %g.", result.model, -100 * change.value, args.max_drop)
    return 1 if failed else 0
