"""TFLite files from `yolov1 convert --standalone`, which take pixels as they are and give finished detections."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence

import numpy as np

from yolov1_edge.backends.tflite import TFLiteBackend
from yolov1_edge.errors import InputError


class StandaloneBackend(TFLiteBackend):
    def _connect(self, path: Path, source: dict[str, Any], results: list[dict[str, Any]]) -> None:
        if list(source["shape"]) != [1, *self.spec.input_hw, 3] or source["dtype"] != np.uint8 or len(results) != 4:
            raise InputError(f"The network in {path} does not match its description. Convert it again.")
        self._outputs = [result["index"] for result in results[:3]]  # The count is not needed: spare rows score 0.
        self.output_quantization = (1.0, 0)

    def run(self, pixels: Sequence[np.ndarray]) -> np.ndarray:
        """Return (1, rows, 6): top, left, bottom and right in fractions of the input, then the class and the score."""
        self._input()[0] = pixels[0]
        self._invoke()
        return np.dstack([self.interpreter.get_tensor(index) for index in self._outputs])
