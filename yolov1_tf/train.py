"""Training from Python, and as `python -m yolov1_tf.train`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Sequence

from yolov1_tf.cli import main
from yolov1_tf.runs.folder import Run
from yolov1_tf.training.entry import train_detector


def train(
    out: str | Path | None = None,
    resume: bool = False,
    *,
    data: str | Path | Sequence[str | Path] | None = None,
    background: str | Path | Sequence[str | Path] | None = None,
    split: str | None = None,
    val_split: str | None = None,
    model: str | None = None,
    recipe: str | None = None,
    weights: str | Path | None = None,
    keep: str | Sequence[str] | None = None,
    backbone: str | Path | None = None,
    teacher: str | Path | None = None,
    unlabelled: str | Path | Sequence[str | Path] | None = None,
    size: int | str | None = None,
    tile: int | None = None,
    resize: str | None = None,
    grid: int | None = None,
    boxes: int | None = None,
    classes_per_box: bool | None = None,
    assignment: str | None = None,
    rescore: bool | None = None,
    batch_norm: bool | None = None,
    epochs: int | None = None,
    minutes: float | None = None,
    batch_size: int | None = None,
    micro_batch: int | None = None,
    learning_rate: float | None = None,
    optimizer: str | None = None,
    precision: str | None = None,
    freeze: int | None = None,
    augment: bool | None = None,
    flip: bool | None = None,
    mosaic: float | None = None,
    balance: bool | None = None,
    shares: Sequence[float] | None = None,
    min_size: float | None = None,
    patience: int | None = None,
    seed: int | None = None,
    tensorboard: bool | None = None,
) -> Run:
    """Train a detector into the folder `out`, by default a new one under runs/.

    Each keyword is the flag of that name in `yolov1 train --help`. None stands for its default, or on resuming for
    the value that the run had.
    """
    given = {name: value for name, value in locals().items() if value is not None and name not in ("out", "resume")}
    return train_detector(out, resume, given)


if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
