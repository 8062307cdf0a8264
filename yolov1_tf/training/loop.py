"""The training loop: the schedule, validation, checkpoints and stopping."""

from __future__ import annotations

import logging
import math
import signal
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from typing import Callable, Iterator, NamedTuple

import numpy as np
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from yolov1_edge.errors import InputError
from yolov1_tf.runs.checkpoint import Progress, load_state, save_state
from yolov1_tf.runs.cluster import is_chief
from yolov1_tf.runs.folder import Run
from yolov1_tf.runs.history import History
from yolov1_tf.training.inputs.batches import Batches
from yolov1_tf.training.learners.learner import Learner, Pace
from yolov1_tf.training.plan import Plan

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 60
VALIDATIONS = 20  # At most this many in a run, unless early stopping asks for one an epoch.
OVERHEAD = 0.08  # The share of a timed run that validation may take, and of any run that checkpoints may.


class Validation(NamedTuple):
    """`scores` returns named scores. The first of them picks the best model, and may be off by `noise` by chance."""

    scores: Callable[[], dict[str, float]]
    noise: float = 0.0
    on_best: Callable[[], None] = lambda: None  # Called when the model just scored has been kept.


class Loop:
    """Drives a learner, and calls `keep` whenever its averaged weights are the best so far."""

    def __init__(
        self,
        learner: Learner,
        batches: Batches,
        plan: Plan,
        run: Run,
        validation: Validation,
        keep: Callable[[], None],
        history: History,
    ) -> None:
        self.learner, self.batches, self.plan, self.run = learner, batches, plan, run
        self.validation, self.keep, self.history = validation, keep, history
        self.progress = Progress()
        if run.state.is_file():
            self.progress, values = load_state(run.state)
            learner.restore(values)
            plan.adopt(self.progress, self.epoch)
            if self.progress.finished:
                log.info("This run has finished. To train on, give a larger --epochs, --minutes or --patience.")
            else:
                log.info("Resuming at epoch %.1f, %.0f%% through the schedule", self.epoch, 100 * self.progress.done)
        if learner.from_chief([self.progress.step])[0] != self.progress.step:
            raise InputError(f"This machine's {run.state} is not the chief's. Share the run folder, or copy it here.")
        self.progress.limits = [plan.epochs, plan.seconds]
        self._losses: dict[str, list[float]] = defaultdict(list)
        self._validation_seconds = self._next_validation = self._earliest_checkpoint = 0.0
        self._next_checkpoint = time.monotonic() + CHECKPOINT_SECONDS / 4

    @property
    def epoch(self) -> float:
        return self.progress.step * self.batches.size / self.plan.images

    def __call__(self, started: float) -> Progress:
        """Train to the end. The time since the monotonic clock read `started` counts toward the limit."""
        progress, plan = self.progress, self.plan
        self._origin = started - progress.seconds
        stream = self.learner.stream(self.batches, progress.step)
        layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        bar = tqdm(total=1.0, initial=progress.done, bar_format=layout, disable=None, leave=False)
        with _deferred_interrupt() as interrupted, bar, logging_redirect_tqdm([logging.getLogger("yolov1_tf")]):
            compiling = True
            while not progress.finished:
                before, mark, began = progress.done, self._validation_mark(), time.monotonic()
                loss = sum(self._update(stream) for _ in range(self.learner.task.accumulation))
                self._advance(0.0 if compiling else time.monotonic() - began)
                compiling = False
                bar.set_postfix_str(f"epoch {self.epoch:.1f}, loss {loss / self.learner.task.accumulation:.2f}", False)
                bar.update(progress.done - before)
                due = self._validation_mark() > mark and time.monotonic() >= self._next_validation
                if is_chief() and (due or progress.done >= 1):
                    self._validate()
                    progress.finished = progress.done >= 1 or progress.stale >= (plan.patience or math.inf)
                progress.done, finished, stop = self.learner.from_chief(
                    [progress.done, progress.finished, interrupted.is_set()]
                )
                progress.finished = bool(finished)
                if is_chief() and (finished or stop or time.monotonic() >= self._next_checkpoint):
                    self._checkpoint()
                if stop and not finished:
                    log.warning("Stopped. Carry on with: --resume --out %s", self.run.path)
                    raise KeyboardInterrupt
        if progress.done < 1 and is_chief():
            log.info("Stopped early: no better score in %d validations.", progress.stale)
        return progress

    def _update(self, stream: Iterator) -> float:
        progress, accumulation = self.progress, self.learner.task.accumulation
        updates, position = divmod(progress.step, accumulation)
        # The average spans about the last tenth of the steps so far, until it reaches the recipe's length.
        averaging = min(self.plan.averaging, updates / (updates + 10)) if position == accumulation - 1 else 1.0
        terms = self.learner.step(next(stream), Pace(self.plan.learning_rate(progress), averaging, progress.done))
        if not math.isfinite(sum(terms.values())):
            raise self._diverged()
        progress.step += 1
        for name, value in terms.items():
            self._losses[name].append(value)
        return sum(terms.values())

    def _advance(self, step_seconds: float) -> None:
        """Move along the schedule so that it ends with the epochs, or in time for a last validation."""
        progress, plan = self.progress, self.plan
        if plan.seconds:
            reserve = min(self._validation_seconds, plan.seconds / 4)
            left = plan.seconds - (time.monotonic() - self._origin) - reserve
            progress.done = 1 - (1 - progress.done) * left / (left + step_seconds) if left > 0 else 1.0
        if plan.epochs:
            progress.done = min(1.0, max(progress.done, self.epoch / plan.epochs))

    def _validation_mark(self) -> int:
        """Return a count that rises when a validation is due."""
        marks = self.progress.done * VALIDATIONS
        if self.plan.patience:
            return int(self.epoch)
        # A timed run validates early even within its first epoch, to learn how long the last one will take.
        return int(marks if self.plan.seconds else min(self.epoch, marks))

    def _validate(self) -> None:
        progress, began = self.progress, time.monotonic()
        self._finite_state()
        scores = self.validation.scores()
        self._keep_if_best(next(iter(scores.values()), None))
        terms = {name: float(np.mean(values)) for name, values in self._losses.items()}
        self._losses.clear()
        row = {"epoch": self.epoch, "step": progress.step, "minutes": (time.monotonic() - self._origin) / 60}
        row.update(learning_rate=self.plan.learning_rate(progress), loss=sum(terms.values()))
        row.update({f"loss_{name}": value for name, value in terms.items()}, **scores)
        progress.history.append(row)
        self.history.write(progress.history)
        self._validation_seconds = time.monotonic() - began
        self._next_checkpoint = self._earliest_checkpoint
        if self.plan.seconds:
            self._next_validation = began + self._validation_seconds / OVERHEAD

    def _keep_if_best(self, score: float | None) -> None:
        """The highest of many noisy scores is mostly luck, so the schedule's end wins unless it is clearly worse."""
        progress = self.progress
        allowance = self.validation.noise if progress.done >= 1 else 0
        lead = math.inf if score is None or progress.best is None else score - progress.best
        progress.stale = 0 if lead > 0 else progress.stale + 1
        if lead >= -allowance:
            progress.best = score
            self.keep()
            self.validation.on_best()

    def _checkpoint(self) -> None:
        began = time.monotonic()
        self.progress.seconds = began - self._origin
        save_state(self.run.state, self.progress, self._finite_state())
        self._earliest_checkpoint = began + (time.monotonic() - began) / OVERHEAD
        self._next_checkpoint = max(began + CHECKPOINT_SECONDS, self._earliest_checkpoint)

    def _finite_state(self) -> list[np.ndarray]:
        values = self.learner.state()
        if not all(np.isfinite(value).all() for value in values):
            raise self._diverged()
        return values

    def _diverged(self) -> InputError:
        kept = f"{self.run.path} keeps the last good state. " if self.run.state.is_file() else ""
        return InputError(
            f"Training diverged to NaN at step {self.progress.step}. {kept}"
            f"Lower the rate: --resume --out {self.run.path} --learning-rate RATE"
        )


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Let Ctrl-C or SIGTERM wait for the end of the step, so that the state saved is whole. A second acts at once."""
    requested = threading.Event()

    def request(*_: object) -> None:
        if requested.is_set():
            raise KeyboardInterrupt
        requested.set()

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, request) for number in numbers}
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
