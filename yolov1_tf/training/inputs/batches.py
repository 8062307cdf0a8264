"""Batches of training images, in an order that depends only on the seed and the step."""

from __future__ import annotations

import itertools
from functools import lru_cache
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Protocol, Sequence

import numpy as np

from yolov1_edge.errors import InputError
from yolov1_edge.parallel import ordered_map
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.record import Record
from yolov1_tf.training.inputs.crops import Crops
from yolov1_tf.training.inputs.whole_images import WholeImages

# An object's state. An ignored object is neither something to find nor background, and an absent one is padding.
REAL, ABSENT, IGNORED = 1.0, 0.0, -1.0
DRAWS = 12
_ORDER_STREAM, _DRAWS_STREAM, _EXAMPLE_STREAM = range(3)  # Independent sequences of random numbers.


class Batch(NamedTuple):
    pixels: Any  # (images, height, width, 3) uint8, exactly what the device would feed the network.
    objects: Any  # (images, slots, 6), as `Objects` takes it apart.
    draws: Any  # (images, DRAWS) uniform in 0..1: all the randomness that augmentation may use.


class Objects(NamedTuple):
    """The columns of `Batch.objects`. Every image has the same number of slots, and the unused ones are ABSENT."""

    xyxy: Any  # (images, slots, 4), in fractions of the input.
    class_id: Any  # (images, slots)
    state: Any  # (images, slots): REAL, ABSENT or IGNORED.

    @classmethod
    def of(cls, objects: Any) -> Objects:
        return cls(objects[..., :4], objects[..., 4], objects[..., 5])


class Examples(Protocol):
    """Turns records into network inputs. Several threads call it at once."""

    def example(self, index: int, generator: np.random.Generator) -> tuple[np.ndarray, Record]:
        """Return a record's (height, width, 3) uint8 input, and the objects that it shows, in fractions of it."""

    def close(self) -> None: ...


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
        self.size = size
        self.failure: Exception | None = None  # tf.data would hide what went wrong inside an error of its own.
        self._seed, self._shape = seed, (*spec.input_hw, 3)
        self._deck = np.arange(len(records)).repeat(repeats)
        self._class_ids = {name: number for number, name in enumerate(spec.class_names)}
        self._examples: Examples = (Crops if spec.tile else WholeImages)(records, spec, cache_folder)

    def at(self, step: int, shard: int = 0, shards: int = 1) -> Batch:
        """Return a step's batch, or one of its equal parts."""
        size = self.size // shards
        first = step * self.size + shard * size
        pixels, rows = zip(*(self._example(position) for position in range(first, first + size)))
        most = max(map(len, rows))
        slots = max(8, 1 << (most - 1).bit_length())  # Few distinct shapes, since JAX compiles each.
        objects = np.zeros((size, slots, 6), np.float32)
        for slots_of_image, rows_of_image in zip(objects, rows):
            slots_of_image[: len(rows_of_image)] = rows_of_image
        draws = np.random.default_rng([self._seed, _DRAWS_STREAM, step]).random((self.size, DRAWS), np.float32)
        return Batch(np.stack(pixels), objects, draws[shard * size : (shard + 1) * size])

    def close(self) -> None:
        self._examples.close()

    def from_numpy(self, start: int) -> Iterator[Batch]:
        return ordered_map(self.at, itertools.count(start), workers=2)

    def from_tf_data(self, start: int, own: range = range(1), shards: int = 1) -> Any:
        """Return a prefetching tf.data.Dataset that gives the `own` parts of each step from `start` on."""
        import tensorflow as tf

        def part(number: np.ndarray) -> Batch:
            step, position = divmod(int(number), len(own))
            try:
                return self.at(start + step, own[position], shards)
            except (InputError, OSError) as error:
                self.failure = error
                raise

        def load(number: tf.Tensor) -> Batch:
            arrays = tf.numpy_function(part, [number], (tf.uint8, tf.float32, tf.float32))
            shapes = zip(arrays, (self._shape, (None, 6), (DRAWS,)))
            return Batch(*(tf.ensure_shape(array, (self.size // shards, *shape)) for array, shape in shapes))

        return tf.data.Dataset.range(2**62).map(load, num_parallel_calls=2).prefetch(2 * len(own))

    def _example(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the pixels and the (objects, 6) rows at this position in the endless stream."""
        shuffle, offset = divmod(position, len(self._deck))
        index = int(self._deck[_shuffled(len(self._deck), self._seed, shuffle)[offset]])
        pixels, record = self._examples.example(index, np.random.default_rng([self._seed, _EXAMPLE_STREAM, position]))
        # A class that is only ever marked difficult is not among the model's, and an ignored object needs none.
        class_ids = [0 if hard else self._class_ids[name] for name, hard in zip(record.names, record.difficult)]
        return pixels, np.column_stack([record.xyxy, class_ids, np.where(record.difficult, IGNORED, REAL)])


@lru_cache(maxsize=4)
def _shuffled(count: int, seed: int, shuffle: int) -> np.ndarray:
    return np.random.default_rng([seed, _ORDER_STREAM, shuffle]).permutation(count)
