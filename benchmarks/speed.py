"""Time from image to boxes for our models and their peers in one run, with each one's mAP on VOC2007 test.

python benchmarks/speed.py --data VOCdevkit --peer yolo11n-416-int8.tflite --peer yolov8n-224-int8.tflite --plot a.png
"""

from __future__ import annotations

import argparse
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Callable, Sequence
from unittest import mock

import cv2
import numpy as np
from matplotlib.figure import Figure
from peers import Peer
from tqdm import tqdm

from yolov1_edge import Detections, Detector
from yolov1_edge.atomic import replacing
from yolov1_edge.images import read_image
from yolov1_edge.parallel import core_count
from yolov1_tf.cli.options import print_table
from yolov1_tf.datasets.record import Record
from yolov1_tf.device.processor import this_processor
from yolov1_tf.device.timing import median_milliseconds, stage_milliseconds
from yolov1_tf.evaluation.average_precision import score_detections
from yolov1_tf.evaluation.scoring import SCORING_CONF, detect_all, scoring_data

Pipeline = Callable[[Any], Detections]
FRAMES = "640x480 frames"
# Threads, and whether our models may use OpenCV. The peers always do.
SETUPS = {"1 thread": (1, True), "1 thread, ours without OpenCV": (1, False), "2 threads": (2, True)}


def timed_inputs(photos: Sequence[Path], folder: Path) -> dict[str, Sequence[Any]]:
    pixels = [read_image(photo).pixels for photo in photos]
    large = [folder / photo.name for photo in photos[:5]]
    for path, each in zip(large, pixels):
        cv2.imwrite(str(path), cv2.resize(each[..., ::-1], (4000, 3000), interpolation=cv2.INTER_CUBIC))
    return {
        FRAMES: [cv2.resize(each, (640, 480)) for each in pixels],
        "1080p frames": [cv2.resize(each, (1920, 1080)) for each in pixels],
        "VOC JPEGs": photos,
        "12 MP JPEGs": large,
    }


def median_times(pipelines: Sequence[Pipeline], inputs: Sequence[Any], rounds: int = 3) -> np.ndarray:
    """The pipelines take turns, so that a busy moment on the machine hits them alike."""
    return np.median([[median_milliseconds(each, inputs) for each in pipelines] for _ in range(rounds)], axis=0)


def outside_network(detector: Detector, frames: Sequence[np.ndarray]) -> float:
    decode, resize, network, boxes = np.median([stage_milliseconds(detector, frame) for frame in frames], axis=0)
    return 1 - network / (decode + resize + network + boxes)


def accuracy(models: Sequence[str], peers: Sequence[Path], records: Sequence[Record]) -> list[float]:
    found = [detect_all(Detector(model, SCORING_CONF), records) for model in models]
    for peer in (Peer(path, SCORING_CONF, core_count()) for path in peers):
        found.append([peer(record.path) for record in tqdm(records, "Detecting", disable=None, leave=False)])
    return [100 * score_detections(records, each, "voc07").map for each in found]


def plot(names: Sequence[str], ours: int, times: Sequence[float], scores: Sequence[float], path: Path) -> None:
    figure = Figure((6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.plot(times[:ours], scores[:ours], "o-", color="#0072b2", label="yolov1-tf, int8")
    axes.plot(times[ours:], scores[ours:], "s--", color="#d55e00", label="Ultralytics, int8, trained on COCO")
    for position, (name, *point) in enumerate(zip(names, times, scores)):
        offset, side = ((4, -13), "left") if position < ours else ((-6, 6), "right")
        axes.annotate(name, point, offset, textcoords="offset points", ha=side)
    axes.set(xlabel=f"ms from a 640×480 frame to boxes, one thread of {this_processor().name}")
    axes.set(ylabel="mAP on VOC2007 test", xlim=(0, 1.15 * max(times)), ylim=(min(scores) - 4, max(scores) + 4))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="a VOCdevkit with VOC2007 test")
    parser.add_argument("--peer", type=Path, action="append", required=True, help="an Ultralytics int8 .tflite")
    parser.add_argument("--model", action="append", help="default: the three shipped models")
    parser.add_argument("--images", type=int, help="score only the first so many (default: all)")
    parser.add_argument("--plot", type=Path, metavar="FILE.png", help="also plot mAP against latency")
    args = parser.parse_args()
    models, records = args.model or ["edge-n", "edge-s", "edge-m"], scoring_data([args.data], "test").records
    names, rows, times = [*models, *(peer.stem for peer in args.peer)], [], {}
    with tempfile.TemporaryDirectory() as folder:
        inputs = timed_inputs([record.path for record in records[:20]], Path(folder))
        for setup, (threads, with_opencv) in SETUPS.items():
            cv2.setNumThreads(threads)
            ours = [Detector(model, 0.25, threads=threads) for model in models]
            pipelines: list[Pipeline] = [*ours, *(Peer(peer, threads=threads) for peer in args.peer)]
            rows.append([f"{setup}: ms (times as fast as each peer)", *[""] * len(names)])
            with nullcontext() if with_opencv else mock.patch("yolov1_edge.preprocessing.opencv", lambda: None):
                for kind, images in inputs.items():
                    each = times[setup, kind] = median_times(pipelines, images)
                    ratios = [", ".join(f"{peer / own:.2f}" for peer in each[len(ours) :]) for own in each[: len(ours)]]
                    cells = [f"{own:.1f} ({ratio})" for own, ratio in zip(each, ratios)]
                    rows.append([f"  {kind}", *cells, *(f"{peer:.1f}" for peer in each[len(ours) :])])
                shares = [max(outside_network(one, inputs[kind]) for kind in (FRAMES, "1080p frames")) for one in ours]
            rows.append(["  outside the network, on frames", *(f"{x:.0%}" for x in shares), *[""] * len(args.peer)])
    records = records[: args.images]
    scores = accuracy(models, args.peer, records)
    print(this_processor())
    print_table([["", *names], [f"mAP (voc07), {len(records)} images", *(f"{x:.2f}" for x in scores)], *rows])
    if args.plot:
        plot(names, len(models), times["1 thread", FRAMES].tolist(), scores, args.plot)


if __name__ == "__main__":
    main()
