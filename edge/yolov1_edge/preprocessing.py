"""The one definition of how an image becomes a network's input."""

from __future__ import annotations

from functools import lru_cache
from types import ModuleType
from typing import NamedTuple

import numpy as np

from yolov1_edge.images import ImageLike, Picture, read_image
from yolov1_edge.spec import ModelSpec

PAD_VALUE = 114
_BAND = 32  # Rows at a time, so that the temporary arrays stay in the cache.


class Placement(NamedTuple):
    """Where an image of `size_wh` pixels lies in the input: its corner and extent, in fractions of the input."""

    size_wh: tuple[int, int]
    corner_xy: tuple[float, float] = (0.0, 0.0)
    extent_wh: tuple[float, float] = (1.0, 1.0)

    def to_input(self, xyxy: np.ndarray) -> np.ndarray:
        """Map (n, 4) boxes from image pixels to fractions of the input."""
        return xyxy / (self.size_wh * 2) * (self.extent_wh * 2) + self.corner_xy * 2

    def to_image(self, xyxy: np.ndarray) -> np.ndarray:
        """Map (n, 4) boxes from fractions of the input to image pixels, clipped to the image."""
        return ((xyxy - self.corner_xy * 2) / (self.extent_wh * 2)).clip(0, 1) * (self.size_wh * 2)


def preprocess(image: ImageLike, spec: ModelSpec) -> tuple[np.ndarray, Placement]:
    """Return the (height, width, 3) uint8 input for `image`, and where the image lies in it."""
    return fit(read_image(image, spec.input_hw), spec)


def fit(picture: Picture, spec: ModelSpec) -> tuple[np.ndarray, Placement]:
    """The part of `preprocess` that follows decoding."""
    pixels, size_wh = picture
    height, width = spec.input_hw
    if spec.resize == "stretch":
        return resize(pixels, height, width), Placement(size_wh)
    scale = min(width / size_wh[0], height / size_wh[1])
    inner_width, inner_height = (max(1, round(side * scale)) for side in size_wh)
    left, top = (width - inner_width) // 2, (height - inner_height) // 2
    canvas = np.full((height, width, 3), PAD_VALUE, np.uint8)
    canvas[top : top + inner_height, left : left + inner_width] = resize(pixels, inner_height, inner_width)
    return canvas, Placement(size_wh, (left / width, top / height), (inner_width / width, inner_height / height))


def resize(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resize with OpenCV where it is installed, which agrees with `resize_bilinear` to one grey level."""
    cv2 = opencv()
    if cv2 is None:
        return resize_bilinear(pixels, height, width)
    if pixels.strides[2] == -1:  # `bgr[..., ::-1]`, which OpenCV would copy whole.
        return cv2.cvtColor(resize(pixels[..., ::-1], height, width), cv2.COLOR_BGR2RGB)
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR)


def resize_bilinear(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Half-pixel bilinear resize without antialiasing, with weights in 256ths. It reads only the rows it needs."""
    if pixels.strides[2] == -1:
        return resize_bilinear(pixels[..., ::-1], height, width)[..., ::-1]
    rows, down = _taps(pixels.shape[0], height, 1)
    columns, across = _taps(pixels.shape[1], width, 3)
    down = down.astype(np.uint32)[..., None]
    result = np.empty((height, 3 * width), np.uint8)
    for start in range(0, height, _BAND):
        band = slice(start, start + _BAND)
        lines = pixels[rows[:, band]].reshape(2, -1, 3 * pixels.shape[1])
        left, right = (lines.take(columns[side], axis=2, mode="clip") * across[side] for side in (0, 1))
        top, bottom = (left + right) * down[:, band]
        result[band] = (top + bottom + 0x8000) >> 16
    return result.reshape(height, width, 3)


@lru_cache(maxsize=32)
def _taps(source: int, target: int, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the (2, target × channels) indices of each output's two taps, and their weights."""
    position = ((np.arange(target) + 0.5) * source / target - 0.5).clip(0, source - 1)
    first = position.astype(np.intp)
    taps = np.stack([first, np.minimum(first + 1, source - 1)])[..., None] * channels + np.arange(channels)
    second = np.rint(256 * (position - first)).astype(np.uint16)
    return taps.reshape(2, -1), np.stack([256 - second, second]).repeat(channels, axis=1)


@lru_cache(maxsize=1)
def opencv() -> ModuleType | None:
    try:
        import cv2
    except ImportError:
        return None
    return cv2
