"""A standalone file's mAP in MediaPipe's own ObjectDetector, beside the plain file's in our Detector.

python benchmarks/mediapipe_client.py edge-s --data VOCdevkit --python mediapipe-venv/bin/python

MediaPipe brings its own OpenCV, so it is best installed in an environment of its own, which --python names.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from results import save_results

from yolov1_edge import Detections, Detector
from yolov1_tf.cli.options import print_table
from yolov1_tf.datasets.reading import SCORING, open_catalogs, read_split
from yolov1_tf.datasets.record import Record
from yolov1_tf.evaluation.average_precision import default_metric, score_detections
from yolov1_tf.evaluation.scoring import SCORING_CONF, detect_all
from yolov1_tf.export.conversion import convert

RUNNER = Path(__file__).with_name("mediapipe_runner.py")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a run, a .keras file or a shipped model")
    parser.add_argument("--data", required=True, help="its training split calibrates, and its test split is scored")
    parser.add_argument("--python", default=sys.executable, help="a Python that has MediaPipe (default: this one)")
    parser.add_argument("--images", type=int, help="score only this many, and save no results")
    args = parser.parse_args()
    records = read_split(open_catalogs(args.data), None, SCORING).records[: args.images]
    with tempfile.TemporaryDirectory() as folder:
        plain = convert(args.model, data=args.data, out=Path(folder, "plain.tflite"))
        standalone = convert(args.model, data=args.data, out=Path(folder, "standalone.tflite"), standalone=True)
        version, theirs = in_mediapipe(args.python, standalone, records)
        found = {
            "plain file, our Detector": detect_all(Detector(plain, SCORING_CONF), records),
            "standalone file, our Detector": detect_all(Detector(standalone, SCORING_CONF), records),
            f"standalone file, MediaPipe {version}": theirs,
        }
    metric = default_metric(records)
    scores = {name: round(100 * score_detections(records, each, metric).map, 2) for name, each in found.items()}
    print_table(
        [[f"{args.model}, {len(records)} images", f"mAP ({metric})"], *([k, f"{v:.2f}"] for k, v in scores.items())]
    )
    if not args.images:
        save_results("mediapipe", {"model": args.model, "images": len(records), "metric": metric, "map": scores})


def in_mediapipe(python: str, model: Path, records: list[Record]) -> tuple[str, list[Detections]]:
    """Return MediaPipe's version, and what it finds in each image."""
    paths = json.dumps([str(record.path) for record in records])
    command = [python, str(RUNNER), str(model), str(SCORING_CONF)]
    version, images = json.loads(
        subprocess.run(command, input=paths, stdout=subprocess.PIPE, text=True, check=True).stdout
    )
    names = Detector(model).class_names
    found = []
    for record, rows in zip(records, images):
        numbers = np.array([row[1:] for row in rows], np.float32).reshape(-1, 5)
        class_id = np.array([names.index(row[0]) for row in rows], int)
        found.append(Detections(numbers[:, 1:], numbers[:, 0], class_id, names, record.size_wh))
    return version, found


if __name__ == "__main__":
    main()
