"""Convert one model by every method, and score each file on the test split.

python benchmarks/quantization.py edge-s --data VOCdevkit --out methods
"""

from __future__ import annotations

import argparse
import logging
import time
import zlib
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Iterator
from unittest import mock

from results import save_results

from yolov1_tf.cli.options import print_table
from yolov1_tf.evaluation.comparison import compare
from yolov1_tf.export.conversion import convert
from yolov1_tf.loading import float_model_path
from yolov1_tf.models import framework

UNREFINED = "int8 min-max"
METHODS: dict[str, dict[str, Any]] = {
    "fp32": {"precision": "fp32"},
    "fp16": {"precision": "fp16"},
    "onnx": {"precision": "onnx"},
    UNREFINED: {},
    "int8": {},
    "int8 standalone": {"standalone": True},
    "int8 qat": {"qat": True},
    "int8 prune 0.5": {"prune": 0.5},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a run, a .keras file or a shipped model")
    parser.add_argument("--data", required=True)
    parser.add_argument("--split", help="the split to calibrate on (default: train)")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the files")
    parser.add_argument("--only", nargs="+", choices=METHODS, default=list(METHODS), metavar="METHOD")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("yolov1_tf").setLevel(logging.INFO)
    framework.start()  # So that the first conversion's time does not include it.

    files = [float_model_path(args.model)]
    figures: list[dict[str, Any]] = [{"method": "keras"}]
    for name in args.only:
        out = args.out / f"{name.replace(' ', '-')}.{'onnx' if name == 'onnx' else 'tflite'}"
        began = time.monotonic()
        with without_refinements() if name == UNREFINED else nullcontext():
            files.append(convert(args.model, data=args.data, split=args.split, out=out, max_drop=100, **METHODS[name]))
        figures.append({"method": name, "conversion, s": round(time.monotonic() - began)})

    comparison = compare(files, args.data)
    for row, file, result in zip(figures, files, comparison.results):
        row["mAP"] = round(100 * result.score.map, 2)
        row["MB"] = round(result.size_bytes / 1e6, 1)
        row["compressed"] = round(len(zlib.compress(file.read_bytes())) / 1e6, 1)
        if result.latency_ms:
            row["ms"] = round(result.latency_ms, 1)
    for row, difference in zip(figures[1:], comparison.differences):
        row["difference (95%)"] = str(difference.map)
        row["score gap"] = round(difference.agreement.mean_score_gap, 4)
    columns = ["method", "mAP", "difference (95%)", "score gap", "MB", "compressed", "ms", "conversion, s"]
    print_table([columns, *([str(row.get(column, "")) for column in columns] for row in figures)])
    save_results("quantization", {"model": args.model, "metric": comparison.metric, "methods": figures})


@contextmanager
def without_refinements() -> Iterator[None]:
    """Give every tensor its full range, and leave the biases alone."""
    full_ranges = mock.patch("yolov1_tf.export.int8.ranges.UNCLIPPED_PERCENT", 100)
    same_biases = mock.patch("yolov1_tf.export.int8.quantizing.with_corrected_bias", lambda node, mean: node)
    with full_ranges, same_biases:
        yield


if __name__ == "__main__":
    main()
