"""Box-aware augmentation of whole batches, in keras.ops, so that it runs on the device that trains."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import ops

from yolov1_edge.preprocessing import PAD_VALUE
from yolov1_tf.training.inputs.batches import ABSENT, IGNORED, Batch

Tensor = Any
_MIN_VISIBLE = 0.3  # An object cropped to less than this share is ignored.
_MIN_PIXELS = 3
_MOSAIC_ZOOM = 0.7  # A mosaic's tiles are this much smaller than a lone image, so that more of each shows.


@dataclass(frozen=True)
class Augmentation:
    """How far each change may go. The defaults change nothing."""

    zoom: tuple[float, float] = (1.0, 1.0)
    stretch: float = 1.0  # The largest factor on the aspect ratio.
    shift: float = 0.0  # In image sizes.
    roam: bool = False  # Also shift through whatever room the zoom leaves.
    flip: bool = False
    exposure: float = 1.0  # The largest factor on HSV's value, up or down.
    saturation: float = 1.0
    unwarped: float = 0.0  # The share of images that keep the device's exact geometry and sharpness.
    mosaic: float = 0.0  # The share of the others that are tiled with three more images of their batch.

    def __call__(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return float images in 0..1 and the objects that go with them."""
        pixels, objects, draws = batch
        signed = 2 * draws - 1
        warped = ops.cast(draws[:, :1] >= self.unwarped, "float32")
        low, high = map(math.log, self.zoom)
        aspect = signed[:, 2:3] * math.log(self.stretch) / 2
        scale = ops.exp(warped * (low + draws[:, 1:2] * (high - low) + ops.concatenate([aspect, -aspect], axis=1)))
        tiled = warped * ops.cast(draws[:, 8:9] < self.mosaic, "float32")
        scale = scale * _MOSAIC_ZOOM**tiled
        reach = ops.where(tiled > 0, ops.clip(scale - 0.5, 0, 0.3), self.shift + self.roam * ops.abs(scale - 1) / 2)
        centre = 0.5 + warped * signed[:, 3:5] * reach
        mirror = ops.where(draws[:, 5:6] < 0.5 * self.flip, -1.0, 1.0)
        scale = scale * ops.concatenate([mirror, ops.ones_like(mirror)], axis=1)
        extent = 1 + tiled  # How many images wide and high the picture is.
        offset = centre - scale * extent / 2  # A point at fraction p of the image moves to p × scale + offset.

        height, width = pixels.shape[1:3]
        if self.mosaic:
            pixels, objects = _tile(pixels, objects, tiled)
        images = _resample_rows(pixels, height, scale[:, 1:], offset[:, 1:], extent)
        images = _resample_rows(ops.transpose(images, (0, 2, 3, 1)), width, scale[:, :1], offset[:, :1], extent)
        images = ops.transpose(images, (0, 2, 3, 1))  # Channels first, which makes the colour arithmetic wide.
        images = _recolour(images, self.exposure ** signed[:, 6], self.saturation ** signed[:, 7])
        return ops.transpose(images, (0, 2, 3, 1)), _move_objects(objects, scale, offset, (height, width))


def _tile(pixels: Tensor, objects: Tensor, tiled: Tensor) -> tuple[Tensor, Tensor]:
    """Put three other images to the right of and below each one. Their objects count only where `tiled` is 1."""
    tiles = [ops.roll(pixels, step, axis=0) for step in range(4)]
    pixels = ops.concatenate([ops.concatenate(row, axis=2) for row in (tiles[:2], tiles[2:])], axis=1)
    corners = np.array([[1, 0, 1, 0, 0, 0], [0, 1, 0, 1, 0, 0], [1, 1, 1, 1, 0, 0]], np.float32)
    guests = [(ops.roll(objects, step, axis=0) + corner) * tiled[:, None] for step, corner in enumerate(corners, 1)]
    return pixels, ops.concatenate([objects, *guests], axis=1)


def _resample_rows(images: Tensor, length: int, scale: Tensor, offset: Tensor, extent: Tensor) -> Tensor:
    """Sample axis 1 at `length` places, half-pixel bilinear. Whole rows are gathered: far faster than pixels."""
    count, stored = ops.shape(images)[0], images.shape[1]
    source = ((ops.arange(length, dtype="float32") + 0.5) / length - offset) / scale
    inside = ops.cast((source >= 0) & (source <= extent), "float32")[..., None]
    position = ops.minimum(ops.relu(source * length - 0.5), extent * length - 1)
    first = ops.cast(position, "int32")
    weight = (position - ops.floor(position))[..., None]
    rows, start = ops.reshape(images, (count * stored, -1)), ops.arange(count, dtype="int32")[:, None] * stored
    near = ops.cast(ops.take(rows, start + first, axis=0), "float32")
    far = ops.cast(ops.take(rows, start + ops.minimum(first + 1, stored - 1), axis=0), "float32")
    moved = near * (inside * (1 - weight)) + far * (inside * weight) + PAD_VALUE * (1 - inside)
    return ops.reshape(moved, (-1, length, *images.shape[2:]))


def _recolour(images: Tensor, exposure: Tensor, saturation: Tensor) -> Tensor:
    """Scale HSV's value and saturation of (batch, 3, height, width) levels in 0..255, and return 0..1.

    With the hue fixed, each channel is the value less a fixed share of the chroma, so no conversion is needed.
    """
    red, green, blue = images[:, :1], images[:, 1:2], images[:, 2:]
    value = ops.maximum(ops.maximum(red, green), ops.maximum(blue, 1e-6))
    chroma = ops.maximum(value - ops.minimum(ops.minimum(red, green), blue), 1e-6)
    colour_gain = ops.minimum(saturation[:, None, None, None], value / chroma)
    light_gain = ops.minimum(exposure[:, None, None, None] / 255, 1 / value)
    return images * (colour_gain * light_gain) + value * (1 - colour_gain) * light_gain


def _move_objects(objects: Tensor, scale: Tensor, offset: Tensor, input_hw: tuple[int, int]) -> Tensor:
    first, second = (objects[..., at : at + 2] * scale[:, None] + offset[:, None] for at in (0, 2))
    low, high = ops.clip(ops.minimum(first, second), 0, 1), ops.clip(ops.maximum(first, second), 0, 1)
    area, whole = ops.prod(high - low, axis=-1), ops.prod(ops.abs(second - first), axis=-1)
    pixels = ops.minimum((high - low)[..., 0] * input_hw[1], (high - low)[..., 1] * input_hw[0])
    state = ops.where((area < _MIN_VISIBLE * whole) | (pixels < _MIN_PIXELS), IGNORED, objects[..., 5])
    state = ops.where(area > 0, state, ABSENT)
    return ops.concatenate([low, high, objects[..., 4:5], state[..., None]], axis=-1)
