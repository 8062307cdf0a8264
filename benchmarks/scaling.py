"""Time and peak memory of each command and Python call, on a usual input and on ten times as much. Linux only.

python benchmarks/scaling.py --data VOCdevkit
"""

from __future__ import annotations

import argparse
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Sequence

import cv2
from input_pipeline import linked_copy
from results import save_results

from yolov1_edge.parallel import core_count
from yolov1_tf.cli.options import print_table
from yolov1_tf.datasets.reading import open_catalogs, read_split
from yolov1_tf.datasets.record import Record

USUAL = 200
# Each runs in a folder that `prepare` fills. Lines that are not a yolov1 command are Python.
JOBS = (
    "yolov1 data check data",
    "yolov1 data list data --json",
    "yolov1 data export data --format coco --out as-coco",
    "yolov1 data export as-coco --format yolo --out as-yolo",
    "yolov1 data export as-yolo --format voc --out as-voc",
    "yolov1 train --data data --epochs 1 --out run",
    "yolov1 train --data data --epochs 1 --model edge-n --keep person --background empty --out keeping",
    "yolov1 train --data data --epochs 1 --model edge-n --tile 256 --out tiled",
    "yolov1 train --data data --epochs 1 --model edge-n --teacher edge-n:float --unlabelled empty --out taught",
    "yolov1 convert run --int8",
    "yolov1 convert run --standalone --size 320 --max-drop 100 --out standalone.tflite",
    "yolov1 eval edge-s --data data",
    "yolov1 eval edge-s --data data --report review.html",
    "yolov1 eval edge-s --data empty",
    "yolov1 eval standalone.tflite --data empty",
    "yolov1 eval found.jsonl --data data",
    "yolov1 eval found.jsonl --data data --metric coco",
    "yolov1 compare run run/best-int8.tflite --data data --split all --report report.html",
    "yolov1 detect data --json",
    "yolov1 detect data --save drawn --labels labels",
    "yolov1 detect video.mp4 --json",
    "yolov1 detect video.mp4 --save drawn",
    "yolov1 detect video.mp4 --line door=0.5,0,0.5,1 --zone yard=0,0,1,0,1,1 --events events.jsonl --json",
    "yolov1 detect video.mp4 --track --clips clips --quiet",
    "yolov1 detect video.mp4 --tile 960 --track --json",
    "yolov1 detect photo.jpg --save drawn",
    "yolov1 detect photo.jpg --tile 320 --json",
    "yolov1 explain photo.jpg",
    "yolov1 bench --image photo.jpg --runs 20",
    "yolov1 pretrain --data classes --size 32 --epochs 1 --out classifier",
    "[detector(path) for path in images]",
    "list(detector.map(images))",
    "sum(1 for _ in detector.stream('video.mp4'))",
    "sum(1 for _ in track(detector, 'video.mp4'))",
    "yolov1_edge.Detector(tile=320)('photo.jpg')",
)
# These take no input that can grow.
FIXED = ("yolov1 --help", "yolov1 train --help", "yolov1 convert --help", "yolov1 info", "yolov1 doctor")
_PRELUDE = (
    "import glob, yolov1_edge; from yolov1_edge.tracking import track;"
    "detector, images = yolov1_edge.Detector(), glob.glob('data/*.jpg')"
)


def prepare(records: Sequence[Record], scale: int, folder: Path) -> None:
    """Write the usual inputs, times `scale`.

    They are 200 labelled photos, as many in class folders, 50 without labels, 60 frames of 1080p and a 1.2 MP photo.
    """
    folder.mkdir()
    linked_copy(records, USUAL * scale, folder / "data")
    for record in records[: USUAL * scale]:
        link = folder / "classes" / record.names[0] / record.path.name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(record.path)
    (folder / "empty").mkdir()
    for record in records[-USUAL * scale // 4 :]:
        (folder / "empty" / record.path.name).symlink_to(record.path)
    photo = cv2.imread(str(records[0].path))
    cv2.imwrite(str(folder / "photo.jpg"), cv2.resize(photo, [round(side * scale**0.5) for side in (1265, 949)]))
    video = cv2.VideoWriter(str(folder / "video.mp4"), cv2.VideoWriter_fourcc(*"mp4v"), 30, (1920, 1080))
    for record in records[: 2 * scale]:  # A second's pan across each photo.
        wide = cv2.resize(cv2.imread(str(record.path)), (1980, 1080))
        for frame in range(30):
            video.write(wide[:, 2 * frame : 2 * frame + 1920].copy())
    video.release()
    measure("yolov1 detect data --conf 0.001 --json", folder)
    (folder / "output").rename(folder / "found.jsonl")


def measure(job: str, folder: Path) -> dict[str, float]:
    """Return the seconds from start to exit, and the peak megabytes."""
    python = ["-m", "yolov1_tf", *shlex.split(job)[1:]] if job.startswith("yolov1 ") else ["-c", f"{_PRELUDE}; {job}"]
    # A child's peak starts at its parent's, so a small parent stands between.
    watcher = "import os, sys; _, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0);"
    watcher += "print(usage.ru_maxrss, file=sys.stderr); sys.exit(bool(status))"
    with (folder / "output").open("wb") as output:
        began = time.perf_counter()
        command = [sys.executable, "-c", watcher, sys.executable, *python]
        child = subprocess.run(command, cwd=folder, stdout=output, stderr=subprocess.PIPE, text=True)
    if child.returncode:
        sys.exit(f"{job} failed:\n{child.stderr}")
    return {"seconds": round(time.perf_counter() - began, 2), "MB": round(int(child.stderr.split()[-1]) * 1024 / 1e6)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="a VOCdevkit; its test photos are used, only as a load")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the jobs with this; convert needs train's run")
    args = parser.parse_args()
    records, figures = read_split(open_catalogs(args.data), "test").records, {}
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name, "usual"), Path(name, "large")]
        for scale, folder in zip((1, 10), folders):
            prepare(records, scale, folder)
        for job in (job for job in (*JOBS, *FIXED) if args.only in job):
            figures[job] = [measure(job, folder) for folder in folders[: 1 if job in FIXED else 2]]
    rows = [["", "s", "MB", "s at ×10", "MB at ×10"]]
    for job, costs in figures.items():
        rows.append([job, *(cell for cost in costs for cell in (f"{cost['seconds']:.2f}", f"{cost['MB']:.0f}"))])
    print_table([row + [""] * (5 - len(row)) for row in rows])
    if not args.only:
        save_results("scaling", {"cores": core_count(), "jobs": figures})


if __name__ == "__main__":
    main()
