"""Training examples for a model that detects in tiles: crops of the full-size images, at the scale of its tiles."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Sequence

import numpy as np

from yolov1_edge.images import read_image
from yolov1_edge.spec import ModelSpec
from yolov1_edge.tiling import Tiling
from yolov1_tf.datasets.record import Record
from yolov1_tf.training.inputs.pixel_cache import PixelCache
from yolov1_tf.training.inputs.whole_images import WholeImages, in_input

MIN_VISIBLE = 0.3  # An object that is cropped to less than this share of its area is ignored.
AROUND_AN_OBJECT = 0.6  # The share of crops that are sure to show an object. The others teach the background.
# The device looks at the whole image too, for objects that are too large for a tile. The more of them there are,
# the more examples are whole images, within these shares.
WHOLE_SHARES = (0.1, 0.5)
_SMALLEST_IN_WHOLE = 8  # In pixels of the input. In a whole image, smaller objects are left to the tiles.


class Crops:
    """Each image is resized as the device would for its tiles, and kept on disk. A crop reads only its own rows."""

    def __init__(self, records: Sequence[Record], spec: ModelSpec, cache_folder: Path | None) -> None:
        self._records, self._spec = records, spec
        self._scaled = PixelCache(cache_folder)
        self._whole = WholeImages(records, spec, cache_folder)
        longer_sides = np.concatenate([(record.xyxy[:, 2:] - record.xyxy[:, :2]).max(axis=1) for record in records])
        self._whole_share = np.clip(np.mean(longer_sides > spec.tile / 2), *WHOLE_SHARES)

    def example(self, index: int, generator: np.random.Generator) -> tuple[np.ndarray, Record]:
        record, (height, width) = self._records[index], self._spec.input_hw
        tiling = Tiling(record.size_wh, self._spec.input_hw, self._spec.tile)
        if tiling.count == 1:
            return self._whole.example(index, generator)
        if generator.random() < self._whole_share:
            pixels, labels = self._whole.example(index, generator)
            return pixels, _only(labels, labels.sizes * np.sqrt(height * width) >= _SMALLEST_IN_WHOLE)

        left, top = _random_corner(record, tiling, generator)
        rows = self._scaled.rows(index, partial(_decode, record, tiling), top, height)
        uncut = in_input(record, tiling.placement(left, top))
        cut = replace(uncut, xyxy=uncut.xyxy.clip(0, 1))
        mostly_outside = cut.sizes**2 < MIN_VISIBLE * uncut.sizes**2
        labels = replace(cut, difficult=cut.difficult | mostly_outside)
        return rows[:, left : left + width], _only(labels, cut.sizes > 0)

    def close(self) -> None:
        self._scaled.close()
        self._whole.close()


def _decode(record: Record, tiling: Tiling) -> np.ndarray:
    return tiling.scaled(read_image(record.path, tiling.padded_hw).pixels)


def _random_corner(record: Record, tiling: Tiling, generator: np.random.Generator) -> tuple[int, int]:
    """Return a crop's left and top in the scaled image. A chosen object may fall anywhere in its crop."""
    input_wh, padded_wh = np.array(tiling.input_hw[::-1]), np.array(tiling.padded_hw[::-1])
    objects = record.xyxy[~record.difficult]
    if len(objects) and generator.random() < AROUND_AN_OBJECT:
        box = generator.choice(objects)
        inside = (box[:2] + box[2:]) / 2 * tiling.scaled_wh / record.size_wh
    else:
        inside = generator.random(2) * tiling.scaled_wh
    left, top = (inside - generator.random(2) * input_wh).clip(0, padded_wh - input_wh).round().astype(int).tolist()
    return left, top


def _only(labels: Record, chosen: np.ndarray) -> Record:
    names = tuple(name for name, is_chosen in zip(labels.names, chosen) if is_chosen)
    return replace(labels, xyxy=labels.xyxy[chosen], names=names, difficult=labels.difficult[chosen])
