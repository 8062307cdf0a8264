"""Cutting a large image into overlapping tiles, so that its small objects reach the network large enough to see."""

from __future__ import annotations

import math
import os

import numpy as np

from yolov1_edge.errors import InputError
from yolov1_edge.images import ImageLike, open_image, read_image, turn_of
from yolov1_edge.preprocessing import PAD_VALUE, Placement, fit, preprocess
from yolov1_edge.resizing import resize
from yolov1_edge.spec import MIN_TILE, ModelSpec

MAX_TILE = 65536
MAX_TILES = 1000
OVERLAP = 0.1  # The least share of a tile that its neighbour sees too.


class Tiling:
    """How an image of `size_wh` is cut into tiles that are `tile` of its pixels wide, and shaped like the input.

    The image is resized once, to `scaled_wh`, where a tile is exactly as large as the input.
    """

    def __init__(self, size_wh: tuple[int, int], input_hw: tuple[int, int], tile: int) -> None:
        self.size_wh, self.input_hw, self.tile = size_wh, input_hw, tile
        scale = input_hw[1] / tile
        self.scaled_wh = max(1, round(size_wh[0] * scale)), max(1, round(size_wh[1] * scale))
        # An image that is narrower or lower than a tile is padded, so that its objects keep their scale.
        self.padded_hw = max(self.scaled_wh[1], input_hw[0]), max(self.scaled_wh[0], input_hw[1])
        self._rows, self._columns = map(_tiles_along, self.padded_hw, input_hw)
        self.count = self._rows * self._columns

    def check(self, name: object) -> None:
        """Refuse the image of this `name` if it has too many tiles."""
        if self.count > MAX_TILES:
            raise InputError(
                f"{name} is {self.size_wh[0]}×{self.size_wh[1]}, so tiles of {self.tile} pixels would cut it into "
                f"{self.count:,} pieces. The limit is {MAX_TILES:,}. Use larger tiles."
            )

    def corners(self) -> list[tuple[int, int]]:
        """Return each tile's (left, top) in the scaled image. They are evenly spaced, from edge to edge."""
        tops = np.linspace(0, self.padded_hw[0] - self.input_hw[0], self._rows).tolist()
        lefts = np.linspace(0, self.padded_hw[1] - self.input_hw[1], self._columns).tolist()
        return [(round(left), round(top)) for top in tops for left in lefts]

    def scaled(self, pixels: np.ndarray) -> np.ndarray:
        """Resize and pad the image's pixels to `padded_hw`."""
        width, height = self.scaled_wh
        scaled = resize(pixels, height, width)
        if (height, width) == self.padded_hw:
            return scaled
        padding = (0, self.padded_hw[0] - height), (0, self.padded_hw[1] - width), (0, 0)
        return np.pad(scaled, padding, constant_values=PAD_VALUE)

    def placement(self, left: int, top: int) -> Placement:
        """Return where the image lies, seen from the tile with this corner. Most of it is outside the input."""
        height, width = self.input_hw
        extent_wh = self.scaled_wh[0] / width, self.scaled_wh[1] / height
        return Placement(self.size_wh, (-left / width, -top / height), extent_wh)


def check_tile(tile: int) -> int:
    if not isinstance(tile, (int, np.integer)) or not (tile == 0 or MIN_TILE <= tile <= MAX_TILE):
        raise InputError(f"Expected a tile of {MIN_TILE} to {MAX_TILE} whole pixels, or 0 for none, not {tile!r}.")
    return int(tile)


def network_inputs(image: ImageLike, spec: ModelSpec, tile: int) -> list[tuple[np.ndarray, Placement]]:
    """Return what `preprocess` does for the whole image, and then the same for each tile. `tile` 0 makes none."""
    tiling = Tiling(_upright_size(image), spec.input_hw, tile) if tile else None
    if tiling is None or tiling.count == 1:  # The whole image is at least as sharp as a lone tile would be.
        return [preprocess(image, spec)]
    tiling.check(image if isinstance(image, (str, os.PathLike)) else "The image")
    picture = read_image(image, tiling.padded_hw)
    scaled, (height, width) = tiling.scaled(picture.pixels), spec.input_hw
    inputs = [fit(picture, spec)]
    for left, top in tiling.corners():
        inputs.append((scaled[top : top + height, left : left + width], tiling.placement(left, top)))
    return inputs


def _tiles_along(length: int, side: int) -> int:
    return 1 + math.ceil((length - side) / (side * (1 - OVERLAP)))


def _upright_size(image: ImageLike) -> tuple[int, int]:
    """Read only a file's header."""
    if isinstance(image, np.ndarray):
        return read_image(image).size_wh
    with open_image(image) as opened:
        return opened.size[::-1] if turn_of(opened)[0] else opened.size
