"""yolov1 eval"""

from __future__ import annotations

import argparse

from yolov1_tf.cli.options import MODEL_HELP, checked
from yolov1_tf.cli.scores import add_score_options, check_report, show
from yolov1_tf.evaluation.scoring import review_model
from yolov1_tf.parsing.values import number


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL|FILE.jsonl", help=f"{MODEL_HELP}; or the output of detect --json")
    add_score_options(parser)
    parser.add_argument(
        "--conf",
        type=checked(number(float, 0.01, 1)),
        help="the threshold at which mistakes are counted; AP does not depend on it (default: the model's own)",
    )


def run(args: argparse.Namespace) -> None:
    check_report(args)
    show(review_model(args.model, args.data, args.split, args.metric, args.similar, args.conf, args.tile), args)
