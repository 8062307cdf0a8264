"""Running a command from this checkout, in its environment unless another is active."""

import importlib.util
import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def run(command: str) -> None:
    own = ROOT / ".venv/bin/python"
    if sys.prefix == sys.base_prefix and "CONDA_PREFIX" not in os.environ and own.exists():
        os.execv(own, [str(own), *sys.argv])
    if not all(map(importlib.util.find_spec, ("numpy", "PIL", "yaml", "tqdm"))):
        sys.exit(f"error: yolov1-tf is not installed. In {ROOT}, run: make install")
    sys.path[:0] = [str(ROOT), str(ROOT / "edge")]
    from yolov1_tf.cli import main

    sys.exit(main([command, *sys.argv[1:]]))
