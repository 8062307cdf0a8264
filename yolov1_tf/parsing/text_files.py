"""Reading users' text, JSON and YAML files within stated limits."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import yaml

from yolov1_edge.errors import InputError

MAX_ANNOTATION_BYTES = 4 << 20  # One image's labels, or a class list.
MAX_COLLECTION_BYTES = 1 << 30  # A file that covers a whole data set.
MAX_YAML_BYTES = 1 << 20
MAX_NESTING = 32


def read_bytes(path: Path, limit: int = MAX_ANNOTATION_BYTES) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > limit:
                raise InputError(f"{path} is over the limit of {limit >> 20} MiB for such a file. Split it up.")
            return file.read()
    except OSError as error:
        raise _unreadable(path, error) from error


def read_text(path: Path, limit: int = MAX_ANNOTATION_BYTES) -> str:
    """Read UTF-8, or the UTF-16 that Windows tools write, with or without a byte-order mark."""
    content = read_bytes(path, limit)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from error


def read_loosely(path: Path, length: int | None = None) -> str:
    """Return a file that may not be text at all, or its first `length` bytes, to see what kind of file it is."""
    content = read_bytes(path, MAX_COLLECTION_BYTES) if length is None else _read_start(path, length)
    return content.decode(json.detect_encoding(content), "replace")


def _read_start(path: Path, length: int) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(length)
    except OSError as error:
        raise _unreadable(path, error) from error


def read_json(path: Path) -> Any:
    text = read_text(path, MAX_COLLECTION_BYTES)
    try:
        return json.loads(text)
    except RecursionError:
        raise InputError(f"{path} is nested too deeply. Export it again.") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON ({error.msg}). Export it again.") from error
    except ValueError as error:  # Python refuses to read a whole number of thousands of digits.
        raise InputError(f"{path} holds a number that is far too long. Export it again.") from error


def read_lines(path: Path) -> list[str]:
    """Return the lines that are not blank, stripped."""
    return [line.strip() for line in read_text(path, MAX_COLLECTION_BYTES).splitlines() if line.strip()]


def read_yaml(path: Path) -> dict[str, Any]:
    """Read a YAML mapping. Every scalar stays text, so a class called `no` or `007` keeps its name."""
    text = read_text(path, MAX_YAML_BYTES)
    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING:
                raise InputError(f"{path} nests over {MAX_NESTING} levels deep. Flatten it.")
            if getattr(event, "tag", None):
                raise InputError(f"{path} has a YAML tag, which is never run. Write plain values.")
        content = yaml.load(text, yaml.BaseLoader) or {}
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}. Correct that line.") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `key: value` lines.")
    return content


def _unreadable(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.")
