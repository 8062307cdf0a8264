"""Counts and lists as they read in a sentence."""

from __future__ import annotations

from typing import Collection

_MOST_LISTED = 25


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Collection[str]) -> str:
    shown = sorted(names)[:_MOST_LISTED]
    if len(names) > len(shown):
        shown.append(f"{len(names) - len(shown)} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
