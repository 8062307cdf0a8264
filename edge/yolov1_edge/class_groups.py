"""Choosing the classes to report, and merging several into one, as in "vehicle=car+bus"."""

from __future__ import annotations

from typing import Iterable, Sequence

import numpy as np

from yolov1_edge.errors import InputError, unknown_name


class ClassGroups:
    """The classes that a detector reports. Each is a group of one or more of the model's classes.

    `names` lists the model's classes and then any new names, so that a class keeps its id whatever is chosen.
    `ids` gives each group's position in `names`.
    """

    def __init__(self, known: Sequence[str], choices: Iterable[str] = ()) -> None:
        known_ids = {name: class_id for class_id, name in enumerate(known)}
        groups: dict[str, set[int]] = {}
        for choice in choices:
            name, members = _parse(choice, known_ids)
            groups.setdefault(name, set()).update(known_ids[member] for member in members)
        self.names = (*known, *(name for name in groups if name not in known_ids))
        chosen = [(class_id, sorted(groups[name])) for class_id, name in enumerate(self.names) if name in groups]
        self.ids = np.array([class_id for class_id, _ in chosen] or range(len(known)))
        self._members = np.array([member for _, members in chosen for member in members], int)
        self._starts = np.cumsum([0, *(len(members) for _, members in chosen[:-1])])

    def probabilities(self, classes: np.ndarray) -> np.ndarray:
        """Map (boxes, the model's classes) to (boxes, groups). A car or a bus is a vehicle, so their chances add up."""
        if not len(self._members):
            return classes
        return np.add.reduceat(classes.take(self._members, axis=1), self._starts, axis=1)


def _parse(choice: str, known: dict[str, int]) -> tuple[str, list[str]]:
    """Return a group's name and members. A model's own class name always wins, whatever signs it holds."""
    if choice in known:
        return choice, [choice]
    name, has_name, members = (part.strip() for part in str(choice).partition("="))
    if not has_name:
        return name, _split_members(name, known)
    if not name or not members:
        raise InputError(f"'{choice}' is not a class or a group of classes. Write a group like vehicle=car+bus.")
    return name, _split_members(members, known)


def _split_members(text: str, known: dict[str, int]) -> list[str]:
    """Split at each plus sign that is not part of a class's name, so that "c+++java" is c++ and java."""
    pieces, members = text.split("+"), []
    longest = 1 + max(name.count("+") for name in known)
    while pieces:
        for count in range(longest, 0, -1):
            member = "+".join(pieces[:count]).strip()
            if member in known:
                break
        else:
            raise unknown_name("class", member, known)
        members.append(member)
        del pieces[:count]
    return members
