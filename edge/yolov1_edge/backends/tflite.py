"""TFLite files under LiteRT or tflite-runtime."""

from __future__ import annotations

import ctypes
import os
from functools import partial
from pathlib import Path
from typing import Any, Callable, Sequence

import numpy as np

from yolov1_edge.backends.interface import Backend, check_shapes
from yolov1_edge.errors import InputError, missing_extra
from yolov1_edge.spec import ModelSpec

_MAX_TWIN_BYTES = 32 << 20  # Each copy repacks the weights.


def import_runtime() -> tuple[str, Any]:
    """Return the name and interpreter module of the installed runtime. LiteRT is much faster on int8."""
    try:
        from ai_edge_litert import interpreter

        return "litert", interpreter
    except ModuleNotFoundError:
        pass
    except (ImportError, OSError) as error:
        raise InputError(f"LiteRT is installed but does not load ({error}). Run: yolov1 doctor") from error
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

    def __init__(self, path: Path, spec: ModelSpec, content: bytes, threads: int, delegate: str | None = None) -> None:
        self.spec, self._path = spec, path
        self.name, runtime = import_runtime()
        self.twin: Callable[[], Backend] | None = None
        if threads > 1 and not delegate and len(content) < _MAX_TWIN_BYTES:
            self.twin = partial(type(self), path, spec, content, 1)
        delegates = [_load_delegate(runtime, delegate)] if delegate else []
        try:
            self.interpreter = runtime.Interpreter(
                model_content=content, num_threads=threads, experimental_delegates=delegates
            )
            # XNNPACK only joins when tensors are allocated, so a delegated part here is the user's delegate's.
            taken = delegate and any(step["op_name"] == "DELEGATE" for step in self.interpreter._get_ops_details())
            self.interpreter.allocate_tensors()
            (source,), results = self.interpreter.get_input_details(), self.interpreter.get_output_details()
        except (ValueError, RuntimeError) as error:
            raise InputError(f"{self.name} cannot load {path} ({error}). Convert or copy it again.") from error
        if delegate:
            if not taken:
                raise InputError(f"The delegate {delegate} takes no part of {path}. Omit it, or use a model it runs.")
            self.name += f"+{Path(delegate).name}"
        self._input = self.interpreter.tensor(source["index"])
        self._connect(path, source, results)

    def _connect(self, path: Path, source: dict[str, Any], results: list[dict[str, Any]]) -> None:
        """Check the file's input and outputs, and note what `run` needs of them."""
        result = results[0]
        check_shapes(path, self.spec, source["shape"], result["shape"])
        self._integer = source["dtype"] == np.int8
        self._output_index = result["index"]
        self.output_quantization = result["quantization"] if self._integer else (1.0, 0)

    def run(self, pixels: Sequence[np.ndarray]) -> np.ndarray:
        if self._integer:  # Conversion fixes scale 1/255 and zero point -128, so quantizing flips one bit.
            np.bitwise_xor(pixels[0], 128, out=self._input()[0].view(np.uint8))
        else:
            np.multiply(pixels[0], np.float32(1 / 255), out=self._input()[0])
        self._invoke()
        return self.interpreter.get_tensor(self._output_index)

    def _invoke(self) -> None:
        try:
            self.interpreter.invoke()
        except RuntimeError as error:  # A damaged file from before the checksum may load, and fail only here.
            raise InputError(f"{self.name} cannot run {self._path} ({error}). Convert or copy it again.") from error


def _load_delegate(runtime: Any, library: str) -> Any:
    # The runtime's own failure prints a traceback from a destructor, so the library is tried here first.
    library = os.path.abspath(library) if os.path.isfile(library) else library
    try:
        ctypes.CDLL(library).tflite_plugin_create_delegate  # noqa: B018
        return runtime.load_delegate(library)
    except (OSError, AttributeError, ValueError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"Cannot load the delegate {library} ({reason}). Check its path and its device.") from error
