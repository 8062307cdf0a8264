"""The one resize: half-pixel bilinear, without antialiasing, by the fastest library that is installed.

`resize_bilinear` is the definition. OpenCV and LiteRT round differently, and stay within one grey level of it.
"""

from __future__ import annotations

import threading
from functools import lru_cache
from types import ModuleType
from typing import Any

import numpy as np

from yolov1_edge.images import as_stored

_BAND = 32  # Rows at a time, so that the temporary arrays stay in the cache.
# LiteRT copies the whole image first. With this many times the result's pixels, reading only the needed rows is faster.
_MAX_LITERT_SHRINK = 50
_SOURCE, _SIZE, _RESULT = range(3)  # The tensors of LiteRT's model.
_importing = threading.Lock()
_per_thread = threading.local()  # An interpreter serves one thread.


def resizer() -> str:
    """Name the library that resizes here. A score can differ by a tenth or two of a point between them."""
    return "OpenCV" if opencv() else "LiteRT" if _litert() else "numpy"


def resize(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Return RGB `pixels` at another size, as a new contiguous array."""
    stored, order = as_stored(pixels)  # Putting the channels in order costs less after the resize.
    cv2 = opencv()
    if cv2:
        resized = cv2.resize(stored, (width, height), interpolation=cv2.INTER_LINEAR)
        if order == "RGB":
            return resized
        return cv2.cvtColor(resized, getattr(cv2, f"COLOR_{order.replace('X', 'A')}2RGB"))
    if _litert() and pixels.shape[0] * pixels.shape[1] <= _MAX_LITERT_SHRINK * height * width:
        resized = _resize_litert(stored, height, width)
    else:
        resized = resize_bilinear(stored, height, width)
    if order == "RGB":
        return resized
    return np.stack([resized[..., order.index(colour)] for colour in "RGB"], axis=2)


def resize_bilinear(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resize (height, width, channels) uint8 pixels, with weights in 256ths. It reads only the rows it needs."""
    channels = pixels.shape[2]
    rows, down = _taps(pixels.shape[0], height, 1)
    columns, across = _taps(pixels.shape[1], width, channels)
    down = down.astype(np.uint32)[..., None]
    result = np.empty((height, channels * width), np.uint8)
    for start in range(0, height, _BAND):
        band = slice(start, start + _BAND)
        lines = pixels[rows[:, band]].reshape(2, -1, channels * pixels.shape[1])
        left, right = (lines.take(columns[side], axis=2, mode="clip") * across[side] for side in (0, 1))
        top, bottom = (left + right) * down[:, band]
        result[band] = (top + bottom + 0x8000) >> 16
    return result.reshape(height, width, channels)


@lru_cache(maxsize=32)
def _taps(source: int, target: int, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the (2, target × channels) indices of each output's two taps, and their weights."""
    position = ((np.arange(target) + 0.5) * source / target - 0.5).clip(0, source - 1)
    first = position.astype(np.intp)
    taps = np.stack([first, np.minimum(first + 1, source - 1)])[..., None] * channels + np.arange(channels)
    second = np.rint(256 * (position - first)).astype(np.uint16)
    return taps.reshape(2, -1), np.stack([256 - second, second]).repeat(channels, axis=1)


def _resize_litert(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    if not hasattr(_per_thread, "interpreter_for"):
        _per_thread.interpreter_for = lru_cache(maxsize=4)(_resize_interpreter)
    interpreter = _per_thread.interpreter_for(pixels.shape, height, width)
    interpreter.tensor(_SOURCE)()[0] = pixels
    interpreter.invoke()
    return interpreter.get_tensor(_RESULT)[0]


def _resize_interpreter(shape: tuple[int, ...], height: int, width: int) -> Any:
    interpreter = _litert().Interpreter(model_content=_resize_model(height, width, shape[2]), num_threads=1)
    interpreter.resize_tensor_input(_SOURCE, (1, *shape))
    interpreter.allocate_tensors()
    return interpreter


@lru_cache(maxsize=32)
def _resize_model(height: int, width: int, channels: int) -> bytes:
    """Return a TFLite model whose one operation resizes to this size."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    def table(kind: str, **fields: Any) -> Any:
        made = getattr(schema, f"{kind}T")()
        vars(made).update(fields)
        return made

    levels = table("QuantizationParameters", scale=[1.0], zeroPoint=[0])
    image = table("Tensor", shape=[1, height, width, channels], type=schema.TensorType.UINT8, quantization=levels)
    size = table("Tensor", shape=[2], type=schema.TensorType.INT32, buffer=1)
    operation = table(
        "Operator",
        inputs=[_SOURCE, _SIZE],
        outputs=[_RESULT],
        builtinOptionsType=schema.BuiltinOptions.ResizeBilinearOptions,
        builtinOptions=table("ResizeBilinearOptions", halfPixelCenters=True),
    )
    graph = table("SubGraph", tensors=[image, size, image], inputs=[_SOURCE], outputs=[_RESULT], operators=[operation])
    code = schema.BuiltinOperator.RESIZE_BILINEAR
    model = table(
        "Model",
        version=3,
        operatorCodes=[table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code, version=3)],
        subgraphs=[graph],
        buffers=[table("Buffer"), table("Buffer", data=np.array([height, width], "<i4").view(np.uint8))],
    )
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


@lru_cache(maxsize=1)
def opencv() -> ModuleType | None:
    try:
        with _importing:  # While OpenCV loads, it stands another module in its place, which a second thread would get.
            import cv2
    except ImportError:
        return None
    return cv2


@lru_cache(maxsize=1)
def _litert() -> Any:
    """Return LiteRT's interpreter module, or None. tflite-runtime would not do: it has no fast 8-bit resize."""
    try:
        from ai_edge_litert import interpreter
    except (ImportError, OSError):
        return None
    return interpreter
