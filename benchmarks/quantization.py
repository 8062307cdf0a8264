"""Convert one model by every method, and score each file on the test split.

python benchmarks/quantization.py edge-s --data VOCdevkit --split trainval --out methods
"""

from __future__ import annotations

import argparse
import logging
import time
import zlib
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from unittest import mock

from yolov1_tf.cli.options import print_table
from yolov1_tf.evaluation.analysis import analyse
from yolov1_tf.evaluation.bootstrap import resampled_ap
from yolov1_tf.evaluation.comparison import compare
from yolov1_tf.evaluation.report import write_report
from yolov1_tf.export.conversion import convert
from yolov1_tf.loading import float_model_path

PLAIN = "int8 min-max"  # With the two refinements turned off.
METHODS: dict[str, dict[str, Any]] = {
    "fp32": {"precision": "fp32"},
    "fp16": {"precision": "fp16"},
    "onnx": {"precision": "onnx"},
    PLAIN: {},
    "int8": {},
    "int8 qat": {"qat": True},
    "int8 prune 0.5": {"prune": 0.5},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a run, a .keras file or a shipped model")
    parser.add_argument("--data", required=True)
    parser.add_argument("--split", help="the split to calibrate on (default: the run's training images, else train)")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the files and a report")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("yolov1_tf").setLevel(logging.INFO)
    files, seconds = [float_model_path(args.model)], [""]
    for name, options in METHODS.items():
        out, began = args.out / f"{name.replace(' ', '-')}.{'onnx' if name == 'onnx' else 'tflite'}", time.monotonic()
        plain = mock.patch.multiple("yolov1_tf.export.rounding", correct_biases=mock.Mock(), UNCLIPPED_PERCENT=100)
        with plain if name == PLAIN else nullcontext():
            files.append(convert(args.model, data=[args.data], split=args.split, out=out, **options))
        seconds.append(f"{time.monotonic() - began:.0f}")

    comparison = compare(files, [args.data])
    changes = [["", ""]] + [
        ["{:+.2f} ({:+.2f} to {:+.2f})".format(*(100 * x for x in each.map)), f"{each.agreement.mean_score_gap:.4f}"]
        for each in comparison.differences
    ]
    rows = [["", "mAP", "difference (95%)", "score gap", "MB", "compressed", "ms", "conversion, s"]]
    for name, file, result, change, took in zip(["keras", *METHODS], files, comparison.results, changes, seconds):
        sizes = (f"{size / 1e6:.1f}" for size in (result.size_bytes, len(zlib.compress(file.read_bytes()))))
        rows.append([name, f"{100 * result.score.map:.2f}", *change, *sizes, f"{result.latency_ms:.1f}", took])
    print_table(rows)
    write_report(comparison, args.out / "report.html")

    found, began = comparison.results[0].found, time.monotonic()
    rankings = analyse(comparison.records, found, comparison.metric).rankings
    scored = time.monotonic()
    resampled_ap(rankings, comparison.metric)
    print(f"{sum(map(len, found))} detections: scoring {scored - began:.1f} s, ", end="")
    print(f"bootstrap {time.monotonic() - scored:.1f} s a model")


if __name__ == "__main__":
    main()
