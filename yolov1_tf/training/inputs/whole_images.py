"""Training examples that are whole images, prepared exactly as the device would."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Sequence

import numpy as np

from yolov1_edge.preprocessing import Placement, preprocess
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.record import Record
from yolov1_tf.training.inputs.pixel_cache import PixelCache


class WholeImages:
    """Each image is decoded when it is first needed, and then kept at the input size in a file in `cache_folder`."""

    def __init__(self, records: Sequence[Record], spec: ModelSpec, cache_folder: Path | None) -> None:
        self._records, self._spec = records, spec
        self._cache = PixelCache(cache_folder)
        self._placements: dict[int, Placement] = {}

    def example(self, index: int, generator: np.random.Generator) -> tuple[np.ndarray, Record]:
        record = self._records[index]

        def decode() -> np.ndarray:
            pixels, self._placements[index] = preprocess(record.path, self._spec)
            return pixels

        pixels = self._cache.rows(index, decode, 0, self._spec.input_hw[0])
        return pixels, in_input(record, self._placements[index])

    def close(self) -> None:
        self._cache.close()


def in_input(record: Record, placement: Placement) -> Record:
    """Return the record with its boxes in fractions of the input."""
    return replace(record, size_wh=(1, 1), xyxy=placement.to_input(record.xyxy))
