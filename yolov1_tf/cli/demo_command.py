"""yolov1 demo"""

from __future__ import annotations

import argparse
from pathlib import Path

from yolov1_tf.cli.detect_command import print_detections
from yolov1_tf.cli.options import print_table
from yolov1_tf.demo.tour import run_demo


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="a new folder for the results (default: yolov1-demo)")


def run(args: argparse.Namespace) -> None:
    tour = run_demo(args.out)
    print_detections(tour.files["picture"], tour.found)
    print()
    print_table(tour.comparison.table())
    print("\nThe results:")
    for name, path in tour.files.items():
        print(f"  {name}: {path}")
