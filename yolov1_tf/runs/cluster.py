"""This process's place among several machines, as TF_CONFIG gives it."""

from __future__ import annotations

import json
import os

from yolov1_edge.errors import InputError


def in_cluster() -> bool:
    return bool(os.environ.get("TF_CONFIG"))


def is_chief() -> bool:
    """Say whether this process validates and writes: the task called chief, or else the first worker."""
    if not in_cluster():
        return True
    try:
        config = json.loads(os.environ["TF_CONFIG"])
        task = config["task"]["type"], int(config["task"]["index"])
        return task == ("chief" if "chief" in config["cluster"] else "worker", 0)
    except (ValueError, KeyError, TypeError) as error:
        example = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'
        raise InputError(f"TF_CONFIG is not valid. Unset it, or write it like {example}") from error
