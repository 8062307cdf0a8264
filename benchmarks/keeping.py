"""Fine-tune with and without `--keep person`, and count how often each model fires at VOC2007's test photos.

python benchmarks/keeping.py --data animals --voc VOCdevkit

None of the data's classes may occur in VOC's photos, so that every detection of one there is a false alarm.
"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any, Sequence

import numpy as np
from commands import trained_int8, yolov1_json
from results import save_results

from yolov1_edge import Detector
from yolov1_edge.images import read_image
from yolov1_edge.parallel import core_count
from yolov1_tf.cli.options import print_table
from yolov1_tf.datasets.record import Record
from yolov1_tf.device.timing import median_milliseconds
from yolov1_tf.evaluation.average_precision import score_detections
from yolov1_tf.evaluation.scoring import SCORING_CONF, detect_all, scoring_data

START, KEPT = "edge-s", "person"
RUNS = {"plain": [], "keep": ["--keep", KEPT]}
ROUNDS = 5


def measure(model: str | Path, data: str, voc: Sequence[Record]) -> dict[str, Any]:
    """Return the figures that make sense for this model. False alarms are counted at its own threshold."""
    detector, figures = Detector(model, SCORING_CONF), {}
    found = detect_all(detector, voc)
    if KEPT in detector.spec.class_names:
        figures[f"{KEPT} AP"] = 100 * score_detections(voc, found, "voc07").ap[KEPT]
    if model != START:
        figures["new classes' mAP"] = 100 * yolov1_json("eval", model, "--data", data, "--split", "test")["map"]
        figures["threshold"] = Detector(model).conf
        new_scores = (each.confidence[each.class_name != KEPT] for each in found)
        fired = np.array([(scores >= figures["threshold"]).any() for scores in new_scores])
        figures["% of photos with a false alarm"] = 100 * fired.mean()
        figures["% of cat photos"] = 100 * fired[["cat" in record.names for record in voc]].mean()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="a data set with a test split")
    parser.add_argument("--voc", required=True, help="a VOCdevkit with VOC2007 test")
    parser.add_argument("--minutes", type=float, default=4, help="for each of the two trainings")
    parser.add_argument("--out", type=Path, default=Path("runs/keeping"), help="where the two runs go")
    args = parser.parse_args()
    models: dict[str, str | Path] = {START: START}
    for name, options in RUNS.items():
        models[name] = trained_int8(args.out / name, args.data, args.minutes, options)
    voc = scoring_data([args.voc], "test").records
    figures = {name: measure(model, args.data, voc) for name, model in models.items()}

    frames = [read_image(record.path).pixels for record in voc[:20]]
    detectors = [Detector(model, threads=1) for model in models.values()]
    rounds = [[median_milliseconds(detector, frames) for detector in detectors] for _ in range(ROUNDS)]
    for each, milliseconds in zip(figures.values(), np.median(rounds, axis=0)):
        each["ms a frame"] = float(milliseconds)

    rows = [[key, *(f"{each[key]:.2f}" if key in each else "" for each in figures.values())] for key in figures["keep"]]
    print_table([["", *figures], *rows])
    save_results("keeping", {"minutes": args.minutes, "cores": core_count(), "models": figures})


if __name__ == "__main__":
    main()
