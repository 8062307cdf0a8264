"""Starting Keras quietly and at full speed."""

from __future__ import annotations

import importlib.util
import os
import platform
import sys
from contextlib import contextmanager
from functools import lru_cache
from typing import Iterator

from yolov1_edge.errors import missing_extra

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


@contextmanager
def silenced(*descriptors: int) -> Iterator[None]:
    """Discard what native code writes to these file descriptors; no setting turns all of it off."""
    sys.stdout.flush()
    sys.stderr.flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in descriptors}
    with open(os.devnull, "wb") as sink:
        for descriptor in saved:
            os.dup2(sink.fileno(), descriptor)
    try:
        yield
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        for descriptor, original in saved.items():
            os.dup2(original, descriptor)
            os.close(original)


@lru_cache(maxsize=1)
def start() -> None:
    """Import Keras. Entry points call this before they import any module that uses it."""
    backend = os.environ.get("KERAS_BACKEND", "tensorflow")
    for package in (backend, "keras"):
        if importlib.util.find_spec(package) is None:
            raise missing_extra(package, "jax" if backend == "jax" else "train")
    configure()
    with silenced(2):
        import keras  # noqa: F401


def configure() -> None:
    """Set what TensorFlow reads as it is imported, unless the user has."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if is_x86():
        # TensorFlow leaves oneDNN off on AMD and older Intel processors, where it is faster too.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def is_x86() -> bool:
    return platform.machine() in ("x86_64", "AMD64")


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and a CPU training step spends a third of its time on
    page faults. This makes the process reuse the memory instead, at the price of a higher peak."""
    import ctypes

    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, 2**31 - 1), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)


def use_threads(count: int) -> None:
    """Limit TensorFlow's threads. It takes effect only before this process has run its first network."""
    os.environ["TF_NUM_INTRAOP_THREADS"] = str(count)
    os.environ["TF_NUM_INTEROP_THREADS"] = "1"
