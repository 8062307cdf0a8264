"""The steps of an ONNX graph as plain data, so that an operation can describe itself without the onnx package."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np


class Step(NamedTuple):
    kind: str
    inputs: list[str]
    output: str
    attributes: dict[str, Any]


class OnnxGraph:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.constants: dict[str, np.ndarray] = {}

    def add(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Append an operation and name its output. An input is a name, an array, or a tuple of whole numbers."""
        output = f"{kind}_{len(self.steps)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.steps.append(Step(kind, names, output, attributes))
        return output

    def channels_first(self, x: str) -> str:
        return self.add("Transpose", x, perm=(0, 3, 1, 2))

    def channels_last(self, x: str) -> str:
        return self.add("Transpose", x, perm=(0, 2, 3, 1))

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants[name] = np.asarray(value, np.int64 if isinstance(value, tuple) else None)
        return name
