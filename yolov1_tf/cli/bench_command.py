"""yolov1 bench"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from yolov1_edge.detector import DEFAULT_MODEL
from yolov1_edge.resizing import resizer
from yolov1_tf.cli.options import MODEL_HELP, add_backend_options, checked, print_table
from yolov1_tf.device.processor import this_processor
from yolov1_tf.device.timing import bench
from yolov1_tf.parsing.values import number


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"{MODEL_HELP} (default: {DEFAULT_MODEL})")
    parser.add_argument("--image", type=Path, metavar="FILE", help="the image to time on (default: a 640×480 JPEG)")
    parser.add_argument(
        "--runs",
        type=checked(number(int, 1, 10**6)),
        default=100,
        help="timed runs of each model (default: %(default)s)",
    )
    add_backend_options(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> None:
    results = bench(args.models or [DEFAULT_MODEL], args.image, args.runs, args.threads, args.delegate or "")
    processor = this_processor()
    if args.json:
        facts = {"processor": processor._asdict(), "threads": args.threads, "resizer": resizer(), "runs": args.runs}
        print(json.dumps({**facts, "models": results}))
        return
    print(f"{processor}\nThreads: {args.threads or 'default'}. Resizing with {resizer()}. {args.runs} runs.\n")
    rows = [["ms, p50 / p95", *(result["model"] for result in results)]]
    for stage in results[0]["stages"]:
        cells = ("{p50_ms:.2f} / {p95_ms:.2f}".format(**result["stages"][stage]) for result in results)
        rows.append([stage.replace("_", " "), *cells])
    peaks = (result["peak_memory_mb"] for result in results)
    rows.append(["peak memory, MB", *(f"{peak:.0f}" if peak else "unknown" for peak in peaks)])
    print_table([*rows, ["backend", *(result["backend"] for result in results)]])
