"""Train with the default settings for a few minutes, and score the float and int8 models on the test split.

python benchmarks/fine_tuning.py --data bccd --minutes 5
"""

from __future__ import annotations

import argparse
from pathlib import Path

from commands import trained_int8, yolov1_json
from results import save_results

from yolov1_edge.parallel import core_count
from yolov1_edge.spec import ModelSpec
from yolov1_tf.cli.options import print_table
from yolov1_tf.runs.folder import Run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="a data set with a test split")
    parser.add_argument("--minutes", type=float, required=True, help="how long to train")
    parser.add_argument("--out", type=Path, default=Path("runs/fine-tuning"), help="where the run goes")
    args = parser.parse_args()
    name = Path(args.data).name
    run = Run(args.out / name)
    int8 = trained_int8(run.path, args.data, args.minutes)
    comparison = yolov1_json("compare", run.best, int8, run.last, "--data", args.data, "--split", "test")
    figures = {
        "minutes": args.minutes,
        "cores": core_count(),
        "input": "{1}×{0}".format(*ModelSpec.read(int8).input_hw),
        "test images": comparison["images"],
        "metric": comparison["metric"],
    }
    for title, model in zip(("float", "int8", "last.keras"), comparison["models"]):
        figures[title] = round(100 * model["map"], 1)
    print_table([list(figures), list(map(str, figures.values()))])
    save_results(f"fine-tuning-{name}", figures)


if __name__ == "__main__":
    main()
