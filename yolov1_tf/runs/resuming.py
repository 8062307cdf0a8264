"""What a resumed run keeps, and what it may change."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Sequence

from yolov1_edge.errors import InputError
from yolov1_tf.runs.folder import Run
from yolov1_tf.runs.settings import FOLDER_SETTINGS, Settings

_LIMITS = ("epochs", "minutes")
_MAY_CHANGE = (*_LIMITS, *FOLDER_SETTINGS, "learning_rate", "patience", "tensorboard", "precision")


def resumed_settings(run: Run, asked: Settings, given: Sequence[str]) -> Settings:
    """Return the run's settings with the `given` ones of `asked`.

    A new limit replaces both of the old ones. New folders only say where the run's own images are now.
    """
    saved = run.settings
    for key in given:
        if key not in _MAY_CHANGE and getattr(asked, key) != getattr(saved, key):
            raise InputError(
                f"A resumed run cannot change its {key}. Omit it, or start anew with --weights {run.path}."
            )
    for key in FOLDER_SETTINGS:
        for source in () if key in given else getattr(saved, key):
            if not os.path.exists(source):
                raise InputError(f"{run.path} was trained on {source}, which is gone. Give its new place with --{key}.")
    changed = [*given, *_LIMITS] if set(given) & set(_LIMITS) else given
    return replace(saved, **{key: getattr(asked, key) for key in changed})
