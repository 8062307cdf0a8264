"""yolov1 import"""

from __future__ import annotations

import argparse
from pathlib import Path

from yolov1_edge.errors import InputError
from yolov1_tf.models import framework
from yolov1_tf.parsing.text_files import read_lines


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cfg", type=Path, metavar="CFG", help="darknet's description of a YOLOv1 network")
    parser.add_argument("weights", type=Path, metavar="WEIGHTS", help="its .weights file")
    parser.add_argument("--names", type=Path, metavar="FILE", help="a class name a line (default: VOC's, if 20)")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.keras", help="the model to write")


def run(args: argparse.Namespace) -> None:
    if args.out.suffix != ".keras":
        args.usage_error("--out must end in .keras")
    if args.out.exists():
        raise InputError(f"{args.out} already exists, and may be a trained model. Choose another --out.")
    names = read_lines(args.names) if args.names else None
    framework.start()
    from yolov1_tf.models.darknet.importing import import_darknet

    import_darknet(args.cfg, args.weights, names).save(args.out)
    print(args.out)
