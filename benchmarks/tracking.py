"""Our tracker beside ByteTrack and OC-SORT from Roboflow's `trackers`: scores, line counts, time and memory.

pip install --no-deps trackers trackeval
python benchmarks/tracking.py MOT15/train/TUD-Campus MOT15/train/TUD-Stadtmitte

Our tracker runs with its defaults, which were tuned on TUD-Stadtmitte. The peers get the same boxes and try a grid of
thresholds. "best" is their highest score on that very sequence, rate and metric; "tuned" uses what was best on the
tuning sequence.
"""

from __future__ import annotations

import argparse
import gc
import logging
import socket
import time
import tracemalloc
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, Callable, Iterable, NamedTuple, Sequence

import numpy as np
import supervision as sv
from mot import Objects, Video, read_video, score
from results import save_results
from trackers import ByteTrackTracker, OCSORTTracker

from yolov1_edge import Detections, Detector, Frame
from yolov1_edge.images import read_image
from yolov1_edge.outputs.webhook import webhook
from yolov1_edge.tracking import Counter, Line, Tracked, Tracker, Zone
from yolov1_edge.tracking.tracker import WEAK_SHARE
from yolov1_tf.cli.options import print_table

TUNED_ON = "TUD-Stadtmitte"
STEPS = {"every frame": 1, "1 frame in 3": 3}
METRICS = ("IDF1", "HOTA")
LINES = [Line(f"x={x}", (x, 0), (x, 1)) for x in (0.25, 0.5, 0.75)]
DOOR_AND_YARD = (LINES[1], Zone("yard", [(0, 0.3), (0.6, 0.3), (0.6, 1), (0, 1)]))
_GRID = [
    {"high_conf_det_threshold": high, "minimum_iou_threshold": overlap, "minimum_consecutive_frames": frames}
    for high, overlap, frames in product((0.15, 0.25, 0.35, 0.45, 0.55, 0.65), (0.1, 0.3), (1, 3))
]
PEERS: dict[str, list[Callable[..., Any]]] = {
    "ByteTrack": [
        partial(ByteTrackTracker, track_activation_threshold=settings["high_conf_det_threshold"] + more, **settings)
        for settings, more in product(_GRID, (0, 0.15))
    ],
    "OC-SORT": [partial(OCSORTTracker, **settings) for settings in _GRID],
}


class Shot(NamedTuple):
    """One frame, with its boxes in our form and in the peers'."""

    seconds: float
    pixels: np.ndarray
    found: Detections
    theirs: sv.Detections


def detect(detector: Detector, video: Video) -> list[Shot]:
    weak = detector.with_conf(WEAK_SHARE * detector.conf)
    shots = []
    for number, image in enumerate(video.images):
        pixels = read_image(image).pixels
        found = weak(pixels)
        theirs = sv.Detections(found.xyxy, confidence=found.confidence, class_id=found.class_id)
        shots.append(Shot(number / video.rate, pixels, found, theirs))
    return shots


def run_ours(conf: float, shots: Sequence[Shot]) -> list[Tracked]:
    tracker = Tracker(conf)
    return [tracker.update(shot.found, shot.seconds, shot.pixels) for shot in shots]


def run_peer(make: Callable[..., Any], rate: float, shots: Sequence[Shot]) -> list[sv.Detections]:
    tracker = make(frame_rate=rate)
    return [tracker.update(shot.theirs) for shot in shots]


def with_ids(results: Iterable[Any]) -> list[Objects]:
    return [Objects(each.xyxy[each.tracker_id >= 0], each.tracker_id[each.tracker_id >= 0]) for each in results]


