"""The one definition of what each channel of a cell means."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import numpy as np

Array = Any  # A numpy array, or a framework's tensor.

_PER_BOX = 5  # x, y, √w, √h and confidence.


class CellParts(NamedTuple):
    """Cells taken apart. B is the number of boxes in a cell, and C the number of classes."""

    xy: Array  # (..., B, 2): the box's centre, in cells from the cell's top-left corner.
    root_wh: Array  # (..., B, 2): the square roots of its width and height, as fractions of the input.
    confidence: Array  # (..., B)
    classes: Array  # (..., 1, C) where the boxes share their classes, and (..., B, C) where each has its own.


class CellLayout(NamedTuple):
    """A cell's channels are `boxes` times (x, y, √w, √h, confidence), and then `class_sets` times the classes."""

    boxes: int
    classes: int
    class_sets: int = 1

    @property
    def channels(self) -> int:
        return self.boxes * _PER_BOX + self.class_sets * self.classes

    def split(self, cells: Array, reshape: Callable[[Array, tuple[int, ...]], Array] = np.reshape) -> CellParts:
        """Take (..., channels) apart. For tensors, give `keras.ops.reshape`; only the first axis may be unknown."""
        leading = (-1, *cells.shape[1:-1]) if len(cells.shape) > 1 else ()
        box_channels = self.boxes * _PER_BOX
        boxes = reshape(cells[..., :box_channels], (*leading, self.boxes, _PER_BOX))
        classes = reshape(cells[..., box_channels:], (*leading, self.class_sets, self.classes))
        return CellParts(boxes[..., 0:2], boxes[..., 2:4], boxes[..., 4], classes)

    def positions(self) -> CellParts:
        """Return the number of the channel that holds each part."""
        return self.split(np.arange(self.channels))

    def join(self, xy: Array, root_wh: Array, confidence: Array, classes: Array) -> np.ndarray:
        """The reverse of `split`. Parts broadcast, so four numbers, or four words, give one cell's channels."""
        parts = [np.asarray(part) for part in (xy, root_wh, confidence, classes)]
        leading = parts[2].shape[:-1]
        cells = np.empty((*leading, self.channels), np.result_type(*parts))
        for positions, part in zip(self.positions(), parts):
            cells[..., positions] = part
        return cells
