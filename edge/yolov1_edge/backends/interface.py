"""What every runtime offers to a detector."""

from __future__ import annotations

from pathlib import Path
from typing import Callable, Protocol, Sequence

import numpy as np

from yolov1_edge.errors import InputError
from yolov1_edge.spec import ModelSpec


class Backend(Protocol):
    """A loaded network. It need not be thread-safe."""

    name: str  # What really runs it.
    spec: ModelSpec
    output_quantization: tuple[float, int]  # Scale and zero point; (1.0, 0) for a float output.
    batch_size: int  # The most images that `run` takes.
    # Opens a single-threaded copy, where one for each core gets through many images faster than this does alone.
    twin: Callable[[], Backend] | None

    def run(self, pixels: Sequence[np.ndarray]) -> np.ndarray:
        """Map (height, width, 3) uint8 inputs to a new (images, rows, columns, channels) array."""


def check_shapes(path: Path, spec: ModelSpec, inputs: Sequence[int], outputs: Sequence[int]) -> None:
    if (list(inputs), list(outputs)) != ([1, *spec.input_hw, 3], [1, *spec.grid_hw, spec.channels]):
        raise InputError(f"The network in {path} does not match its description. Convert it again.")
