"""Batches of training images: cached at input size, in an order that depends only on the seed and the step."""

from __future__ import annotations

import itertools
import tempfile
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np
from tqdm import tqdm

from yolov1_edge.parallel import ordered_map
from yolov1_edge.preprocessing import preprocess
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.record import Record

# The last column of an object's row. An ignored object is neither something to find nor background.
REAL, ABSENT, IGNORED = 1.0, 0.0, -1.0
DRAWS = 12


class Batch(NamedTuple):
    pixels: Any  # (images, height, width, 3) uint8, exactly what the device would feed the network.
    objects: Any  # (images, slots, 6): xyxy in fractions of the input, class, and REAL, ABSENT or IGNORED.
    draws: Any  # (images, DRAWS) uniform in 0..1: all the randomness that augmentation may use.


class Batches:
    """An endless shuffled stream. Any step can be made directly, so a resumed run sees what it would have seen.

    `repeats` says how often each record comes up in one shuffle.
    """

    def __init__(
        self,
        records: Sequence[Record],
        spec: ModelSpec,
        size: int,
        seed: int,
        cache_folder: Path | None,
        repeats: Sequence[int] = (1,),
    ) -> None:
        self._deck = np.arange(len(records)).repeat(repeats)
        self.size, self._seed, self._shape = size, seed, (*spec.input_hw, 3)
        self._objects = []
        self._lock = threading.Lock()
        # On disk, memory does not grow with the data set; a nameless file vanishes even after kill -9.
        self._cache = tempfile.TemporaryFile(dir=cache_folder)  # noqa: SIM115
        class_ids = {name: number for number, name in enumerate(spec.class_names)}
        progress = tqdm(records, "Caching images", disable=None, leave=False)
        prepared = ordered_map(lambda record: preprocess(record.path, spec), progress)
        for record, (pixels, placement) in zip(records, prepared):
            self._cache.write(pixels.tobytes())
            labels = [class_ids[name] for name in record.names]
            states = np.where(record.difficult, IGNORED, REAL)
            self._objects.append(np.column_stack([placement.to_input(record.xyxy), labels, states]))

    def at(self, step: int, shard: int = 0, shards: int = 1) -> Batch:
        """Return a step's batch, or one of its equal parts."""
        count, size = len(self._deck), self.size // shards
        first = step * self.size + shard * size
        positions = (divmod(position, count) for position in range(first, first + size))
        indices = [self._deck[_shuffled(count, self._seed, epoch)[offset]] for epoch, offset in positions]
        most = max(len(self._objects[index]) for index in indices)
        slots = max(8, 1 << (most - 1).bit_length())  # Few distinct shapes, since JAX compiles each.
        pixels = np.empty((size, *self._shape), np.uint8)
        objects = np.zeros((size, slots, 6), np.float32)
        for row, index in enumerate(indices):
            objects[row, : len(self._objects[index])] = self._objects[index]
            with self._lock:
                self._cache.seek(int(index) * pixels[row].nbytes)
                self._cache.readinto(pixels[row].data)
        draws = np.random.default_rng([self._seed, 1, step]).random((self.size, DRAWS), np.float32)
        return Batch(pixels, objects, draws[shard * size : (shard + 1) * size])

    def close(self) -> None:
        self._cache.close()

    def from_numpy(self, start: int) -> Iterator[Batch]:
        return ordered_map(self.at, itertools.count(start), workers=2)

    def from_tf_data(self, start: int, own: range = range(1), shards: int = 1) -> Any:
        """Return a prefetching tf.data.Dataset that gives the `own` parts of each step from `start` on."""
        import tensorflow as tf

        def part(number: int) -> Batch:
            return self.at(start + number // len(own), own[number % len(own)], shards)

        def load(number: tf.Tensor) -> Batch:
            arrays = tf.numpy_function(lambda value: part(int(value)), [number], (tf.uint8, tf.float32, tf.float32))
            shapes = zip(arrays, (self._shape, (None, 6), (DRAWS,)))
            return Batch(*(tf.ensure_shape(array, (self.size // shards, *shape)) for array, shape in shapes))

        return tf.data.Dataset.range(2**62).map(load, num_parallel_calls=2).prefetch(2 * len(own))


@lru_cache(maxsize=4)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)
