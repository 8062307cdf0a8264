"""Resolving what users call a model: a file, a run folder, or a shipped name such as edge-s:float."""

from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path
from typing import Iterable

from yolov1_edge.backends import find_model
from yolov1_edge.detector import DEFAULT_IOU, Detector
from yolov1_edge.errors import InputError
from yolov1_edge.spec import ModelSpec
from yolov1_tf.models import framework
from yolov1_tf.models.presets import PRESETS

SHIPPED_FLOAT = Path(__file__).parent / "models" / "weights"


def model_path(model: str | Path) -> Path:
    shipped = {f"{path.stem}:float": path for path in SHIPPED_FLOAT.glob("*.keras")}
    if model in shipped:
        return shipped[str(model)]
    if Path(model).is_dir() and f"{model}:float" not in shipped:
        from yolov1_tf.runs.folder import BEST_MODEL  # Too slow an import for every start.

        if not (Path(model) / BEST_MODEL).is_file():
            raise InputError(f"{model} has no {BEST_MODEL}. Give a model file, or a run that has validated once.")
        return Path(model) / BEST_MODEL
    if model in PRESETS and not PRESETS[str(model)].weights and not Path(model).exists():
        raise InputError(f"{model} ships without weights. Use `yolov1 train --model {model}`, or `yolov1 import`.")
    return find_model(model)


def float_model_path(model: str | Path) -> Path:
    """Like `model_path`, where only a Keras model will do; a shipped name then means its float original."""
    path = model_path(f"{model}:float" if model in [file.stem for file in SHIPPED_FLOAT.glob("*.keras")] else model)
    if path.suffix != ".keras":
        raise InputError(f"{model} is not a Keras model. Give a run folder or the .keras file that it came from.")
    return path


def load_detector(
    model: str | Path,
    conf: float | None = None,
    iou: float = DEFAULT_IOU,
    threads: int | None = None,
    classes: Iterable[str] = (),
    delegate: str | None = None,
    tile: int | None = None,
) -> Detector:
    """Open any model as a `Detector`. Only a Keras model loads Keras."""
    path = model_path(model)
    if path.suffix != ".keras":
        with framework.silenced(2) if path.suffix == ".tflite" else nullcontext():  # LiteRT announces XNNPACK.
            return Detector(path, conf, iou, threads, classes, delegate, tile)
    if delegate:
        raise InputError(f"A delegate runs TFLite files, and {model} is a Keras model. Convert it first.")
    ModelSpec.read(path)  # Refuse a broken file before the slow import.
    if threads:
        framework.use_threads(threads)
    framework.start()
    from yolov1_tf.models.network import KerasBackend, Network

    return Detector(KerasBackend(Network.load(path)), conf, iou, classes=classes, tile=tile)
