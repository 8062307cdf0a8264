"""From a trained model to a checked, self-describing file for a device. Importing this starts no framework."""

from __future__ import annotations

import importlib.util
import os
from pathlib import Path

from yolov1_edge.errors import InputError, missing_extra
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.reading import Data, as_sources
from yolov1_tf.export.images import choose_images
from yolov1_tf.export.method import DEFAULT_MAX_DROP, Method
from yolov1_tf.loading import SHIPPED_FLOAT, float_model_path
from yolov1_tf.models import framework
from yolov1_tf.parsing.values import width_and_height


def convert(
    model: str | Path,
    precision: str = "int8",
    data: Data = (),
    split: str | None = None,
    out: str | Path | None = None,
    qat: bool = False,
    prune: float = 0.0,
    steps: int | None = None,
    *,
    standalone: bool = False,
    size: str | int | None = None,
    max_drop: float = DEFAULT_MAX_DROP,
) -> Path:
    """Write the file, by default beside the model, and return its path. A file that fails its check replaces nothing.

    The arguments are the options of `yolov1 convert`. `size` is a number of pixels, or text such as "320x240".
    """
    method = Method(precision, qat, prune, steps, standalone, _size_wh(size), max_drop)
    source = float_model_path(model)
    spec, target = ModelSpec.read(source), _target(source, method, out)
    if standalone and spec.tile:
        raise InputError(
            f"{source} was trained on tiles {spec.tile} pixels wide. Other programs shrink the whole image instead of "
            "cutting it up, so they would miss its objects. Omit --standalone, or train without tiles."
        )
    _check_installed(method)
    images = choose_images(source, spec, as_sources(data), split, method.needs_examples)

    framework.keep_freed_memory()
    framework.start()
    from yolov1_tf.export.converter import write_checked

    write_checked(source, target, method, images)
    return target


def _size_wh(size: str | int | None) -> tuple[int, int] | None:
    try:
        return None if size is None else width_and_height(size)
    except InputError as error:
        raise InputError(f"The size '{size}' cannot be used: {error}.") from None


def _target(source: Path, method: Method, out: str | Path | None) -> Path:
    suffix, words = (".onnx", method.words[1:]) if method.precision == "onnx" else (".tflite", method.words)
    if not out:
        folder = Path() if source.parent == SHIPPED_FLOAT else source.parent
        return folder / ("-".join([source.stem, *words]) + suffix)
    if Path(out).suffix != suffix or Path(out).is_dir():
        raise InputError(f"--out must name a file that ends in {suffix}, and {out} does not.")
    return Path(out)


def _check_installed(method: Method) -> None:
    if os.environ.get("KERAS_BACKEND", "tensorflow") != "tensorflow":
        raise InputError("Conversion needs TensorFlow. Run it with KERAS_BACKEND=tensorflow.")
    extras: dict[str, str] = {}
    if method.tunes:
        extras.update(tensorflow_model_optimization="optimize", tf_keras="optimize")
    if method.precision == "onnx":
        extras.update(onnx="onnx", onnxruntime="onnx")
    for package, extra in extras.items():
        if importlib.util.find_spec(package) is None:
            raise missing_extra(package, extra)
