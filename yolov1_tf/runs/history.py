"""A run's record: a line on the terminal, metrics.csv, curves.png and TensorBoard."""

from __future__ import annotations

import csv
import logging
from pathlib import Path

from matplotlib.figure import Figure

from yolov1_edge.atomic import replacing

log = logging.getLogger(__name__)


class History:
    def __init__(self, folder: Path, tensorboard: bool = False) -> None:
        self._folder = folder
        self._events = None
        if tensorboard:
            from tensorboardX import SummaryWriter

            self._events = SummaryWriter(str(folder / "tensorboard"))

    def write(self, rows: list[dict[str, float]]) -> None:
        """Record the last of `rows`. Keys that begin with "loss_" are loss terms, with "val_" validation scores."""
        row = rows[-1]
        terms, scores = ([key for key in row if key.startswith(prefix)] for prefix in ("loss_", "val_"))
        log.info(
            "epoch %.1f  %.1f min  loss %.3f (%s)%s",
            row["epoch"],
            row["minutes"],
            row["loss"],
            ", ".join(f"{key[5:]} {row[key]:.2f}" for key in terms),
            "".join(f"  {key.replace('_', ' ').replace('map', 'mAP')} {100 * row[key]:.1f}" for key in scores),
        )
        with replacing(self._folder / "metrics.csv") as draft, draft.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(row))
            writer.writeheader()
            writer.writerows({key: f"{value:.7g}" for key, value in each.items()} for each in rows)
        figure = Figure(figsize=(9, 3.2))
        figure.subplots_adjust(left=0.07, right=0.98, bottom=0.15)
        for axes, keys in zip(figure.subplots(1, 2), (["loss", *terms], scores or ["learning_rate"])):
            for key in keys:
                axes.plot([each["epoch"] for each in rows], [each[key] for each in rows], ".-", label=key)
            axes.set(xlabel="epoch", ylim=(0, None))
            axes.legend(loc="center right")
        with replacing(self._folder / "curves.png") as draft:
            figure.savefig(draft)
        if self._events:
            for key, value in row.items():
                self._events.add_scalar(key, value, int(row["step"]))
            self._events.flush()

    def close(self) -> None:
        if self._events:
            self._events.close()
