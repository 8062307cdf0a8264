"""Every model that can be named, as one record each."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    images_at_once: int | None = None  # The most images whose activations fit in memory together; None is any batch.
    tuning_rate: float = 1.0  # A factor on the rates of QAT and pruning.


def preset_of(architecture: str) -> Preset:
    return Preset() if architecture.startswith("edge") else Preset(8, 0.1)
