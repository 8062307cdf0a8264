"""TFLite files under LiteRT or tflite-runtime."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence

import numpy as np

from yolov1_edge.errors import InputError, missing_extra
from yolov1_edge.spec import ModelSpec


def import_runtime() -> tuple[str, Any]:
    """Return the name and interpreter module of the installed runtime. LiteRT is much faster on int8."""
    try:
        from ai_edge_litert import interpreter

        return "litert", interpreter
    except ImportError:
        pass
    try:
        from tflite_runtime import interpreter as older
    except ImportError:
        advice = "On Python 3.8 or a 32-bit system, use '.[tflite]'."
        raise InputError(f"{missing_extra('A TFLite runtime', 'litert')}. {advice}") from None
    if not np.__version__.startswith("1."):
        raise InputError(f"tflite-runtime does not work with numpy {np.__version__}. Run: pip install 'numpy<2'")
    return "tflite-runtime", older


class TFLiteBackend:
    batch_size = 1

    def __init__(self, path: Path, threads: int) -> None:
        self.spec = ModelSpec.read(path)
        self.name, runtime = import_runtime()
        try:
            self.interpreter = runtime.Interpreter(model_content=path.read_bytes(), num_threads=threads)
            self.interpreter.allocate_tensors()
            (source,), (result,) = self.interpreter.get_input_details(), self.interpreter.get_output_details()
        except (ValueError, RuntimeError) as error:
            raise InputError(f"{self.name} cannot load {path} ({error}). Convert or copy it again.") from error
        expected = [1, *self.spec.input_hw, 3], [1, *self.spec.grid_hw, self.spec.channels]
        if (source["shape"].tolist(), result["shape"].tolist()) != expected:
            raise InputError(f"The network in {path} does not match its description. Convert it again.")
        self._input = self.interpreter.tensor(source["index"])
        self._integer = source["dtype"] == np.int8
        self._output_index = result["index"]
        self.output_quantization = result["quantization"] if self._integer else (1.0, 0)

    def run(self, pixels: Sequence[np.ndarray]) -> np.ndarray:
        if self._integer:  # Conversion fixes scale 1/255 and zero point -128, so quantizing flips one bit.
            np.bitwise_xor(pixels[0], 128, out=self._input()[0].view(np.uint8))
        else:
            np.multiply(pixels[0], np.float32(1 / 255), out=self._input()[0])
        self.interpreter.invoke()
        return self.interpreter.get_tensor(self._output_index)
