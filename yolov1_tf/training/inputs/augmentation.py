"""Box-aware augmentation of whole batches, in keras.ops, so that it runs on the device that trains."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from keras import ops

from yolov1_tf.training.inputs.batches import Batch
from yolov1_tf.training.inputs.warping import Warp, move_objects, warp_images

Tensor = Any
_MOSAIC_ZOOM = 0.7  # A mosaic's tiles are this much smaller than a lone image, so that more of each shows.
# Mosaics look unlike real photos, so they fade out between these shares of the schedule.
_FADE_START, _FADE_END = 0.75, 0.9


class Draws(NamedTuple):
    """The random numbers that decide each image's changes. Each is (images, 1), uniform in 0..1."""

    warp: Tensor
    zoom: Tensor
    stretch: Tensor
    shift_x: Tensor
    shift_y: Tensor
    flip: Tensor
    exposure: Tensor
    saturation: Tensor
    mosaic: Tensor

    @classmethod
    def of(cls, draws: Tensor) -> Draws:
        return cls(*(draws[:, column : column + 1] for column in range(len(cls._fields))))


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

    def __call__(self, batch: Batch, done: Tensor = 0.0) -> tuple[Tensor, Tensor]:
        """Return float images in 0..1 and the objects that go with them, when this share of the schedule is `done`."""
        draws = Draws.of(batch.draws)
        warp = self._warp(draws, done)
        planes = warp_images(batch.pixels, warp)
        planes = _recolour(
            planes, self.exposure ** _signed(draws.exposure), self.saturation ** _signed(draws.saturation)
        )
        return ops.transpose(planes, (0, 2, 3, 1)), move_objects(batch.objects, warp, batch.pixels.shape[1:3])

    def _warp(self, draws: Draws, done: Tensor) -> Warp:
        """Choose each image's place. Flags are 1.0 or 0.0, and pairs are (across, down)."""
        is_warped = ops.cast(draws.warp >= self.unwarped, "float32")
        mosaic_share = self.mosaic * ops.minimum((_FADE_END - done) / (_FADE_END - _FADE_START), 1.0)
        is_mosaic = is_warped * ops.cast(draws.mosaic < mosaic_share, "float32")

        least, most = math.log(self.zoom[0]), math.log(self.zoom[1])
        log_zoom = least + draws.zoom * (most - least)
        log_stretch = _signed(draws.stretch) * math.log(self.stretch) / 2
        scale = ops.exp(is_warped * _pair(log_zoom + log_stretch, log_zoom - log_stretch)) * _MOSAIC_ZOOM**is_mosaic

        room_alone = self.shift + self.roam * ops.abs(scale - 1) / 2
        room = ops.where(is_mosaic > 0, ops.clip(scale - 0.5, 0, 0.3), room_alone)
        centre = 0.5 + is_warped * room * _signed(_pair(draws.shift_x, draws.shift_y))

        mirror = ops.where(draws.flip < 0.5 * self.flip, -1.0, 1.0)
        scale = scale * _pair(mirror, ops.ones_like(mirror))
        images_across = 1 + is_mosaic
        return Warp(scale, centre - scale * images_across / 2, is_mosaic if self.mosaic else None)


def _signed(draw: Tensor) -> Tensor:
    """Spread 0..1 over -1..1."""
    return 2 * draw - 1


def _pair(across: Tensor, down: Tensor) -> Tensor:
    return ops.concatenate([across, down], axis=1)


def _recolour(planes: Tensor, exposure: Tensor, saturation: Tensor) -> Tensor:
    """Scale HSV's value and saturation of (images, 3, height, width) levels in 0..255, and return 0..1.

    With the hue fixed, each channel is the value less a fixed share of the chroma, so no conversion is needed.
    """
    red, green, blue = planes[:, :1], planes[:, 1:2], planes[:, 2:]
    value = ops.maximum(ops.maximum(red, green), ops.maximum(blue, 1e-6))
    chroma = ops.maximum(value - ops.minimum(ops.minimum(red, green), blue), 1e-6)
    colour_gain = ops.minimum(saturation[..., None, None], value / chroma)
    light_gain = ops.minimum(exposure[..., None, None] / 255, 1 / value)
    return planes * (colour_gain * light_gain) + value * (1 - colour_gain) * light_gain
