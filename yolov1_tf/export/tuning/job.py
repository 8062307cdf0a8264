"""Handing a graph to `twin.py`, in a process of its own.

tensorflow-model-optimization switches the process that imports it to Keras 2, so this one must not.
"""

from __future__ import annotations

import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence

from yolov1_edge.errors import InputError
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.record import Record
from yolov1_tf.export.graph.node import Node
from yolov1_tf.export.int8.ranges import Range
from yolov1_tf.models.presets import preset_of

BATCH_SIZE = 8
QAT_RATE, PRUNING_RATE = 2e-5, 7e-4  # Shares of a weight's typical size.


class Job(NamedTuple):
    """Train `nodes`, whose output `spec` describes, to imitate `original` on the images of `records`.

    With `ranges` that is QAT, and with a `sparsity` it is pruning.
    """

    original: Sequence[Node]
    nodes: Sequence[Node]
    spec: ModelSpec
    records: Sequence[Record]
    steps: int
    ranges: Mapping[str, Range] = {}
    sparsity: float = 0.0


def tune(job: Job) -> list[Node]:
    rate = (PRUNING_RATE if job.sparsity else QAT_RATE) * preset_of(job.spec.architecture).tuning_rate
    with tempfile.TemporaryDirectory() as folder:  # Only this user can write there, so its pickles are our own.
        file = Path(folder) / "job.pickle"
        file.write_bytes(pickle.dumps((job, rate)))
        status = subprocess.run([sys.executable, "-m", "yolov1_tf.export.tuning", str(file)]).returncode
        if status:
            raise InputError(f"Fine-tuning ended with status {status}, and nothing was written. Is memory short?")
        return pickle.loads(file.read_bytes())
