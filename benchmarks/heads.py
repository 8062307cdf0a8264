"""The standard head beside classes for each box, under the paper's loss, on a crowded data set.

python benchmarks/heads.py --data bccd
"""

from __future__ import annotations

import argparse
import tempfile
from typing import Any

from yolov1_tf.cli.options import print_table
from yolov1_tf.evaluation.scoring import evaluate
from yolov1_tf.train import train

# 112 pixels give edge-s the paper's 7×7 grid, on which objects compete for cells.
SHARED: dict[str, Any] = {
    "recipe": "paper",
    "size": 112,
    "boxes": 2,
    "batch_size": 8,
    "epochs": 40,
    "val_split": "none",
}
HEADS: dict[str, dict[str, Any]] = {
    "classes for each cell": {},
    "for each box, distinct": {"classes_per_box": True, "assignment": "distinct"},
    "for each box, overlap": {"classes_per_box": True, "assignment": "overlap"},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="a data set with a test split")
    data, rows = parser.parse_args().data, []
    for name, options in HEADS.items():
        with tempfile.TemporaryDirectory() as folder:
            score = evaluate(train(folder, data=data, **SHARED, **options).last, [data])
        rows.append([name, *(f"{100 * value:.1f}" for value in (*score.ap.values(), score.map))])
    print_table([["head", *score.ap, f"mAP ({score.metric})"], *rows])


if __name__ == "__main__":
    main()
