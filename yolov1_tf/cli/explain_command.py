"""yolov1 explain"""

from __future__ import annotations

import argparse
from pathlib import Path

from yolov1_edge.drawing import save_picture
from yolov1_edge.files import Names
from yolov1_tf.cli.options import add_detector_options
from yolov1_tf.evaluation.explanation import explain
from yolov1_tf.loading import load_detector


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image", type=Path, metavar="IMAGE", help="the photo to explain")
    add_detector_options(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", help="a .jpg or .png (default: IMAGE-explained.jpg, here)")


def run(args: argparse.Namespace) -> None:
    if args.out and args.out.resolve() == args.image.resolve():
        args.usage_error("--out would overwrite the image")
    out = args.out or Names(Path()).claim(f"{args.image.stem}-explained", ".jpg")
    save_picture(explain(load_detector(args.model, args.conf, args.iou), args.image), out)
    print(out)
