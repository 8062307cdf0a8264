"""Our tiles against supervision's and SAHI's around the same model, on 4K frames of scattered VOC2007 test photos.

pip install sahi supervision
python benchmarks/tiles.py --data VOCdevkit
"""

from __future__ import annotations

import argparse
import time
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

import cv2
import numpy as np
from results import save_results
from slicers import Sahi, Supervision
from tqdm import tqdm

from yolov1_edge import Detections, Detector
from yolov1_edge.boxes import pairwise_iou
from yolov1_edge.detector import DEFAULT_CONF, DEFAULT_MODEL
from yolov1_edge.images import read_image
from yolov1_edge.parallel import core_count
from yolov1_edge.preprocessing import PAD_VALUE
from yolov1_edge.tiling import OVERLAP, network_inputs
from yolov1_tf.cli.options import print_table
from yolov1_tf.datasets.record import Record
from yolov1_tf.device.processor import this_processor
from yolov1_tf.device.timing import median_milliseconds
from yolov1_tf.evaluation.average_precision import score_detections
from yolov1_tf.evaluation.scoring import scoring_data

Pipeline = Callable[[np.ndarray], Detections]
FRAME_WH = (3840, 2160)
PHOTOS_A_FRAME = 16
LOW_CONF = 0.01  # Low enough for AP. The other slicers' merging takes seconds a frame below this.
TIMED_FRAMES = 8


def scattered_frames(photos: Sequence[Record], count: int) -> Iterator[tuple[np.ndarray, Record]]:
    """Put photos at their own size on grey frames, at random places where they cover no other."""
    random = np.random.default_rng(0)
    for number in range(count):
        frame = np.full((*FRAME_WH[::-1], 3), PAD_VALUE, np.uint8)
        places = np.empty((0, 4), int)
        placed: list[Record] = []
        for photo in photos[number * PHOTOS_A_FRAME : (number + 1) * PHOTOS_A_FRAME]:
            corners = random.integers(np.subtract(FRAME_WH, photo.size_wh), size=(500, 2))
            tries = np.hstack([corners, corners + photo.size_wh])
            free = tries[~pairwise_iou(tries, places).any(axis=1)]
            if len(free):
                left, top, right, bottom = free[0]
                frame[top:bottom, left:right] = read_image(photo.path).pixels
                places = np.vstack([places, free[0]])
                placed.append(photo)
        xyxy = np.vstack([photo.xyxy + np.tile(place[:2], 2) for photo, place in zip(placed, places)])
        names = tuple(name for photo in placed for name in photo.names)
        difficult = np.concatenate([photo.difficult for photo in placed])
        yield frame, Record(Path(f"frame-{number}"), FRAME_WH, xyxy, names, difficult)


def pipelines(model: str, conf: float, tile: int, threads: int) -> dict[str, Pipeline]:
    ours = Detector(model, conf, threads=threads, tile=tile)
    height, width = ours.spec.input_hw
    tile_wh = tile, round(tile * height / width)
    same_tiles = {"slice_wh": tile_wh, "overlap_wh": tuple(round(OVERLAP * side) for side in tile_wh)}
    larger = round(1.2 * tile)
    return {
        "no tiles": Detector(model, conf, threads=threads, tile=0),
        f"--tile {tile}": ours,
        f"--tile {larger}": Detector(model, conf, threads=threads, tile=larger),
        "supervision, the same tiles": Supervision(model, conf, threads, **same_tiles),
        "supervision, its defaults": Supervision(model, conf, threads),
        "SAHI, tiles of the same size": Sahi(model, conf, threads, tile_wh),
    }


def outside_network(model: str, tile: int, frames: Sequence[np.ndarray]) -> float:
    """Return the share of a frame's time on one thread that goes on cutting, decoding and stitching."""
    detector, shares = Detector(model, DEFAULT_CONF, threads=1, tile=tile), []
    for frame in frames:
        tiles = [pixels for pixels, _ in network_inputs(frame, detector.spec, tile)]
        began = time.perf_counter()
        detector.infer(tiles)
        inferred = time.perf_counter()
        detector(frame)
        shares.append(1 - (inferred - began) / (time.perf_counter() - inferred))
    return float(np.median(shares))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="a VOCdevkit")
    parser.add_argument("--split", default="test", help="tune on trainval, never on test")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--tile", type=int, default=640)
    parser.add_argument("--frames", type=int, default=50)
    parser.add_argument("--threads", type=int, default=core_count())
    args = parser.parse_args()
    photos = scoring_data([args.data], args.split).records

    cv2.setNumThreads(args.threads)
    frames = [frame for frame, _ in scattered_frames(photos, TIMED_FRAMES)]
    timed = pipelines(args.model, DEFAULT_CONF, args.tile, args.threads)
    rounds = [[median_milliseconds(each, frames) for each in timed.values()] for _ in range(3)]
    times = dict(zip(timed, np.median(rounds, axis=0).tolist()))
    cv2.setNumThreads(1)
    outside = outside_network(args.model, args.tile, frames)

    scored = pipelines(args.model, LOW_CONF, args.tile, args.threads)
    records, found = [], []
    for frame, record in tqdm(scattered_frames(photos, args.frames), "Detecting", args.frames, disable=None):
        records.append(record)
        found.append([each(frame) for each in scored.values()])
    scores = {name: 100 * score_detections(records, each, "voc12").map for name, each in zip(scored, zip(*found))}

    print(f"{this_processor()}\n{args.model} on {args.threads} threads, {args.frames} frames of '{args.split}'")
    print_table([["", "mAP (voc12)", "ms"], *([name, f"{scores[name]:.1f}", f"{times[name]:.1f}"] for name in times)])
    print(f"Outside the network with --tile {args.tile}, on one thread: {outside:.1%}")
    settings: dict[str, Any] = {name: value for name, value in vars(args).items() if name != "data"}
    save_results("tiles", {**settings, "map": scores, "ms": times, "outside_network": outside})


if __name__ == "__main__":
    main()
