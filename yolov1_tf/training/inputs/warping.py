"""Scaling and shifting a batch's images and their boxes alike, alone or as mosaics of four."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from keras import ops

from yolov1_edge.preprocessing import PAD_VALUE
from yolov1_tf.training.inputs.batches import ABSENT, IGNORED, Objects

Tensor = Any
_MIN_VISIBLE = 0.3  # An object cropped to less than this share is ignored.
_MIN_PIXELS = 3


class Warp(NamedTuple):
    """A point at the fractions (x, y) of an image moves to (x, y) × scale + offset.

    A mosaic's tile at (column, row) is the image that comes `column + 2 × row` places earlier in the batch.
    """

    scale: Tensor  # (images, 2)
    offset: Tensor  # (images, 2)
    is_mosaic: Tensor | None  # (images, 1), 1.0 or 0.0; None if the run has no mosaics.


def warp_images(pixels: Tensor, warp: Warp) -> Tensor:
    """Map (images, height, width, 3) levels to (images, 3, height, width), which makes the colour arithmetic wide.

    Rows are resampled, and then the rows of the transpose: gathering whole rows is far faster than gathering pixels.
    """
    count, height, width, _ = pixels.shape
    pixels = ops.cast(pixels, "float32")  # GPUs cannot gather bytes.
    images_across = 1 if warp.is_mosaic is None else 1 + warp.is_mosaic
    own = np.arange(count, dtype=np.int32)[:, None]

    down = _Taps.at(height, warp.scale[:, 1:], warp.offset[:, 1:], images_across)
    strips = []
    for column in range(1 if warp.is_mosaic is None else 2):
        source_image = (own - column - 2 * (down.rows // height)) % count
        strips.append(down.blend(pixels, source_image * height + down.rows % height))
    columns_first = ops.concatenate([ops.transpose(strip, (0, 2, 3, 1)) for strip in strips], axis=1)

    across = _Taps.at(width, warp.scale[:, :1], warp.offset[:, :1], images_across)
    return ops.transpose(across.blend(columns_first, own * width * len(strips) + across.rows), (0, 2, 3, 1))


class _Taps(NamedTuple):
    """For each output row, the two source rows between which it lies, by half-pixel bilinear sampling."""

    rows: Tensor  # (2, images, length), counted through a mosaic's tiles.
    second_share: Tensor  # (images, length, 1)
    inside: Tensor  # (images, length, 1), 0.0 beyond the picture's edge.

    @classmethod
    def at(cls, length: int, scale: Tensor, offset: Tensor, images_across: Tensor) -> _Taps:
        source = ((ops.arange(length, dtype="float32") + 0.5) / length - offset) / scale
        inside = ops.cast((source >= 0) & (source <= images_across), "float32")
        last_row = images_across * length - 1
        position = ops.minimum(ops.relu(source * length - 0.5), last_row)
        first = ops.floor(position)
        rows = ops.cast(ops.stack([first, ops.minimum(first + 1, last_row)]), "int32")
        return cls(rows, (position - first)[..., None], inside[..., None])

    def blend(self, images: Tensor, rows_in_batch: Tensor) -> Tensor:
        """Resample axis 1 of `images`. `rows_in_batch` are this object's rows, counted through the whole batch."""
        every_row = ops.reshape(images, (images.shape[0] * images.shape[1], -1))
        first, second = (ops.take(every_row, rows_in_batch[tap], axis=0) for tap in (0, 1))
        blended = first * (self.inside * (1 - self.second_share)) + second * (self.inside * self.second_share)
        return ops.reshape(blended + PAD_VALUE * (1 - self.inside), (*self.inside.shape[:2], *images.shape[2:]))


def move_objects(objects: Tensor, warp: Warp, input_hw: tuple[int, int]) -> Tensor:
    """Return the objects where `warp_images` puts them. Those that are cut or shrunk too far become ignored."""
    if warp.is_mosaic is not None:
        objects = _with_the_other_tiles(objects, warp.is_mosaic)
    xyxy, class_id, state = Objects.of(objects)
    corner, opposite = (point * warp.scale[:, None] + warp.offset[:, None] for point in (xyxy[..., :2], xyxy[..., 2:]))
    top_left = ops.clip(ops.minimum(corner, opposite), 0, 1)  # Mirroring swaps the corners.
    bottom_right = ops.clip(ops.maximum(corner, opposite), 0, 1)

    visible_wh = bottom_right - top_left
    visible_area, whole_area = ops.prod(visible_wh, axis=-1), ops.prod(ops.abs(opposite - corner), axis=-1)
    shorter_side = ops.minimum(visible_wh[..., 0] * input_hw[1], visible_wh[..., 1] * input_hw[0])
    too_little = (visible_area < _MIN_VISIBLE * whole_area) | (shorter_side < _MIN_PIXELS)
    state = ops.where(visible_area > 0, ops.where(too_little, IGNORED, state), ABSENT)
    return ops.concatenate([top_left, bottom_right, class_id[..., None], state[..., None]], axis=-1)


def _with_the_other_tiles(objects: Tensor, is_mosaic: Tensor) -> Tensor:
    count, tiles = objects.shape[0], [objects]
    for column, row in ((1, 0), (0, 1), (1, 1)):
        guests = ops.take(objects, (np.arange(count) - column - 2 * row) % count, axis=0)
        tiles.append((guests + np.array([column, row, column, row, 0, 0], np.float32)) * is_mosaic[:, None])
    return ops.concatenate(tiles, axis=1)
