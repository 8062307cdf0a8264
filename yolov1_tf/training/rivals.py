"""Telling the classes that `--keep` adds from those that the starting model already knew.

Photos of raccoons cannot teach that a cat is something else. But the starting model's head gives every cell some
features, and its file says what those are for a typical cat. So each known class becomes a rival of the new classes:
a hidden class that wins the cells whose features are nearer to that class than to the new objects.
"""

from __future__ import annotations

import math
from contextlib import closing
from typing import NamedTuple, Sequence

import keras
import numpy as np

from yolov1_edge.decoding import cell_corners
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.record import Record
from yolov1_tf.models.joining import Rivals
from yolov1_tf.models.network import KerasBackend, Network
from yolov1_tf.models.reshaping import features_layer
from yolov1_tf.training.inputs.batches import REAL, Batches, Objects
from yolov1_tf.training.losses.edge import LABEL_SMOOTHING

IMAGES = 400
_BATCH = 8
_REACH = (1.0, 1.5)  # How far from an object's centre its cells lie, in cells, for small and for large objects.
_FOLDS = 5
_MIN_IMAGES = 20  # Fewer say too little about how the new objects vary.
_SHRINKAGE = 0.03  # The share of the average variance that is added in every direction.
# Places are on a line from the new objects' mean, at 0, to a known class's, at 1.
_HALFWAY = 0.5
_MARGIN = 2.25  # A border is at least this many of the new objects' standard deviations from their mean.
_MAX_DEVIATION = 0.5  # With more, the new objects may be the known class under another name, and it is no rival.
_STEEPNESS = 14.0  # Logits for each unit of that line.


class Cells(NamedTuple):
    """Grid cells that lie on labelled objects."""

    features: np.ndarray  # (cells, features), as the output layer reads them.
    class_id: np.ndarray
    image: np.ndarray


def object_cells(network: Network, records: Sequence[Record], labels: ModelSpec, images: int = IMAGES) -> Cells:
    """Run `network` on some of the records. `labels` numbers their classes, and says how they are tiled."""
    probe = KerasBackend(Network(keras.Model(network.model.input, features_layer(network.model).output), network.spec))
    records = [record for record in records if record.countable_names]
    parts = []
    with closing(Batches(records, labels, min(_BATCH, len(records)), 0, None)) as batches:
        for step in range(min(images, len(records)) // batches.size):
            batch = batches.at(step)
            features = probe.run(list(batch.pixels))
            objects = Objects.of(batch.objects)
            image, slot, cell = _on_objects(objects, labels).nonzero()
            by_cell = features.reshape(batches.size, -1, features.shape[-1])
            parts.append((by_cell[image, cell], objects.class_id[image, slot], step * batches.size + image))
    return Cells(*map(np.concatenate, zip(*parts)))


def class_features(cells: Cells) -> tuple[tuple[float, ...], ...]:
    """Return each class's mean features, as `ModelSpec` stores them."""
    means = (cells.features[cells.class_id == number].mean(axis=0, dtype=float) for number in np.unique(cells.class_id))
    return tuple(tuple(mean.round(3).tolist()) for mean in means)


def fit_rivals(new_objects: Cells, known: np.ndarray, new_classes: int) -> Rivals | None:
    """`known` is (classes, features). A network that was made with --keep has more features, after those."""
    features, images = new_objects.features[:, : known.shape[1]].astype(float), new_objects.image
    if len(np.unique(images)) < _MIN_IMAGES:
        return None
    # A line fits its own examples too well, so the spread is measured on images that did not help to fit it.
    places = np.empty((len(features), len(known)))
    for fold in range(_FOLDS):
        held_out = images % _FOLDS == fold
        kernel, bias = _lines(features[~held_out], known)
        places[held_out] = features[held_out] @ kernel + bias
    deviation = np.sqrt(np.mean(places**2, axis=0))
    border, is_rival = np.maximum(_HALFWAY, _MARGIN * deviation), deviation < _MAX_DEVIATION
    kernel, bias = _lines(features, known)
    # Label smoothing trains the right class to lead the mean of the new classes by this much.
    lead = (1 - 1 / new_classes) * math.log(new_classes / LABEL_SMOOTHING)
    return Rivals(_STEEPNESS * kernel[:, is_rival], _STEEPNESS * (bias - border)[is_rival] + lead)


def _lines(features: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Fisher's linear discriminant for each known class, scaled to give 0 for the new mean and 1 for its own."""
    mean, covariance = features.mean(axis=0), np.cov(features.T)
    covariance += _SHRINKAGE * np.diag(covariance).mean() * np.eye(len(mean))
    gaps = (known - mean).T
    kernel = np.linalg.solve(covariance, gaps)
    kernel /= (kernel * gaps).sum(axis=0)
    return kernel, -mean @ kernel


def _on_objects(objects: Objects, spec: ModelSpec) -> np.ndarray:
    """Return (images, slots, cells), true for the cells around each object's centre."""
    top_left, bottom_right = (corner * spec.cells_across_wh for corner in np.split(objects.xyxy[:, :, None], 2, -1))
    distance = np.abs((top_left + bottom_right) / 2 - (cell_corners(spec) + 0.5))
    near = (distance <= np.clip((bottom_right - top_left) / 2, *_REACH)).all(axis=-1)
    return near & (objects.state == REAL)[..., None]
