"""A run's resumable state, in one file that is replaced atomically and holds no code."""

from __future__ import annotations

import json
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from yolov1_edge.atomic import replacing
from yolov1_edge.errors import InputError

STATE_VERSION = 2


@dataclass
class Progress:
    step: int = 0
    done: float = 0.0  # The share of the schedule.
    seconds: float = 0.0
    best: float | None = None
    stale: int = 0  # Validations since the best.
    finished: bool = False
    limits: list[float | None] = field(default_factory=list)  # The epochs and seconds that `done` refers to.
    restarted_at: float = 0.0  # What `done` was when the limits last changed. Version 1 lacks this.
    history: list[dict[str, float]] = field(default_factory=list)


def save_state(path: Path, progress: Progress, values: list[np.ndarray]) -> None:
    with replacing(path) as draft:
        np.savez(draft, *values, progress=json.dumps({"version": STATE_VERSION, **asdict(progress)}))


def load_state(path: Path) -> tuple[Progress, list[np.ndarray]]:
    try:
        with np.load(path, allow_pickle=False) as archive:
            fields = json.loads(str(archive["progress"]))
            if fields.pop("version") <= STATE_VERSION:
                return Progress(**fields), [archive[f"arr_{index}"] for index in range(len(archive.files) - 1)]
    except (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError) as error:
        raise InputError(f"{path} is damaged. Start a new run from its model with --weights {path.parent}.") from error
    raise InputError(f"{path} comes from a newer release. Upgrade yolov1-tf.")
