"""The one definition of how an image becomes a network's input."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from yolov1_edge.images import ImageLike, Picture, read_image
from yolov1_edge.resizing import resize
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
