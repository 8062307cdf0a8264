"""Keeping a benchmark's figures as data, with the processor and the versions that gave them."""

from __future__ import annotations

import json
import platform
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

from yolov1_edge.atomic import write_text
from yolov1_tf.device.processor import this_processor

FOLDER = Path(__file__).with_suffix("")
_PACKAGES = ("yolov1-tf", "ai-edge-litert", "numpy", "pillow", "opencv-python-headless", "tensorflow")


def save_results(name: str, figures: Any) -> None:
    """Write benchmarks/results/NAME.json. `figures` is anything that JSON can hold."""
    installed = {package.name.lower().replace("_", "-"): package.version for package in metadata.distributions()}
    record = {
        "processor": str(this_processor()),
        "python": platform.python_version(),
        "versions": {package: installed[package] for package in _PACKAGES if package in installed},
        "figures": figures,
    }
    write_text(FOLDER / f"{name}.json", json.dumps(record, indent=1, ensure_ascii=False) + "\n")
    print(f"The figures are in {FOLDER / name}.json", file=sys.stderr)
