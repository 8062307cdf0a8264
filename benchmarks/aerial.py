"""Train on aerial photos with the default settings and again without tiles, and score each int8 file on test flights.

python benchmarks/aerial.py --data aerial
"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from commands import trained_int8, yolov1_json
from results import save_results

from yolov1_edge import Detector
from yolov1_edge.images import read_image
from yolov1_edge.parallel import core_count
from yolov1_tf.cli.options import print_table
from yolov1_tf.device.processor import this_processor
from yolov1_tf.device.timing import median_milliseconds
from yolov1_tf.evaluation.scoring import scoring_data

TIMED_WH = (1920, 1080)


def measure(data: str, run: Path, minutes: float, options: list[str]) -> dict[str, Any]:
    model = trained_int8(run, data, minutes, options)
    score = yolov1_json("eval", model, "--data", data, "--split", "test")
    detector, records = Detector(model, threads=1), scoring_data([data], "test").records
    frames = [read_image(record.path).pixels for record in records if record.size_wh == TIMED_WH]
    return {
        "minutes": minutes,
        "input": "{1}×{0}".format(*detector.spec.input_hw),
        "tile": detector.tile,
        "metric": score["metric"],
        "ap": 100 * score["map"],
        "ms": median_milliseconds(detector, frames),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="jekhor/aerial-cars-dataset, split by flight into train and test")
    parser.add_argument("--minutes", type=float, default=15, help="for the training with the default settings")
    parser.add_argument("--untiled-minutes", type=float, default=3, help="for the one on whole images")
    parser.add_argument("--out", type=Path, default=Path("runs/aerial"), help="where the two runs go")
    args = parser.parse_args()
    figures = {
        "default": measure(args.data, args.out / "default", args.minutes, []),
        "no-tiles": measure(args.data, args.out / "no-tiles", args.untiled_minutes, ["--tile", "0"]),
    }

    rows = [["", "input", "tile", "int8 AP", "ms for a 1080p frame, 1 thread"]]
    for name, each in figures.items():
        rows.append([name, each["input"], str(each["tile"]), f"{each['ap']:.1f}", f"{each['ms']:.1f}"])
    print(this_processor())
    print_table(rows)
    save_results("aerial", {"cores": core_count(), "runs": figures})


if __name__ == "__main__":
    main()
