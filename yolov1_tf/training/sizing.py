"""Choosing the input size, or tiles, so that the objects reach the network large enough to find."""

from __future__ import annotations

import logging
import math
from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple, Sequence

import numpy as np

from yolov1_edge.detector import DEFAULT_MODEL
from yolov1_edge.spec import ModelSpec
from yolov1_edge.tiling import MAX_TILES, Tiling
from yolov1_tf.datasets.record import Dataset, Record
from yolov1_tf.loading import float_model_path
from yolov1_tf.models.presets import PRESETS, preset_of
from yolov1_tf.runs.settings import Settings

log = logging.getLogger(__name__)

# A typical object's size, in pixels of the input. The edge models have a cell every 16.
WANTED_SIZE = 24
TILES_BELOW = 16
WARNING_BELOW = 12
MAX_GROWTH = 1.25  # The largest factor on the input's sides.
MAX_ENLARGEMENT = 2  # Enlarging an image adds no detail, but it gives each tiny object a cell of its own.
_ENOUGH_OBJECTS = 10  # A class needs this many objects to have a typical size.
_STEP = 32  # Chosen sizes are multiples of this.


class Typical(NamedTuple):
    """A class's median object. Its size is the square root of its area."""

    name: str
    share: float  # Of the image's size.
    pixels: float  # In the image's own pixels.

    def at_input(self, spec: ModelSpec) -> float:
        """Return its size in pixels of the network's input."""
        if spec.tile:
            return self.pixels * spec.input_hw[1] / spec.tile
        return self.share * math.sqrt(math.prod(spec.input_hw))


def with_fitted_size(settings: Settings, data: Dataset) -> Settings:
    """Return `settings` with a `size` or a `tile` that suits the objects, unless the user has chosen."""
    spec, classes = _starting_spec(settings), typical_objects(data.records)
    is_convolutional = preset_of(spec.architecture).stride > 0  # A dense head's cells stay few at any size.
    if not (classes and is_convolutional) or settings.size or settings.keep or spec.tile:
        return settings
    # Only the default model grows, since naming a model or weights also names a size.
    may_grow = settings.weights in (None, "none") and settings.model in (None, DEFAULT_MODEL)
    grown = _grown(spec, classes[0]) if may_grow else spec
    # Tiles cost many times as much, which one small class among many does not justify.
    small = classes[(len(classes) - 1) // 4]
    if settings.tile is None and small.at_input(grown) < TILES_BELOW:
        tiled = replace(spec, tile=_tile_for(small, spec, data.records))
        if small.at_input(tiled) > small.at_input(grown):
            log.info(
                "A typical '%s' would reach the network only %.0f pixels across. In tiles it is %.0f.",
                *(small.name, small.at_input(spec), small.at_input(tiled)),
            )
            return replace(settings, tile=tiled.tile)
    if grown.input_hw == spec.input_hw:
        return settings
    log.info(
        "A typical '%s' would reach the network %.0f pixels across, so the input grows to %s, where it is %.0f. "
        "Detecting takes about %.1f times as long as with --size %s.",
        *(classes[0].name, classes[0].at_input(spec), _size(grown), classes[0].at_input(grown)),
        *(math.prod(grown.input_hw) / math.prod(spec.input_hw), _size(spec)),
    )
    return replace(settings, size=_size(grown))


def review_scale(spec: ModelSpec, records: Sequence[Record]) -> None:
    """Refuse tiles that are too many, say what they cost on the device, and warn of objects that stay too small."""
    if spec.tile:
        for record in records:
            Tiling(record.size_wh, spec.input_hw, spec.tile).check(record.path)
        usual_wh, _ = Counter(record.size_wh for record in records).most_common(1)[0]
        largest_wh = max((record.size_wh for record in records), key=math.prod)
        costs = [
            f"{_passes(size_wh, spec)} times for a {size_wh[0]}×{size_wh[1]} image"
            for size_wh in dict.fromkeys([usual_wh, largest_wh])
        ]
        log.info(
            "The model will detect in tiles that are %d pixels wide. On the device its network then runs %s, "
            "instead of once. A larger --tile is faster, and --tile 0 turns tiles off.",
            *(spec.tile, " and ".join(costs)),
        )
    for smallest in typical_objects(records)[:1]:
        if smallest.at_input(spec) < WARNING_BELOW:
            advice = "a smaller --tile" if spec.tile else "--tile, or a larger --size"
            log.warning(
                "A typical '%s' reaches the network only %.0f pixels across, so many will be missed. Try %s.",
                *(smallest.name, smallest.at_input(spec), advice),
            )


def typical_objects(records: Sequence[Record]) -> list[Typical]:
    """Return one for each class that has enough objects, the smallest first."""
    sizes = defaultdict(list)
    for record in records:
        image_size = math.sqrt(math.prod(record.size_wh))
        for name, share in zip(record.countable_names, record.sizes[~record.difficult].tolist()):
            sizes[name].append((share, share * image_size))
    typical = [Typical(name, *np.median(each, axis=0)) for name, each in sizes.items() if len(each) >= _ENOUGH_OBJECTS]
    return sorted(typical, key=lambda each: each.share)


def _starting_spec(settings: Settings) -> ModelSpec:
    """Return the size and tiles that the run would have without a choice of ours."""
    spec = PRESETS[settings.model or DEFAULT_MODEL].spec(("any",))
    if settings.starting_weights:
        source = ModelSpec.read(float_model_path(settings.starting_weights))
        spec = source if settings.model in (None, source.architecture) else spec
    return spec if settings.tile is None else replace(spec, tile=settings.tile)


def _grown(spec: ModelSpec, smallest: Typical) -> ModelSpec:
    growth = min(max(WANTED_SIZE / smallest.at_input(spec), 1), MAX_GROWTH)
    height, width = (side + _STEP * round(side * (growth - 1) / _STEP) for side in spec.input_hw)
    return replace(spec, input_hw=(height, width))


def _tile_for(typical: Typical, spec: ModelSpec, records: Sequence[Record]) -> int:
    scale = min(WANTED_SIZE / typical.pixels, MAX_ENLARGEMENT)
    tile = _STEP * max(1, round(spec.input_hw[1] / scale / _STEP))
    for size_wh in {record.size_wh for record in records}:
        while Tiling(size_wh, spec.input_hw, tile).count > MAX_TILES:
            tile += _STEP
    return tile


def _passes(size_wh: tuple[int, int], spec: ModelSpec) -> int:
    tiles = Tiling(size_wh, spec.input_hw, spec.tile).count
    return 1 if tiles == 1 else tiles + 1


def _size(spec: ModelSpec) -> str:
    return f"{spec.input_hw[1]}x{spec.input_hw[0]}"
