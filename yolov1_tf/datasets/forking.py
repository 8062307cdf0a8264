"""Spreading pure-Python parsing over the cores, which threads cannot do."""

from __future__ import annotations

import multiprocessing
import signal
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import Any, Callable, TypeVar

from yolov1_edge.parallel import core_count

Result = TypeVar("Result")
_SLICE = 1000
_inherited: list[Callable[[slice], Any]] = []


def map_slices(function: Callable[[slice], Result], count: int) -> list[Result]:
    """Call `function` on consecutive slices of `range(count)`, in forked processes where that is safe and pays."""
    slices = [slice(start, start + _SLICE) for start in range(0, count, _SLICE)]
    # Spawning would run the user's script again, and a framework's threads do not survive a fork.
    safe = sys.platform == "linux" and sys.modules.keys().isdisjoint(("tensorflow", "jax"))
    workers = min(core_count(), len(slices) // 2, 8)
    if not safe or workers < 2:
        return [function(each) for each in slices]
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _adopt, (function,)) as pool:
        return list(pool.map(_call, slices))


def _adopt(function: Callable[[slice], Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent reports Ctrl-C.
    _inherited.append(function)


def _call(rows: slice) -> Any:
    return _inherited[0](rows)
