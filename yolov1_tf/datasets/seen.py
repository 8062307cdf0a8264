"""The set of images that a model was trained on, in a form that its file can carry."""

from __future__ import annotations

import base64
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Mapping, Sequence

import numpy as np

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.duplicates import thumbnails_of
from yolov1_tf.datasets.identity import fingerprints, likenesses
from yolov1_tf.datasets.record import Record

# A key is a digest's first 40 bits. Against 60,000 keys, one new file in 18 million matches by chance.
_KEY_BYTES = 5
MAX_KEYS = 1_000_000  # Their text is under 4 MB, which a model's description has room for.
_SPOT_CHECKS = 64


@dataclass(frozen=True, eq=False)
class Seen:
    """Sorted keys, made from each image's fingerprint and likeness. No picture or path can be got back from them.

    An empty set is false, and means that nothing is known.
    """

    keys: np.ndarray

    @classmethod
    def of(cls, records: Sequence[Record], thumbnails: Mapping[Path, np.ndarray] | None = None) -> Seen:
        """Remember labelled images, and so their resized copies too. Without `thumbnails`, they are decoded."""
        if thumbnails is None:
            thumbnails, _ = thumbnails_of([record.path for record in records if record.names])
        readable = (record for record in records if record.path in thumbnails)
        looks = [next(likenesses(record, thumbnails[record.path]), "") for record in readable]
        return cls._of_digests(looks) | cls.of_files([record.path for record in records])

    @classmethod
    def of_files(cls, paths: Sequence[Path]) -> Seen:
        """Remember files byte for byte. Those that cannot be read are passed over."""
        return cls._of_digests(fingerprints(paths))

    @classmethod
    def _of_digests(cls, digests: Iterable[str]) -> Seen:
        return cls(np.unique(_keys(filter(None, digests))))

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
        known = self._holds(fingerprints([record.path for record in records]))
        others = [row for row in np.flatnonzero(~known).tolist() if records[row].names]
        spots = np.random.default_rng(0).permutation(others)[:_SPOT_CHECKS].tolist()
        if any(self._are_copies([records[row] for row in spots])):
            known[others] = self._are_copies([records[row] for row in others])
        return known

    def _are_copies(self, records: Sequence[Record]) -> list[bool]:
        thumbnails, _ = thumbnails_of([record.path for record in records])
        return [
            record.path in thumbnails and bool(self._holds(likenesses(record, thumbnails[record.path])).any())
            for record in records
        ]

    def _holds(self, digests: Iterable[str]) -> np.ndarray:
        keys = _keys(digests)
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


def _keys(digests: Iterable[str]) -> np.ndarray:
    """The empty fingerprint of an unreadable file gives -1, which is in no set."""
    return np.array([int(digest[: 2 * _KEY_BYTES] or "-1", 16) for digest in digests], np.int64)
