"""Time from image to boxes for our model and its peers in one run, with each one's mAP on VOC2007 test.

python benchmarks/speed.py --data VOCdevkit --peer yolo11n-416-int8.tflite
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
from pathlib import Path
from typing import Any, Callable, Sequence

import cv2
from peers import Peer
from tqdm import tqdm

from yolov1_edge import Detections, Detector
from yolov1_edge.images import read_image
from yolov1_edge.parallel import core_count
from yolov1_tf.cli.options import print_table
from yolov1_tf.evaluation.average_precision import score_detections
from yolov1_tf.evaluation.comparison import milliseconds
from yolov1_tf.evaluation.scoring import SCORING_CONF, scoring_data

Pipeline = Callable[[Any], Detections]


def timed_inputs(photos: Sequence[Path], folder: Path) -> dict[str, Sequence[Any]]:
    pixels = [read_image(photo).pixels for photo in photos]
    large = [folder / photo.name for photo in photos[:8]]
    for path, each in zip(large, pixels):
        cv2.imwrite(str(path), cv2.resize(each[..., ::-1], (4000, 3000), interpolation=cv2.INTER_CUBIC))
    return {
        "640x480 frames": [cv2.resize(each, (640, 480)) for each in pixels],
        "1080p frames": [cv2.resize(each, (1920, 1080)) for each in pixels],
        "VOC JPEGs": photos,
        "12 MP JPEGs": large,
    }


def median_times(pipelines: Sequence[Pipeline], inputs: Sequence[Any], rounds: int = 3) -> list[float]:
    """The pipelines take turns, so that a busy moment on the machine hits them alike."""
    times: list[list[float]] = [[] for _ in pipelines]
    for _ in range(rounds):
        for pipeline, samples in zip(pipelines, times):
            pipeline(inputs[0])
            samples += [milliseconds(pipeline, each) for each in inputs]
    return [statistics.median(samples) for samples in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="a VOCdevkit with VOC2007 test")
    parser.add_argument("--peer", type=Path, action="append", required=True, help="an Ultralytics int8 .tflite")
    parser.add_argument("--model", default="edge-s")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--images", type=int, help="score only the first so many (default: all)")
    args = parser.parse_args()
    records = scoring_data([args.data], "test").records[: args.images]

    def pipelines(threads: int, **options: float) -> list[Pipeline]:
        return [
            Detector(args.model, threads=threads, **options),
            *(Peer(p, threads=threads, **options) for p in args.peer),
        ]

    cv2.setNumThreads(args.threads)
    rows = [["", args.model, *(cell for peer in args.peer for cell in (peer.stem, "ratio"))]]
    with tempfile.TemporaryDirectory() as folder:
        for name, inputs in timed_inputs([record.path for record in records[:40]], Path(folder)).items():
            ours, *others = median_times(pipelines(args.threads), inputs)
            rows.append([f"{name}, ms", f"{ours:.1f}", *(c for t in others for c in (f"{t:.1f}", f"{t / ours:.2f}x"))])
    scores = []
    for pipeline in pipelines(core_count(), conf=SCORING_CONF):
        found = [pipeline(record.path) for record in tqdm(records, "Scoring", disable=None, leave=False)]
        scores += [f"{100 * score_detections(records, found, 'voc07').map:.1f}", ""]
    print_table([*rows, [f"mAP (voc07), {len(records)} images", scores[0], *scores[2:]]])


if __name__ == "__main__":
    main()
