"""The checksum at the end of a model file. An SD card can corrupt weights so that they still load, and detect badly.

A file ends in MARK and eight hexadecimal digits: the CRC-32 of every byte before them. In a .keras or .tflite file
that ending is the ZIP archive's comment, and in an .onnx file it is the value of the last metadata entry.
"""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import BinaryIO

from yolov1_edge.errors import InputError

MARK = "yolov1 crc32 "
_DIGITS = 8
BLANK = MARK + "0" * _DIGITS  # A writer ends its file with this, and then calls `seal`.
_CHUNK_BYTES = 1 << 18


def seal(path: Path) -> None:
    """Fill in the checksum of a finished file that ends in BLANK."""
    with path.open("rb+") as file:
        if not _has_checksum(file):
            raise ValueError(f"{path} does not end in a place for its checksum.")
        digits = _digits(file)
        file.seek(-_DIGITS, 2)
        file.write(digits)


def verify(path: Path) -> None:
    """Refuse a file that has changed since it was sealed. Files of formats 1 and 2 have no checksum, and pass."""
    with path.open("rb") as file:
        if _has_checksum(file) and _digits(file) != file.read():
            raise InputError(
                f"{path} is damaged: its contents no longer match the checksum that was saved with it. "
                "Copy it again from the original. If this happens twice on an SD card, replace the card."
            )


def _has_checksum(file: BinaryIO) -> bool:
    file.seek(max(0, file.seek(0, 2) - len(BLANK)))
    return file.read().startswith(MARK.encode())


def _digits(file: BinaryIO) -> bytes:
    """Compute the checksum of all that comes before the digits, and leave the file at them."""
    covered, crc = file.seek(-_DIGITS, 2), 0
    file.seek(0)
    for start in range(0, covered, _CHUNK_BYTES):
        crc = zlib.crc32(file.read(min(_CHUNK_BYTES, covered - start)), crc)
    return b"%08x" % crc
