"""Running the product's commands as a user would, each in a process of its own."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import Any, Sequence


def yolov1(*arguments: object) -> str:
    command = [sys.executable, "-m", "yolov1_tf", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def yolov1_json(*arguments: object) -> Any:
    return json.loads(yolov1(*arguments, "--json"))


def trained_int8(run: Path, data: str, minutes: float, options: Sequence[object] = ()) -> Path:
    """Train and convert, and return the int8 file. A run that was stopped carries on, and a finished one is reused."""
    model = run / "best-int8.tflite"
    if not model.exists():
        yolov1("train", "--data", data, "--minutes", minutes, "--out", run, "--resume", *options)
        yolov1("convert", run, "--int8", "--out", model)
    return model
