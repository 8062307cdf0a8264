"""yolov1 compare"""

from __future__ import annotations

import argparse
import logging

from yolov1_tf.cli.options import MODEL_HELP, checked
from yolov1_tf.cli.scores import add_score_options, check_report, show
from yolov1_tf.evaluation.comparison import compare
from yolov1_tf.parsing.values import number

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("baseline", metavar="MODEL", help=f"the baseline: {MODEL_HELP}")
    parser.add_argument("others", nargs="+", metavar="MODEL", help="the models to set against it")
    add_score_options(parser)
    parser.add_argument(
        "--max-drop",
        type=checked(number(float, 0, 100)),
        metavar="POINTS",
        help="exit with 1 if a model's mAP, out of 100, is more than this under the baseline's",
    )


def run(args: argparse.Namespace) -> int:
    check_report(args)
    comparison = compare([args.baseline, *args.others], args.data, args.split, args.metric, args.similar, args.tile)
    show(comparison, args)
    failures = [] if args.max_drop is None else comparison.failures(args.max_drop)
    for failure in failures:
        log.error("error: %s", failure)
    return 1 if failures else 0
