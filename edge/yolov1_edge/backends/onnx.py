"""ONNX files under onnxruntime, on TensorRT or CUDA where it has them."""

from __future__ import annotations

import ctypes.util
import hashlib
import logging
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, Callable, Sequence

import numpy as np

from yolov1_edge import checksum
from yolov1_edge.backends.interface import Backend, check_shapes
from yolov1_edge.errors import InputError, missing_extra
from yolov1_edge.spec import SPEC_NAME, ModelSpec

log = logging.getLogger(__name__)

TENSORRT, CUDA, CPU = "TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"
_NAMES = {TENSORRT: "onnxruntime-tensorrt", CUDA: "onnxruntime-cuda", CPU: "onnxruntime-cpu"}
_FATAL_ONLY = 4


class OnnxBackend:
    batch_size = 1
    output_quantization = (1.0, 0)
    twin: Callable[[], Backend] | None = None

    def __init__(self, path: Path, threads: int) -> None:
        try:
            import onnxruntime
        except ImportError:
            raise InputError(f"{missing_extra('onnxruntime', 'onnx')}. A Jetson needs NVIDIA's build.") from None
        checksum.verify(path)
        content = path.read_bytes()  # Given a path, the runtime would also read any files that the model names.
        wanted = [provider for provider in _NAMES if provider in onnxruntime.get_available_providers()]
        try:
            self._session = _start(onnxruntime, content, wanted, threads)
            (source,), (result,) = self._session.get_inputs(), self._session.get_outputs()
        except Exception as error:  # The runtime's errors share no base class.
            raise InputError(f"onnxruntime cannot load {path} ({error}). Convert or copy it again.") from error
        self._session.disable_fallback()  # Or a later failure would move to the CPU under the GPU's name.
        self.name = _NAMES[self._session.get_providers()[0]]
        if self.name != _NAMES[wanted[0]]:
            log.warning("%s did not start, so %s runs the model.", _NAMES[wanted[0]], self.name)
        description = self._session.get_modelmeta().custom_metadata_map.get(SPEC_NAME)
        if description is None:
            raise InputError(f"{path} is not a yolov1 model. Make one with `yolov1 convert --onnx`.")
        self.spec = ModelSpec.from_json(description, path)
        check_shapes(path, self.spec, source.shape, result.shape)
        self._input = source.name

    def run(self, pixels: Sequence[np.ndarray]) -> np.ndarray:
        try:
            return self._session.run(None, {self._input: pixels[0][None] * np.float32(1 / 255)})[0]
        except Exception as error:
            raise InputError(f"{self.name} failed while running the model ({error}). Run: yolov1 doctor") from error


def _start(runtime: Any, content: bytes, wanted: Sequence[str], threads: int) -> Any:
    """Return a session on the first provider that starts."""
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, _FATAL_ONLY
    try:
        providers = [(name, _tensorrt_options(content, runtime) if name == TENSORRT else {}) for name in wanted]
        # The runtime's own fallback prints to standard output, and older releases cannot turn it off.
        with redirect_stdout(sys.stderr):
            return runtime.InferenceSession(content, options, providers, enable_fallback=False)
    except Exception as error:
        if len(wanted) == 1:
            raise
        log.warning("%s failed: %s", _NAMES[wanted[0]], " ".join(str(error).split()))
        return _start(runtime, content, wanted[1:], threads)


def _tensorrt_options(content: bytes, runtime: Any) -> dict[str, Any]:
    """An engine suits only the weights and the libraries that built it, but the runtime would reuse it for any.

    So each combination gets a folder. The runtime itself puts the GPU's kind in the engine's name.
    """
    key = f"{hashlib.sha256(content).hexdigest()[:16]}-onnxruntime-{runtime.__version__}-tensorrt-{_tensorrt_version()}"
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "yolov1" / "tensorrt" / key
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        log.info("Building a TensorRT engine in %s. This takes minutes, once.", folder)
    return {"trt_fp16_enable": True, "trt_engine_cache_enable": True, "trt_engine_cache_path": str(folder)}


def _tensorrt_version() -> str:
    library = ctypes.util.find_library("nvinfer")
    return str(ctypes.CDLL(library).getInferLibVersion()) if library else "unknown"
