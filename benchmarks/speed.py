"""Time from image to boxes for our models and their peers in one run, with each one's mAP on VOC2007 test.

python benchmarks/speed.py --data VOCdevkit --peer yolo11n-416-int8.tflite --peer yolov8n-224-int8.tflite --plot a.png
"""

from __future__ import annotations

import argparse
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Callable, ContextManager, Dict, NamedTuple, Sequence
from unittest import mock

import cv2
import numpy as np
from matplotlib.figure import Figure
from peers import Peer
from results import save_results
from tqdm import tqdm

from yolov1_edge import Detections, Detector
from yolov1_edge.atomic import replacing
from yolov1_edge.detector import DEFAULT_CONF
from yolov1_edge.images import read_image
from yolov1_edge.parallel import core_count
from yolov1_tf.cli.options import print_table
from yolov1_tf.datasets.record import Record
from yolov1_tf.device.processor import this_processor
from yolov1_tf.device.timing import median_milliseconds, stage_milliseconds
from yolov1_tf.evaluation.average_precision import score_detections
from yolov1_tf.evaluation.scoring import SCORING_CONF, detect_all, scoring_data

Pipeline = Callable[[Any], Detections]
ByName = Dict[str, float]
FRAMES = "640x480 frames"
TIMED_PHOTOS = 20
ROUNDS = 5


class Setup(NamedTuple):
    name: str
    threads: int
    opencv: bool  # Whether our models may use it. The peers always do.


SETUPS = (Setup("1 thread", 1, True), Setup("1 thread, ours without OpenCV", 1, False), Setup("2 threads", 2, True))


def opencv_allowed(allowed: bool) -> ContextManager[Any]:
    return nullcontext() if allowed else mock.patch("yolov1_edge.resizing.opencv", lambda: None)


def timed_inputs(photos: Sequence[Path], folder: Path) -> dict[str, Sequence[Any]]:
    pixels = [read_image(photo).pixels for photo in photos]
    large = [folder / photo.name for photo in photos[:3]]
    for path, each in zip(large, pixels):
        cv2.imwrite(str(path), cv2.resize(each[..., ::-1], (4000, 3000), interpolation=cv2.INTER_CUBIC))
    return {
        FRAMES: [cv2.resize(each, (640, 480)) for each in pixels],
        "1080p frames": [cv2.resize(each, (1920, 1080)) for each in pixels],
        "VOC JPEGs": photos,
        "12 MP JPEGs": large,
    }


def median_times(pipelines: dict[str, Pipeline], inputs: Sequence[Any]) -> ByName:
    """The pipelines take turns, so that a busy moment on the machine hits them alike."""
    rounds = [[median_milliseconds(pipeline, inputs) for pipeline in pipelines.values()] for _ in range(ROUNDS)]
    return dict(zip(pipelines, np.median(rounds, axis=0).tolist()))


def outside_network(detector: Detector, frames: Sequence[np.ndarray]) -> float:
    """Return the milliseconds that a frame spends before and after the network."""
    decode, resize, _, boxes = np.median([stage_milliseconds(detector, frame) for frame in frames], axis=0)
    return float(decode + resize + boxes)


def time_setup(
    setup: Setup, models: Sequence[str], peers: Sequence[Path], inputs: dict[str, Sequence[Any]]
) -> dict[str, Any]:
    cv2.setNumThreads(setup.threads)
    ours = {model: Detector(model, DEFAULT_CONF, threads=setup.threads) for model in models}
    pipelines: dict[str, Pipeline] = {**ours, **{peer.stem: Peer(peer, threads=setup.threads) for peer in peers}}
    with opencv_allowed(setup.opencv):
        return {
            "ms": {kind: median_times(pipelines, images) for kind, images in inputs.items()},
            "ms_outside_network": {model: outside_network(ours[model], inputs[FRAMES]) for model in models},
        }


def score_ours(models: Sequence[str], records: Sequence[Record], opencv: bool) -> ByName:
    """Resizers round differently, so each gets its own score."""
    with opencv_allowed(opencv):
        return {model: _map(records, detect_all(Detector(model, SCORING_CONF), records)) for model in models}


def score_peer(path: Path, records: Sequence[Record]) -> float:
    peer = Peer(path, SCORING_CONF, core_count())
    return _map(records, [peer(record.path) for record in tqdm(records, "Detecting", disable=None, leave=False)])


def _map(records: Sequence[Record], found: Sequence[Detections]) -> float:
    return 100 * score_detections(records, found, "voc07").map


def print_setup(name: str, figures: dict[str, Any], models: Sequence[str]) -> None:
    times, scores = figures["ms"], figures["map"]
    rows = [[name, *times, "outside the network"]]
    for pipeline, score in scores.items():
        outside = f"{figures['ms_outside_network'][pipeline]:.3f} ms" if pipeline in models else ""
        rows.append([f"{pipeline}, {score:.2f} mAP", *(f"{each[pipeline]:.3f} ms" for each in times.values()), outside])
    for model in models:
        for peer in (pipeline for pipeline in scores if pipeline not in models):
            title = f"{model} ({scores[model]:.2f}) against {peer} ({scores[peer]:.2f})"
            rows.append([title, *(f"{each[peer] / each[model]:.3f}×" for each in times.values()), ""])
    print()
    print_table(rows)


def plot(times: ByName, scores: ByName, models: Sequence[str], path: Path) -> None:
    figure = Figure((6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    points = {name: (times[name], scores[name]) for name in scores}
    ours, peers = [points[name] for name in models], sorted(points[name] for name in points if name not in models)
    axes.plot(*zip(*ours), "o-", color="#0072b2", label="yolov1-tf, int8")
    axes.plot(*zip(*peers), "s--", color="#d55e00", label="Ultralytics, int8, trained on COCO")
    for name, point in points.items():
        offset, side = ((4, -13), "left") if name in models else ((-6, 6), "right")
        axes.annotate(name, point, offset, textcoords="offset points", ha=side)
    axes.set(xlabel=f"ms from a 640×480 frame to boxes, one thread of {this_processor().name}")
    axes.set(ylabel="mAP on VOC2007 test", xlim=(0, 1.15 * max(times.values())))
    axes.set(ylim=(min(scores.values()) - 4, max(scores.values()) + 4))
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

    with tempfile.TemporaryDirectory() as folder:
        inputs = timed_inputs([record.path for record in records[:TIMED_PHOTOS]], Path(folder))
        figures = {setup.name: time_setup(setup, models, args.peer, inputs) for setup in SETUPS}
    records = records[: args.images]
    our_scores = {opencv: score_ours(models, records, opencv) for opencv in (True, False)}
    peer_scores = {peer.stem: score_peer(peer, records) for peer in args.peer}

    print(f"{this_processor()}\nmAP is voc07 on {len(records)} images. A ratio is the peer's time over ours.")
    for setup in SETUPS:
        figures[setup.name]["map"] = {**our_scores[setup.opencv], **peer_scores}
        print_setup(setup.name, figures[setup.name], models)
    save_results("speed", {"images": len(records), "setups": figures})
    if args.plot:
        one_thread = figures[SETUPS[0].name]
        plot(one_thread["ms"][FRAMES], one_thread["map"], models, args.plot)


if __name__ == "__main__":
    main()
