"""yolov1 eval"""

from __future__ import annotations

import argparse
import json

from yolov1_tf.cli.options import MODEL_HELP, add_scoring_options, print_table
from yolov1_tf.evaluation.scoring import evaluate


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL|FILE.jsonl", help=f"{MODEL_HELP}; or the output of detect --json")
    add_scoring_options(parser)


def run(args: argparse.Namespace) -> None:
    score = evaluate(args.model, args.data, args.split, args.metric)
    if args.json:
        print(json.dumps(score.to_dict()))
    else:
        rows = [*score.ap.items(), (f"mAP ({score.metric})", score.map)]
        print_table([(name, f"{100 * value:.1f}") for name, value in rows])
