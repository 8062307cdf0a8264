"""Starting one network from another's weights, as far as their layers correspond."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import Sequence

import keras
import numpy as np

from yolov1_edge.parallel import ordered_map
from yolov1_edge.preprocessing import preprocess
from yolov1_tf.datasets.record import Record
from yolov1_tf.models.network import Network
from yolov1_tf.models.reshaping import at_size
from yolov1_tf.models.transfer import copy_into_wider, copy_layers
from yolov1_tf.training.starting import narrowing, stitching

log = logging.getLogger(__name__)

_NARROWING_IMAGES = 256
_STITCHING_IMAGES = 1000
_CROPS_AN_IMAGE = 8


def inherit(source: keras.Model, target: Network, records: Sequence[Record], seed: int) -> list[str]:
    """Fill what can be filled of `target`, except its output layer, and return the names of the layers filled.

    Layers of the same name and shape are copied. In a convolutional network, narrower layers take the most useful
    channels, and new first layers learn to stand in for the old ones. Those two steps look at the `records`' images.
    """
    filled = copy_layers(source, target.model)
    if not filled or not target.is_convolutional:
        return filled
    filled += copy_into_wider(source, target.model)
    generator = np.random.default_rng(seed)
    if narrowing.narrowed_readers(source, target.model):
        images = _some_images(records, target, _NARROWING_IMAGES, generator)
        narrowed = narrowing.copy_narrowed(at_size(source, target.spec.input_hw), target.model, images)
        log.info("Narrowed %d layers to their most useful channels.", len(narrowed))
        filled = sorted({*filled, *narrowed})

    weighted = [layer.name for layer in target.model.layers if layer.weights]
    first_shared = next(name for name in weighted if name in filled)
    new_first_layers = weighted[: weighted.index(first_shared)]
    if new_first_layers:
        images = _some_images(records, target, _STITCHING_IMAGES, generator, least_side=stitching.CROP)
        small_source = at_size(source, (stitching.CROP, stitching.CROP))
        unexplained = stitching.stitch(small_source, target.model, first_shared, _crops(images, generator), seed)
        log.info("The new first layers reproduce %.0f%% of what the old ones gave.", 100 * (1 - unexplained))
    return [*new_first_layers, *filled]


def _some_images(
    records: Sequence[Record], network: Network, count: int, generator: np.random.Generator, least_side: int = 0
) -> np.ndarray:
    height, width = network.spec.input_hw
    spec = replace(network.spec, input_hw=(max(height, least_side), max(width, least_side)))
    paths = [records[index].path for index in generator.permutation(len(records))[:count]]
    return np.stack(list(ordered_map(lambda path: preprocess(path, spec)[0], paths)))


def _crops(images: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    crops, side = [], stitching.CROP
    for _ in range(_CROPS_AN_IMAGE):
        for image in images:
            top, left = (generator.integers(length - side + 1) for length in image.shape[:2])
            crops.append(image[top : top + side, left : left + side])
    return np.stack(crops)
