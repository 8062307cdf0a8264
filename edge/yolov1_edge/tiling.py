"""Cutting a large image into overlapping tiles, so that its small objects reach the network large enough to see."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from yolov1_edge.errors import InputError
from yolov1_edge.images import ImageLike, Picture, open_image, read_image, turn_of
from yolov1_edge.preprocessing import PAD_VALUE, Placement, fit, preprocess
from yolov1_edge.resizing import resize
from yolov1_edge.spec import MIN_TILE, ModelSpec

MAX_TILE = 65536
MAX_TILES = 1000
OVERLAP = 0.1  # The least share of a tile that its neighbour sees too.


class TileGrid(NamedTuple):
    """An image is resized to `scaled_wh`, where a tile is as large as the network's input and starts at a corner."""

    scaled_wh: tuple[int, int]
    lefts: list[int]
    tops: list[int]

    @property
    def tiles(self) -> int:
        return len(self.lefts) * len(self.tops)


def check_tile(tile: int) -> int:
    if not isinstance(tile, (int, np.integer)) or not (tile == 0 or MIN_TILE <= tile <= MAX_TILE):
        raise InputError(
            f"A tile's width is a whole number of pixels from {MIN_TILE} to {MAX_TILE}, or 0, not {tile!r}."
        )
    return int(tile)


def tile_grid(size_wh: tuple[int, int], input_hw: tuple[int, int], tile: int) -> TileGrid | None:
    """Lay out tiles that are `tile` image pixels wide and have the input's shape. None means that one would do."""
    scaled_wh = scaled_size(size_wh, input_hw, tile)
    columns, rows = (_count(length, side) for length, side in zip(scaled_wh, input_hw[::-1]))
    if columns * rows == 1:
        return None
    if columns * rows > MAX_TILES:
        raise InputError(
            f"Tiles of {tile} pixels would cut a {size_wh[0]}×{size_wh[1]} image into {columns * rows:,} pieces, "
            f"and the limit is {MAX_TILES:,}. Use larger tiles."
        )
    lefts = _spread(columns, scaled_wh[0] - input_hw[1])
    tops = _spread(rows, scaled_wh[1] - input_hw[0])
    return TileGrid(scaled_wh, lefts, tops)


def scaled_size(size_wh: tuple[int, int], input_hw: tuple[int, int], tile: int) -> tuple[int, int]:
    """Return an image's size at the scale at which the network sees its tiles."""
    scale = input_hw[1] / tile
    return max(1, round(size_wh[0] * scale)), max(1, round(size_wh[1] * scale))


def network_inputs(image: ImageLike, spec: ModelSpec, tile: int) -> list[tuple[np.ndarray, Placement]]:
    """Return what `preprocess` does for the whole image, and then the same for each tile. `tile` 0 makes none."""
    grid = tile_grid(_upright_size(image), spec.input_hw, tile) if tile else None
    if grid is None:
        return [preprocess(image, spec)]
    needed_hw = max(grid.scaled_wh[1], spec.input_hw[0]), max(grid.scaled_wh[0], spec.input_hw[1])
    picture = read_image(image, needed_hw)
    return [fit(picture, spec), *_cut(picture, grid, spec.input_hw)]


def _cut(picture: Picture, grid: TileGrid, input_hw: tuple[int, int]) -> list[tuple[np.ndarray, Placement]]:
    """The image is resized once, and each tile is a view of that."""
    (height, width), (scaled_width, scaled_height) = input_hw, grid.scaled_wh
    scaled = resize(picture.pixels, scaled_height, scaled_width)
    if scaled_width < width or scaled_height < height:
        padding = (0, max(height - scaled_height, 0)), (0, max(width - scaled_width, 0)), (0, 0)
        scaled = np.pad(scaled, padding, constant_values=PAD_VALUE)
    extent_wh = scaled_width / width, scaled_height / height
    return [
        (
            scaled[top : top + height, left : left + width],
            Placement(picture.size_wh, (-left / width, -top / height), extent_wh),
        )
        for top in grid.tops
        for left in grid.lefts
    ]


def _count(length: int, side: int) -> int:
    return 1 + max(0, math.ceil((length - side) / (side * (1 - OVERLAP))))


def _spread(count: int, last: int) -> list[int]:
    """Space tiles evenly, so that the last ends at the image's edge."""
    return [round(last * index / max(count - 1, 1)) for index in range(count)]


def _upright_size(image: ImageLike) -> tuple[int, int]:
    """Read only a file's header."""
    if isinstance(image, np.ndarray):
        return read_image(image).size_wh
    with open_image(image) as opened:
        return opened.size[::-1] if turn_of(opened)[0] else opened.size
