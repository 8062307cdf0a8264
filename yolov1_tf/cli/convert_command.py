"""yolov1 convert"""

from __future__ import annotations

import argparse
from pathlib import Path

from yolov1_edge.errors import InputError
from yolov1_tf.cli.options import checked
from yolov1_tf.export.method import DEFAULT_MAX_DROP, PRECISIONS, PRUNING_STEPS, QAT_STEPS, Method
from yolov1_tf.parsing.values import input_size


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", nargs="?", metavar="MODEL", help="a run, a .keras file or edge-s (default: the newest run)"
    )
    group = parser.add_mutually_exclusive_group()
    for name, summary in PRECISIONS.items():
        group.add_argument(f"--{name}", dest="precision", action="store_const", const=name, help=summary)
    parser.add_argument(
        "--standalone",
        action="store_true",
        help="put decoding and NMS in the file, for MediaPipe, Frigate and other programs; alone, it means --int8",
    )
    parser.add_argument(
        "--data", action="append", default=[], help="a data set or photos to calibrate on (default: the run's own)"
    )
    parser.add_argument("--split", help="the split to calibrate on (default: train)")
    parser.add_argument(
        "--size", type=checked(input_size), metavar="WxH", help="the file's input size (default: the model's own)"
    )
    parser.add_argument("--qat", action="store_true", help="with --int8: fine-tune with the rounding simulated")
    parser.add_argument("--prune", type=float, default=0.0, metavar="F", help="zero this share of the weights")
    parser.add_argument(
        "--steps", type=int, metavar="N", help=f"of fine-tuning (default: QAT {QAT_STEPS}, pruning {PRUNING_STEPS})"
    )
    parser.add_argument(
        "--max-drop",
        type=float,
        default=DEFAULT_MAX_DROP,
        metavar="POINTS",
        help="fail if mAP, out of 100, falls by more than this and not by chance (default: %(default)g)",
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: beside the model, as best-int8.tflite")


def run(args: argparse.Namespace) -> None:
    from yolov1_tf.export.conversion import convert
    from yolov1_tf.runs.folder import Run

    if not (args.precision or args.standalone):
        args.usage_error(f"Choose the kind of file: {', '.join(f'--{name}' for name in PRECISIONS)} or --standalone.")
    precision = args.precision or "int8"
    options = {name: getattr(args, name) for name in ("qat", "prune", "steps", "standalone", "max_drop")}
    try:
        Method(precision, **options)
    except InputError as error:
        args.usage_error(str(error))
    model = args.model or Run.newest().path
    print(convert(model, precision, args.data, args.split, args.out, size=args.size, **options))
