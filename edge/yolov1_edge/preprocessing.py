"""The one definition of how an image becomes a network's input."""

from __future__ import annotations

from functools import lru_cache
from types import ModuleType
from typing import NamedTuple

import numpy as np

from yolov1_edge.images import ImageLike, read_image
from yolov1_edge.spec import ModelSpec

PAD_VALUE = 114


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
    pixels, size_wh = read_image(image, spec.input_hw)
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
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR)


def resize_bilinear(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Half-pixel bilinear resize without antialiasing. It reads only the rows that it needs."""
    rows, down = _taps(pixels.shape[0], height, 1)
    columns, across = _taps(pixels.shape[1], width, 3)
    corners = pixels[rows].reshape(2 * height, -1).take(columns, axis=1, mode="clip")
    left, right = corners[:, : 3 * width], corners[:, 3 * width :]
    lines = left * (1 - across) + right * across
    top, bottom = lines[:height], lines[height:]
    return (top + (bottom - top) * down[:, None] + 0.5).astype(np.uint8).reshape(height, width, 3)


@lru_cache(maxsize=32)
def _taps(source: int, target: int, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of all first taps followed by all second taps, and the second taps' weights."""
    position = ((np.arange(target) + 0.5) * source / target - 0.5).clip(0, source - 1)
    first = position.astype(np.intp)
    taps = np.concatenate([first, np.minimum(first + 1, source - 1)])
    weights = (position - first).astype(np.float32)
    return (taps[:, None] * channels + np.arange(channels)).ravel(), weights.repeat(channels)


@lru_cache(maxsize=1)
def opencv() -> ModuleType | None:
    try:
        import cv2
    except ImportError:
        return None
    return cv2
