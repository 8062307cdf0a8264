"""The error for problems that the user can fix."""

from __future__ import annotations

from typing import Collection, Iterable


class InputError(ValueError):
    """A file, a setting or the installation is wrong. The message names it and the fix."""


def raise_error(error: InputError) -> None:
    raise error


def missing_extra(package: str, extra: str) -> InputError:
    return InputError(f"{package} is not installed. To add it, run this in your clone: pip install '.[{extra}]'")


def check_classes(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown_name("class", name, known)


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Return an error that suggests the nearest known name, or lists them all."""
    import difflib

    choices = list(known)
    nearest = difflib.get_close_matches(name, choices, n=1)
    advice = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices) or 'none'}."
    return InputError(f"Unknown {kind} '{name}'. {advice}")
