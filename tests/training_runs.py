"""Small training runs, for the tests of training."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from yolov1_tf.runs.checkpoint import load_state

ROOT = Path(__file__).resolve().parents[1]
# A real edge network, so narrow and shallow that a run takes a few seconds.
TINY = ROOT / "tests/fixtures/release-0.3.0/best.keras"
SMALL = {"weights": TINY, "size": "64", "epochs": 2, "batch_size": 8, "freeze": 16, "precision": "float32"}


def launch(shapes, out, prelude="", options=SMALL, **environment):
    """Start a run in a process of its own, after the code in `prelude`."""
    flags = [text for key, value in options.items() for text in (f"--{key.replace('_', '-')}", str(value))]
    script = f"import os, sys\n{prelude}\nfrom yolov1_tf.cli import main\nsys.exit(main())"
    command = [sys.executable, "-c", script, "train", "--data", str(shapes), "--out", out, *flags]
    return subprocess.Popen(command, env={**os.environ, **environment}, stderr=subprocess.PIPE, text=True)


def finish(*processes, status=0):
    try:
        logs = [process.communicate(timeout=300)[1] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [status] * len(processes), logs
    return logs[0]


def metrics(run, column):
    with Path(run, "metrics.csv").open() as file:
        return [float(row[column]) for row in csv.DictReader(file)]


def assert_same_state(run, other):
    for ours, theirs in zip(load_state(Path(run, "state.npz"))[1], load_state(other / "state.npz")[1]):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
