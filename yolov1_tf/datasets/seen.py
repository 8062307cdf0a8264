"""The set of images that a model was trained on, in a form that its file can carry."""

from __future__ import annotations

import base64
import itertools
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Mapping, Sequence

import numpy as np

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.identity import fingerprints, glances, likenesses
from yolov1_tf.datasets.record import Record
from yolov1_tf.datasets.thumbnails import thumbnails_of

# A key has 40 bits. Against 60,000 keys, one new file in 18 million matches by chance.
_KEY_BYTES = 5
MAX_KEYS = 1_000_000  # Their text is under 4 MB, which a model's description has room for.
_SPOT_CHECKS = 64
_COMPRESSED = (".jpg", ".jpeg", ".png", ".webp")


@dataclass(frozen=True, eq=False)
class Seen:
    """Sorted keys, from which no picture or path can be got back. An empty set is false: nothing is known.

    A file has one key, made from a glance at its ending and size. That is not enough for files that end alike,
    or that are not compressed: each has its fingerprint as its key, and its ending alone becomes a key that says to
    look closer. A labelled image also has its likeness as a key.
    """

    keys: np.ndarray

    @classmethod
    def of(cls, records: Sequence[Record], thumbnails: Mapping[Path, np.ndarray] | None = None) -> Seen:
        """Remember labelled images, and so their resized copies too. Without `thumbnails`, they are decoded."""
        if thumbnails is None:
            thumbnails, _ = thumbnails_of([record.path for record in records if record.names])
        readable = (record for record in records if record.path in thumbnails)
        looks = [next(likenesses(record, thumbnails[record.path]), "") for record in readable]
        return cls(np.unique(_keys(filter(None, looks)))) | cls.of_files([record.path for record in records])

    @classmethod
    def of_files(cls, paths: Sequence[Path]) -> Seen:
        """Remember files as they are. Those that cannot be read are passed over."""
        endings, sizes = glances(paths)
        _, kind, counts = np.unique(endings, return_inverse=True, return_counts=True)
        compressed = np.array([path.suffix.lower() in _COMPRESSED for path in paths], bool)
        distinct = (sizes > 0) & compressed & (counts[kind] == 1)
        alike = (sizes > 0) & ~distinct
        closer = _keys(filter(None, fingerprints(list(itertools.compress(paths, alike)))))
        keys = _glance_keys(endings[distinct], sizes[distinct]), _glance_keys(endings[alike], 0), closer
        return cls(np.unique(np.concatenate(keys)))

    def __bool__(self) -> bool:
        return bool(len(self.keys))

    def __or__(self, other: Seen) -> Seen:
        return Seen(np.union1d(self.keys, other.keys))

    def recognises(self, records: Sequence[Record]) -> np.ndarray:
        """Say for each record whether its image is in the set, as the same file or as a resized or resaved copy.

        Copies are only found by decoding. Tools convert whole folders, so the images are all decoded only if a spot
        check finds a copy among them.
        """
        if not self:
            return np.zeros(len(records), bool)
        known = self._holds_files([record.path for record in records])
        others = np.random.default_rng(0).permutation(np.flatnonzero(~known)).tolist()
        labelled = (records[row] for row in others if records[row].names)
        if any(self._are_copies(list(itertools.islice(labelled, _SPOT_CHECKS)))):
            known[others] = self._are_copies([records[row] for row in others])
        return known

    def _holds_files(self, paths: Sequence[Path]) -> np.ndarray:
        endings, sizes = glances(paths)
        known, alike = self._holds(_glance_keys(endings, sizes)), self._holds(_glance_keys(endings, 0))
        known[alike] |= self._holds(_keys(fingerprints(list(itertools.compress(paths, alike)))))
        return known

    def _are_copies(self, records: Sequence[Record]) -> list[bool]:
        thumbnails, _ = thumbnails_of([record.path for record in records])
        return [
            record.path in thumbnails and bool(self._holds(_keys(likenesses(record, thumbnails[record.path]))).any())
            for record in records
        ]

    def _holds(self, keys: np.ndarray) -> np.ndarray:
        return self.keys.take(np.searchsorted(self.keys, keys), mode="clip") == keys

    def to_text(self) -> str:
        """Return the value of `ModelSpec.seen`: the gaps between keys, a byte plane at a time, deflated, in base 64."""
        if not self:
            return ""
        if len(self.keys) > MAX_KEYS:
            raise InputError(f"A model can remember {MAX_KEYS // 2:,} training images. Train on fewer.")
        gaps = np.diff(self.keys, prepend=0).astype("<i8")
        planes = gaps.view(np.uint8).reshape(-1, 8)[:, :_KEY_BYTES].T
        return base64.b64encode(zlib.compress(planes.tobytes())).decode()

    @classmethod
    def from_text(cls, text: str, source: str | Path = "The model") -> Seen:
        """Read `ModelSpec.seen`. `source` names the model in an error."""
        try:
            inflater = zlib.decompressobj()
            content = inflater.decompress(base64.b64decode(text, validate=True), MAX_KEYS * _KEY_BYTES)
            if text and not inflater.eof:
                raise ValueError("it is cut short or too long")
            planes = np.frombuffer(content, np.uint8).reshape(_KEY_BYTES, -1)
        except (ValueError, TypeError, zlib.error) as error:
            raise InputError(f"{source} has a damaged list of its training images ({error}). Copy it again.") from error
        return cls(np.cumsum(256 ** np.arange(_KEY_BYTES, dtype=np.int64) @ planes))


NOTHING_SEEN = Seen(np.zeros(0, np.int64))


def _glance_keys(endings: np.ndarray, sizes: np.ndarray | int) -> np.ndarray:
    return (endings + sizes) % 256**_KEY_BYTES


def _keys(digests: Iterable[str]) -> np.ndarray:
    """The empty fingerprint of an unreadable file gives -1, which is in no set."""
    return np.array([int(digest[: 2 * _KEY_BYTES] or "-1", 16) for digest in digests], np.int64)
