"""Our tracker beside ByteTrack and OC-SORT from Roboflow's `trackers`: scores, line counts, time and memory.

pip install --no-deps trackers trackeval
python benchmarks/tracking.py MOT15/train/{PETS09-S2L1,TUD-Campus,TUD-Stadtmitte}

Our tracker runs with its defaults. They were tuned on TUD-Stadtmitte and on videos made from it: mirrored, shrunk,
played at other speeds, and with its people cut out and set apart. The peers get the same boxes and try a grid of
settings. "best" is their highest score on that very sequence, rate and metric; "tuned" uses what was best on
TUD-Stadtmitte.
"""

from __future__ import annotations

import argparse
import logging
import mmap
import os
import socket
import time
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, Callable, Iterable, NamedTuple, Sequence

import numpy as np
import supervision as sv
from mot import Objects, Video, read_video, score, true_crossings
from results import save_results
from trackers import ByteTrackTracker, OCSORTTracker

from yolov1_edge import Detections, Detector, Frame
from yolov1_edge.images import read_image
from yolov1_edge.outputs.events import event_file
from yolov1_edge.outputs.mqtt import mqtt
from yolov1_edge.outputs.webhook import webhook
from yolov1_edge.tracking import Counter, Line, Tracked, Tracker, Zone
from yolov1_edge.tracking.tracker import WEAK_SHARE
from yolov1_tf.cli.options import print_table

TUNED_ON = "TUD-Stadtmitte"
_PAVEMENT = slice(60, 380)  # The rows of its frames that have people in them.
STEPS = {"every frame": 1, "1 frame in 3": 3}
METRICS = ("IDF1", "HOTA")
LINES = [Line(f"x={x}", (x, 0), (x, 1)) for x in (0.25, 0.5, 0.75)]
DOOR_AND_YARD = (LINES[1], Zone("yard", [(0, 0.3), (0.6, 0.3), (0.6, 1), (0, 1)]))
_CHOICES = {
    "high_conf_det_threshold": (0.15, 0.25, 0.35, 0.45, 0.55, 0.65),
    "minimum_iou_threshold": (0.1, 0.3),
    "minimum_consecutive_frames": (1, 3),
    "lost_track_buffer": (30, 75),
}
_GRID = [dict(zip(_CHOICES, values)) for values in product(*_CHOICES.values())]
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
        "true counts": [
            number for line in LINES for number in true_crossings(truth, line.start[0] * shots[0].found.size_wh[0])
        ],
    }


def best_setting(grid: Sequence[dict[str, float]]) -> int:
    return max(range(len(grid)), key=lambda position: sum(grid[position].values()))


def cost_in_a_frame(model: str, street: Sequence[Shot]) -> dict[str, float]:
    """Time detection with and without tracking, in turn, on the 100 frames that show nearest to 10 objects.

    The street has too few people, so the second half of its video is put under the first.
    """
    detector = Detector(model, threads=1)
    weak = detector.with_conf(WEAK_SHARE * detector.conf)
    rows = []
    for _ in range(4):
        tracker, counter = Tracker(detector.conf), Counter(DOOR_AND_YARD)
        for upper, lower in zip(street, street[len(street) // 2 :]):
            halves = upper.pixels[_PAVEMENT], lower.pixels[_PAVEMENT]
            pixels = np.vstack(halves)  # Each side gets a frame that has just been written, as a camera's has.
            start = time.perf_counter()
            detector(pixels)
            alone = time.perf_counter() - start
            pixels = np.vstack(halves)
            start = time.perf_counter()
            found = tracker.update(weak(pixels), upper.seconds, pixels)
            tracked = time.perf_counter()
            counter.update(found)
            rows.append((len(found), alone, tracked - start, time.perf_counter() - start))
    objects, plain, with_tracks, with_counts = np.array(sorted(rows, key=lambda row: abs(row[0] - 10))[:100]).T
    return {
        "objects": round(float(objects.mean()), 1),
        "ms without tracking": round(1000 * float(np.median(plain)), 3),
        "% added by tracking": round(100 * float(np.median(with_tracks / plain) - 1), 1),
        "% added with a line and a zone": round(100 * float(np.median(with_counts / plain) - 1), 1),
    }


def memory(frames: int = 100_000) -> dict[str, int]:
    """Return the process's resident kB along a stream in which objects come and go, and both receivers are down."""
    logging.getLogger("yolov1_edge").setLevel(logging.ERROR)
    tracker, counter = Tracker(0.3), Counter(DOOR_AND_YARD)
    pixels = np.random.default_rng(0).integers(100, 130, (120, 160, 3), np.uint8)
    sizes = {}
    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))  # It never listens, so each connection is refused.
        host = f"127.0.0.1:{nobody.getsockname()[1]}"
        with webhook(f"http://{host}") as post, mqtt(f"mqtt://{host}") as publish, event_file(os.devnull) as write:
            for number in range(1, frames + 1):
                lefts = (number + 50 * np.arange(3)) % 150  # Three objects cross the frame, each every six seconds.
                xyxy = np.array(
                    [[left, 40 * lane, left + 10, 40 * lane + 30] for lane, left in enumerate(lefts)], float
                )
                found = Detections(xyxy, np.full(3, 0.9), np.zeros(3, int), ("person",), (160, 120))
                frame = Frame("camera 0", pixels, number, number / 25)
                counted = counter.update(tracker.update(found, frame.seconds, pixels))
                for output in (post, publish, write):
                    output(frame, counted)
                if number % (frames // 5) == 0:
                    pages = int(Path("/proc/self/statm").read_text().split()[1])
                    sizes[f"kB at frame {number}"] = pages * mmap.PAGESIZE // 1000
    return {**sizes, "tracks": max(counted.first_boxes), "events lost by each receiver": post.lost}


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
    figures["a frame with 10 objects"] = cost_in_a_frame(model, shots[TUNED_ON])
    return figures


def report(name: str, figures: dict[str, Any]) -> None:
    print(*(f"{key}: {figure}" for key, figure in figures.items()), sep="\n", flush=True)
    save_results(name, figures)


def main() -> None:
    parts = ["memory", "speed", "scores"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sequences", nargs="+", type=Path, help="MOT15 folders, each with img1/ and gt/gt.txt")
    parser.add_argument("--model", default="edge-s")
    parser.add_argument("--tile", type=int, metavar="PIXELS")
    parser.add_argument("--only", choices=parts, help="run one part")
    args = parser.parse_args()
    parts = [args.only] if args.only else parts
    if "speed" in parts and TUNED_ON not in [folder.name for folder in args.sequences]:
        parser.error(f"The timings need {TUNED_ON}.")

    if "memory" in parts:  # This goes first, or a leak could hide in the room that the other parts have freed.
        report("tracking-memory", memory())
    if parts == ["memory"]:
        return
    detector = Detector(args.model, classes=["person"], threads=1, tile=args.tile)
    videos = [read_video(folder) for folder in args.sequences]
    shots = {video.name: detect(detector, video) for video in videos}
    name = Path(args.model).stem + (f"-tile-{args.tile}" if args.tile else "")
    if "speed" in parts:
        report(f"tracking-speed-{name}", speed(args.model, detector.conf, videos, shots))
    if "scores" in parts:
        save_results(f"tracking-scores-{name}", scores_and_counts(detector.conf, videos, shots))


if __name__ == "__main__":
    main()
