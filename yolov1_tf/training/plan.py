"""How long a run lasts, and its learning rate along the way."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Callable

from yolov1_edge.errors import InputError
from yolov1_tf.runs.checkpoint import Progress

PAPER_EPOCHS = 135

# Maps a run's progress, and its length in epochs if that is known, to a share of the peak learning rate.
Schedule = Callable[[Progress, "int | None"], float]


def cosine_schedule(done: float) -> float:
    """Warm up over the first 4%, and then fall smoothly to a fiftieth."""
    warm_up = min(1.0, 0.02 + done / 0.04)
    return warm_up * (0.02 + 0.98 * (1 + math.cos(math.pi * done)) / 2)


def restarting_cosine_schedule(progress: Progress, epochs: int | None) -> float:
    """A run that got a new limit would spend what is left at the rate's dying end, so that part has its own cosine.

    The smaller the part, the lower its peak, since it has less time to settle again.
    """
    part = 1 - progress.restarted_at
    return math.sqrt(part) * cosine_schedule((progress.done - progress.restarted_at) / part)


def paper_schedule(progress: Progress, epochs: int | None) -> float:
    """Rise from a tenth over 5 epochs, hold until 75, then a tenth for 30 and a hundredth for the rest.

    A run shorter than the paper's scales every stage; a longer one extends the last.
    """
    epoch = progress.done * max(epochs or 0, PAPER_EPOCHS)
    if epoch < 75:
        return min(1.0, 0.1 + 0.9 * epoch / 5)
    return 0.1 if epoch < 105 else 0.01


@dataclass(frozen=True)
class Plan:
    """The run ends at `epochs` or at `seconds`, whichever comes first."""

    images: int
    epochs: int | None
    seconds: float | None
    peak_rate: float
    schedule: Schedule
    averaging: float = 0.0
    patience: int | None = None

    @property
    def limits_in_words(self) -> str:
        lengths = {"epoch": self.epochs, "minute": self.seconds and self.seconds / 60}
        return " or ".join(f"{length:g} {unit}{'s' * (length != 1)}" for unit, length in lengths.items() if length)

    def learning_rate(self, progress: Progress) -> float:
        return self.peak_rate * self.schedule(progress, self.epochs)

    def adopt(self, progress: Progress, epoch: float) -> None:
        """Make a resumed run's `progress` refer to this plan, which may have other limits than the run had."""
        if progress.limits != [self.epochs, self.seconds]:
            done = max(epoch / (self.epochs or math.inf), progress.seconds / (self.seconds or math.inf))
            if done >= 1:
                raise InputError(
                    f"This run has already trained for {epoch:.1f} epochs in {progress.seconds / 60:.1f} minutes, "
                    f"so it is past a limit of {self.limits_in_words}. A limit counts the whole run; give a larger one."
                )
            progress.done = progress.restarted_at = done
            progress.finished, progress.stale = False, 0
        elif progress.done < 1 and progress.stale < (self.patience or math.inf):  # More patience undoes an early stop.
            progress.finished = False
