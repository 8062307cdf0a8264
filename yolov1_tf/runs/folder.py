"""The run folder: where its files are, and how one is claimed without ever overwriting another."""

from __future__ import annotations

import itertools
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from yolov1_edge.atomic import write_text
from yolov1_edge.errors import InputError
from yolov1_tf.runs.image_lists import read_image_lists
from yolov1_tf.runs.settings import Settings, read_options

RUNS = Path("runs")
BEST_MODEL = "best.keras"
SETTINGS_FILE = "settings.yaml"


@dataclass(frozen=True)
class Run:
    path: Path

    @property
    def best(self) -> Path:
        return self.path / BEST_MODEL

    @property
    def last(self) -> Path:
        return self.path / "last.keras"

    @property
    def start(self) -> Path:
        """The untrained network, kept until there is a best one, so that any later release can resume the run."""
        return self.path / "start.keras"

    @property
    def kept(self) -> Path:
        """With --keep, a copy of the starting model, whose head goes into each file that the run saves."""
        return self.path / "kept.keras"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def state(self) -> Path:
        return self.path / "state.npz"

    @property
    def split_file(self) -> Path:
        return self.path / "split.json"

    @property
    def started(self) -> bool:
        return (self.path / SETTINGS_FILE).is_file()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep a second trainer out, and clear away what a killed one was writing."""
        from filelock import FileLock, Timeout

        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout:
            raise InputError(f"Another process is training {self.path}. Stop it, or choose another --out.") from None
        with lock:
            for draft in self.path.glob(".*.partial.*"):
                draft.unlink()
            yield

    @property
    def settings(self) -> Settings:
        if not self.started:
            raise InputError(f"{self.path} is not a run: it has no {SETTINGS_FILE}. Name the run's folder.")
        return Settings(**read_options(self.path / SETTINGS_FILE))

    def save_settings(self, settings: Settings) -> None:
        write_text(self.path / SETTINGS_FILE, settings.to_yaml())

    @property
    def split(self) -> dict[str, list[str]] | None:
        """The images under "train" and "validation", once training has chosen them."""
        return read_image_lists(self.split_file) if self.split_file.is_file() else None

    @classmethod
    def newest(cls, holding: str = BEST_MODEL) -> Run:
        files = list(RUNS.glob(f"*/{holding}"))
        if not files:
            raise InputError(f"There is no run under {RUNS}/. Name one, or make one with `yolov1 train`.")
        return cls(max(files, key=lambda file: file.stat().st_mtime).parent)


def check_unused(folder: Path, advice: str = "Choose another --out.") -> None:
    if folder.exists() and (not folder.is_dir() or any(not path.name.startswith(".") for path in folder.iterdir())):
        raise InputError(f"{folder} already exists, and is never overwritten. {advice}")


def numbered_folder(base: Path) -> Path:
    """Create the first of `base`, `base-2`, `base-3` ... that does not exist."""
    for number in itertools.count(1):
        folder = base if number == 1 else base.with_name(f"{base.name}-{number}")
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return folder
