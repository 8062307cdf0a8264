"""Pruning and quantization-aware training. They run in a process of their own, in `twin.py`.

tensorflow-model-optimization switches the process that imports it to Keras 2.
"""

from __future__ import annotations

import importlib.util
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple, Sequence

from yolov1_edge.errors import InputError, missing_extra
from yolov1_edge.spec import ModelSpec
from yolov1_tf.export.folding import Node
from yolov1_tf.export.rounding import Activations


class Job(NamedTuple):
    """Train `nodes`, whose output `spec` describes, to imitate `original`. A sparsity of 0 means QAT."""

    original: Sequence[Node]
    nodes: Sequence[Node]
    spec: ModelSpec
    activations: dict[str, Activations]
    images: Sequence[Path]
    steps: int
    sparsity: float = 0.0


def check_installed() -> None:
    for package in ("tensorflow_model_optimization", "tf_keras"):
        if importlib.util.find_spec(package) is None:
            raise missing_extra(package, "optimize")


def tune(job: Job) -> list[Node]:
    with tempfile.TemporaryDirectory() as folder:  # Only this user can write there, so its pickles are our own.
        file = Path(folder) / "job.pickle"
        file.write_bytes(pickle.dumps(job))
        status = subprocess.run([sys.executable, "-m", "yolov1_tf.export.twin", str(file)]).returncode
        if status:
            raise InputError(f"Fine-tuning ended with status {status}, and nothing was written. Is memory short?")
        return pickle.loads(file.read_bytes())
