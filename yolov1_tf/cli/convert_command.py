"""yolov1 convert"""

from __future__ import annotations

import argparse
from pathlib import Path

from yolov1_edge.errors import InputError
from yolov1_edge.spec import ModelSpec
from yolov1_tf.export.method import PRECISIONS, PRUNING_STEPS, QAT_STEPS, Method
from yolov1_tf.loading import float_model_path
from yolov1_tf.models import framework
from yolov1_tf.runs.folder import Run


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", nargs="?", metavar="MODEL", help="a run, a .keras file or edge-s (default: newest run)"
    )
    group = parser.add_mutually_exclusive_group(required=True)
    for name, summary in PRECISIONS.items():
        group.add_argument(f"--{name}", dest="precision", action="store_const", const=name, help=summary)
    parser.add_argument(
        "--data", action="append", default=[], help="a data set or photos to calibrate on (default: the run's own)"
    )
    parser.add_argument("--split", help="the split to calibrate on (default: train)")
    parser.add_argument("--qat", action="store_true", help="with --int8: fine-tune with the rounding simulated")
    parser.add_argument("--prune", type=float, default=0.0, metavar="F", help="zero this share of the weights")
    parser.add_argument(
        "--steps", type=int, metavar="N", help=f"of fine-tuning (default: QAT {QAT_STEPS}, pruning {PRUNING_STEPS})"
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: beside the model, as best-int8.tflite")


def run(args: argparse.Namespace) -> None:
    try:
        Method(args.precision, args.qat, args.prune, args.steps)
    except InputError as error:
        args.usage_error(str(error))
    model = float_model_path(args.model or Run.newest().path)
    ModelSpec.read(model)  # Refuse a broken file before the slow import.
    framework.keep_freed_memory()
    framework.start()
    from yolov1_tf.export.conversion import convert

    print(convert(model, args.precision, args.data, args.split, args.out, args.qat, args.prune, args.steps))
