"""yolov1 eval"""

from __future__ import annotations

import argparse
import json

from yolov1_tf.cli.options import MODEL_HELP, add_scoring_options, print_table
from yolov1_tf.evaluation.scoring import analyse_model


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL|FILE.jsonl", help=f"{MODEL_HELP}; or the output of detect --json")
    add_scoring_options(parser)


def run(args: argparse.Namespace) -> None:
    analysis = analyse_model(args.model, args.data, args.split, args.metric, args.similar)
    if args.json:
        print(json.dumps(analysis.to_dict()))
        return
    score = analysis.score
    points = {**score.ap, f"mAP ({score.metric})": score.map}
    figures = [*((name, 100 * value) for name, value in points.items()), *analysis.figures().items()]
    print_table(
        [*((name, f"{value:.1f}") for name, value in figures), ("at threshold", f"{analysis.threshold.conf:.2f}")]
    )
