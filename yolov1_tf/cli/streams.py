"""Keeping the process's standard streams usable, and its results clean."""

from __future__ import annotations

import ctypes
import io
import os
import sys
from contextlib import contextmanager, redirect_stdout
from typing import Iterator

_OUTPUT, _ERRORS = 1, 2


def prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # It was closed, as by `>&-`. The next file opened would get its output.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A file's name need not be valid text.


@contextmanager
def only_our_output() -> Iterator[None]:
    """Send what native libraries print to standard error. A Jetson's camera driver would otherwise spoil the JSON."""
    sys.stdout.flush()
    if os.name != "posix" or sys.stdout is not sys.__stdout__:
        yield
        return
    with open(os.dup(_OUTPUT), "w", encoding="utf-8") as results, redirect_stdout(results):
        os.dup2(_ERRORS, _OUTPUT)
        try:
            yield
        finally:
            ctypes.CDLL(None).fflush(None)
            os.dup2(results.fileno(), _OUTPUT)


def abandon_output() -> None:
    """Drop what cannot be written, as to a closed pipe. Python would try again as it exits, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
