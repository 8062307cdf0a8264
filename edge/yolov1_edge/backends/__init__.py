"""Finding a model file, and opening it with the runtime that it needs."""

from __future__ import annotations

import os
from pathlib import Path

from yolov1_edge.addresses import shown
from yolov1_edge.backends.interface import Backend
from yolov1_edge.errors import InputError
from yolov1_edge.parallel import core_count
from yolov1_edge.spec import ModelSpec

SHIPPED = Path(__file__).parent.parent / "weights"


def find_model(model: str | os.PathLike[str]) -> Path:
    """Return the file that a path or a shipped model's name stands for."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.tflite"))}
    path = shipped.get(model, Path(model)) if isinstance(model, str) else Path(model)
    if not path.is_file():
        names = ", ".join(shipped)
        raise InputError(f"{shown(model)} is not a model file. Give its path, or a shipped model: {names}.")
    return path


def open_backend(model: str | os.PathLike[str], threads: int | None = None, delegate: str | None = None) -> Backend:
    if threads is not None and threads < 1:
        raise InputError(f"threads must be 1 or more, not {threads}.")
    if os.fspath(model).endswith((".keras", ":float")):
        raise InputError(
            f"{shown(model)} is a Keras model. Convert it with `yolov1 convert`, "
            "or open it with yolov1_tf.loading.load_detector."
        )
    path, threads = find_model(model), threads or min(core_count(), 4)
    if path.suffix.lower() == ".onnx":
        if delegate:
            raise InputError(f"A delegate runs TFLite files, and {path} is ONNX. Omit the delegate.")
        from yolov1_edge.backends.onnx import OnnxBackend

        return OnnxBackend(path, threads)
    from yolov1_edge.backends.standalone import StandaloneBackend
    from yolov1_edge.backends.tflite import TFLiteBackend

    spec = ModelSpec.read(path)
    return (StandaloneBackend if spec.standalone else TFLiteBackend)(path, spec, path.read_bytes(), threads, delegate)
