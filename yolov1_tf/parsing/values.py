"""Checking a value that a user typed, as a flag or in YAML."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Any, Callable

from yolov1_edge.errors import InputError

Parser = Callable[[Any], Any]


def number(kind: type, low: float, high: float = math.inf) -> Parser:
    def parse(value: Any) -> Any:
        try:
            result = float(value)
        except (TypeError, ValueError):
            result = math.nan
        if not (math.isfinite(result) and low <= result <= high and kind(result) == result):
            span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            raise InputError(f"expected a {'whole ' if kind is int else ''}number {span}")
        return kind(result)

    return parse


def text(value: Any) -> str:
    if not isinstance(value, (str, Path)):
        raise InputError("expected one name or path")
    return str(value)


def texts(value: Any) -> tuple[str, ...]:
    return tuple(map(text, value if isinstance(value, (list, tuple)) else [value]))


def one_of(*choices: str) -> Parser:
    def parse(value: Any) -> str:
        if text(value) not in choices:
            raise InputError(f"expected one of {', '.join(choices)}")
        return str(value)

    return parse


def switch(value: Any) -> bool:
    word = str(value).lower() if isinstance(value, (str, int)) else ""
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise InputError("expected true or false")
    return word in ("true", "yes", "on", "1")


def address(value: Any) -> tuple[str, int]:
    match = re.fullmatch(r"(?:([\w.-]+):)?(\d{1,5})", text(value))
    if not match or int(match[2]) > 65535:
        raise InputError("expected PORT or HOST:PORT")
    return match[1] or "127.0.0.1", int(match[2])


def width_and_height(value: Any) -> tuple[int, int]:
    sides = [int(side) for side in input_size(value).split("x")]
    return sides[0], sides[-1]


def input_size(value: Any) -> str:
    match = re.fullmatch(r"(\d+)(?:\s*[x×X]\s*(\d+))?", str(value) if isinstance(value, (str, int)) else "")
    if not match or not all(32 <= int(side) <= 4096 for side in match.groups() if side):
        raise InputError("expected N or WIDTHxHEIGHT, from 32 to 4096 pixels")
    return "x".join(filter(None, match.groups()))
