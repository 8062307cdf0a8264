"""yolov1 convert"""

from __future__ import annotations

import argparse
from pathlib import Path

from yolov1_edge.spec import ModelSpec
from yolov1_tf.loading import float_model_path
from yolov1_tf.runs import Run


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", nargs="?", metavar="MODEL", help="a run, a .keras file or edge-s (default: newest run)"
    )
    group = parser.add_mutually_exclusive_group(required=True)
    for name, summary in (("int8", "fully integer"), ("fp16", "half-precision weights"), ("fp32", "full precision")):
        group.add_argument(f"--{name}", dest="precision", action="store_const", const=name, help=summary)
    parser.add_argument(
        "--data", action="append", default=[], help="a data set or photos to calibrate on (default: the run's own)"
    )
    parser.add_argument("--split", help="the split to calibrate on (default: train)")
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: beside the model, as best-int8.tflite")


def run(args: argparse.Namespace) -> None:
    model = float_model_path(args.model or Run.newest().path)
    ModelSpec.read(model)  # Refuse a broken file before the slow import.
    from yolov1_tf.export.conversion import convert

    print(convert(model, args.precision, args.data, args.split, args.out))