def true_tracks(truth: Sequence[Objects], shots: Sequence[Shot]) -> list[Tracked]:
    """Put the true tracks in the form that a `Counter` takes, so that both sides mean the same by a crossing."""
    first_boxes: dict[int, list[float]] = {}
    tracked = []
    for (xyxy, ids), shot in zip(truth, shots):
        first_boxes = {id_: first_boxes.get(id_, box) for id_, box in zip(ids.tolist(), xyxy.tolist())}
        parts = xyxy, np.ones(len(ids)), np.zeros(len(ids), int), ("person",), shot.found.size_wh
        tracked.append(Tracked(*parts, tracker_id=ids, seconds=shot.seconds, first_boxes=first_boxes))
    return tracked


def line_counts(tracked: Sequence[Tracked]) -> list[int]:
    """Return each line's count in, and then its count out."""
    counter = Counter(LINES)
    last = [counter.update(found) for found in tracked][-1]
    return [number for counts in last.counts.values() for number in counts.values()]


def microseconds(runs: dict[str, Callable[[], Sequence[Any]]], rounds: int = 5) -> dict[str, float]:
    """Return each run's time a frame. They take turns, so that a busy moment hits them alike."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _, (name, run) in product(range(rounds), runs.items()):
        start = time.perf_counter()
        frames = len(run())
        times[name].append((time.perf_counter() - start) / frames)
    return {name: round(1e6 * min(each), 1) for name, each in times.items()}


def compare(conf: float, video: Video, shots: Sequence[Shot], step: int) -> dict[str, Any]:
    shots, truth, rate = shots[::step], video.truth[::step], video.rate / step
    tracked = run_ours(conf, shots)
    grids = {
        peer: [score(truth, with_ids(run_peer(make, rate, shots))) for make in makers] for peer, makers in PEERS.items()
    }
    return {
        "ours": score(truth, with_ids(tracked)),
        "grids": grids,
        "counts": line_counts(tracked),
        "true counts": line_counts(true_tracks(truth, shots)),
    }


def best_setting(grid: Sequence[dict[str, float]]) -> int:
    return max(range(len(grid)), key=lambda position: sum(grid[position].values()))


def cost_in_a_frame(model: str, all_shots: Iterable[Sequence[Shot]]) -> dict[str, float]:
    """Time detection with and without tracking, in turn, on the 50 frames that show nearest to 10 objects."""
    detector = Detector(model, threads=1)
    weak = detector.with_conf(WEAK_SHARE * detector.conf)
    rows = []
    for shots in all_shots:
        tracker, counter = Tracker(detector.conf), Counter(DOOR_AND_YARD)
        for shot in shots:
            pixels = shot.pixels.copy()  # Each side gets a frame that has just been written, as a camera's has.
            start = time.perf_counter()
            detector(pixels)
            alone = time.perf_counter() - start
            pixels = shot.pixels.copy()
            start = time.perf_counter()
            found = tracker.update(weak(pixels), shot.seconds, pixels)
            tracked = time.perf_counter()
            counter.update(found)
            rows.append((len(found), alone, tracked - start, time.perf_counter() - start))
    objects, plain, with_tracks, with_counts = np.array(sorted(rows, key=lambda row: abs(row[0] - 10))[:50]).T
    return {
        "objects": round(float(objects.mean()), 1),
        "ms without tracking": round(1000 * float(np.median(plain)), 3),
        "% added by tracking": round(100 * float(np.median(with_tracks / plain) - 1), 1),
        "% added with a line and a zone": round(100 * float(np.median(with_counts / plain) - 1), 1),
    }


def memory(frames: int = 100_000) -> dict[str, int]:
    """Return Python's memory in kB along a stream in which objects come and go, and every event fails to be sent."""
    logging.getLogger("yolov1_edge").setLevel(logging.ERROR)
    tracker, counter, pixels = Tracker(0.3), Counter(DOOR_AND_YARD), np.zeros((120, 160, 3), np.uint8)
    sizes = {}
    tracemalloc.start()
    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))  # It never listens, so each connection is refused.
        with webhook(f"http://127.0.0.1:{nobody.getsockname()[1]}") as send:
            for number in range(1, frames + 1):
                lefts = (number + 50 * np.arange(3)) % 150  # Three objects cross the frame, each every six seconds.
                xyxy = np.array(
                    [[left, 40 * lane, left + 10, 40 * lane + 30] for lane, left in enumerate(lefts)], float
                )
                found = Detections(xyxy, np.full(3, 0.9), np.zeros(3, int), ("person",), (160, 120))
                frame = Frame("camera 0", pixels, number, number / 25)
                send(frame, counter.update(tracker.update(found, frame.seconds, pixels)))
                if number % (frames // 5) == 0:
                    gc.collect()
                    sizes[f"kB at frame {number}"] = tracemalloc.get_traced_memory()[0] // 1000
    tracemalloc.stop()
    return {**sizes, "events lost": send.lost}


def scores_and_counts(conf: float, videos: Sequence[Video], shots: dict[str, list[Shot]]) -> list[dict[str, Any]]:
    cases = {
        (video.name, frames): compare(conf, video, shots[video.name], step)
        for video, (frames, step) in product(videos, STEPS.items())
    }
    figures = []
    for (name, frames), case in cases.items():
        scores = {"ours": case["ours"]}
        for peer, grid in case["grids"].items():
            scores[f"{peer}, best"] = {metric: max(each[metric] for each in grid) for metric in METRICS}
            if (TUNED_ON, frames) in cases:
                scores[f"{peer}, tuned"] = grid[best_setting(cases[TUNED_ON, frames]["grids"][peer])]
        counts = {key: case[key] for key in ("counts", "true counts")}
        figures.append({"sequence": name, "frames": frames, "scores": scores, **counts})

    rows = [["IDF1 / HOTA", *figures[0]["scores"], "line counts", "true counts"]]
    for each in figures:
        cells = [f"{scores['IDF1']} / {scores['HOTA']}" for scores in each["scores"].values()]
        rows.append([f"{each['sequence']}, {each['frames']}", *cells, str(each["counts"]), str(each["true counts"])])
    print_table(rows)
    return figures


def speed(model: str, conf: float, videos: Sequence[Video], shots: dict[str, list[Shot]]) -> dict[str, Any]:
    """The peers are timed with the threshold that ours uses."""
    byte_track = partial(ByteTrackTracker, high_conf_det_threshold=conf, track_activation_threshold=conf)
    peers = {"ByteTrack": byte_track, "OC-SORT": partial(OCSORTTracker, high_conf_det_threshold=conf)}
    figures: dict[str, Any] = {}
    for video in videos:
        runs = {peer: partial(run_peer, make, video.rate, shots[video.name]) for peer, make in peers.items()}
        figures[f"microseconds a frame, {video.name}"] = microseconds(
            {"ours": partial(run_ours, conf, shots[video.name]), **runs}
        )
    figures["a frame with 10 objects"] = cost_in_a_frame(model, shots.values())
    return figures


def main() -> None:
    parts = ["scores", "speed", "memory"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sequences", nargs="+", type=Path, help="MOT15 folders, each with img1/ and gt/gt.txt")
    parser.add_argument("--model", default="edge-s")
    parser.add_argument("--only", choices=parts, help="run one part, and save nothing")
    args = parser.parse_args()
    parts = [args.only] if args.only else parts

    detector = Detector(args.model, classes=["person"], threads=1)
    videos = [read_video(folder) for folder in args.sequences]
    shots = {video.name: detect(detector, video) for video in videos}
    figures: dict[str, Any] = {"model": args.model, "conf": detector.conf}
    if "speed" in parts:
        figures.update(speed(args.model, detector.conf, videos, shots))
    if "memory" in parts:
        figures["memory"] = memory()
    for name, figure in figures.items():
        print(f"{name}: {figure}", flush=True)
    if "scores" in parts:
        figures["sequences"] = scores_and_counts(detector.conf, videos, shots)
    if not args.only:
        save_results("tracking", figures)


if __name__ == "__main__":
    main()
