"""Turning whatever the user has into upright 8-bit RGB pixels."""

from __future__ import annotations

import io
import os
from contextlib import contextmanager
from typing import Iterator, NamedTuple, Union

import numpy as np
from PIL import Image, UnidentifiedImageError

from yolov1_edge.errors import InputError

ImageLike = Union[str, "os.PathLike[str]", bytes, Image.Image, np.ndarray]

IMAGE_SUFFIXES = frozenset(
    [".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif", ".ppm", ".pgm", ".heic", ".heif"]
)
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF")  # Not EPS, for which Pillow runs Ghostscript.
MAX_PIXELS = 120_000_000
_ORIENTATION_TAG = 0x0112
# EXIF orientation → (swap the axes, then mirror left-right, then mirror top-bottom) to stand the image upright.
TURNS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
NO_TURN = (False, False, False)


class Picture(NamedTuple):
    """Upright (height, width, 3) pixels, and the full image's size, which is larger after a reduced decode."""

    pixels: np.ndarray
    size_wh: tuple[int, int]


def read_image(source: ImageLike, at_least_hw: tuple[int, int] | None = None) -> Picture:
    """Decode `source`. With `at_least_hw`, a JPEG is decoded at the smallest fraction that keeps that size."""
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8 or source.ndim != 3 or source.shape[2] != 3 or not source.size:
            raise InputError(
                f"Expected an RGB uint8 array of shape (height, width, 3), got {source.dtype} {source.shape}."
            )
        return Picture(source, (source.shape[1], source.shape[0]))
    with open_image(source) as image:
        swap, mirror_x, mirror_y = turn_of(image)
        size_wh = image.size[::-1] if swap else image.size
        if at_least_hw and image is not source:  # A caller's own image must not shrink.
            image.draft(None, at_least_hw if swap else at_least_hw[::-1])
        pixels = _to_rgb(image)
    if swap:
        pixels = pixels.swapaxes(0, 1)
    return Picture(pixels[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1], size_wh)


def to_pillow(pixels: np.ndarray) -> Image.Image:
    """Return a copy to draw on. Pillow reorders the channels of a `bgr[..., ::-1]` view far faster than numpy."""
    if pixels.strides[2] == -1:
        return Image.frombytes("RGB", pixels.shape[1::-1], pixels[..., ::-1].tobytes(), "raw", "BGR")
    return Image.fromarray(pixels)


def turn_of(image: Image.Image) -> tuple[bool, bool, bool]:
    """Return the entry of TURNS that stands the stored pixels upright."""
    # Asking a PNG for EXIF that is not in its header would decode it. Pillow turns TIFFs by itself.
    if "exif" not in image.info or image.format == "TIFF":
        return NO_TURN
    return TURNS.get(image.getexif().get(_ORIENTATION_TAG, 1), NO_TURN)


@contextmanager
def open_image(source: str | os.PathLike[str] | bytes | Image.Image) -> Iterator[Image.Image]:
    """Open an image without decoding it. Failures inside the block become errors that name the source."""
    if not isinstance(source, (str, os.PathLike, bytes, Image.Image)):
        raise InputError(f"Expected a path, encoded bytes, a PIL image or an array, got {type(source).__name__}.")
    name = os.fspath(source) if isinstance(source, (str, os.PathLike)) else "The image"
    try:
        if isinstance(source, Image.Image):
            yield source
            return
        with _open(source, name) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if image.format == "TIFF" and image.getexif().get(_ORIENTATION_TAG, 1) != 1:
                image.load()  # Until then, Pillow before 11 gives the size of the unturned image.
            yield image
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{name} does not exist. Check the path.") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{name} has over {MAX_PIXELS // 10**6} megapixels. Scale it down or tile it.") from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        reason = "unknown format" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(f"{name} is not a readable image ({reason}). Replace or remove it.") from error


def _open(source: str | os.PathLike[str] | bytes, name: str) -> Image.Image:
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    try:
        return Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        try:
            from pillow_heif import register_heif_opener
        except ImportError:
            if name.lower().endswith((".heic", ".heif")):
                raise InputError(f"{name} is a HEIC image. To read it, run: pip install pillow-heif") from None
        else:
            register_heif_opener()
            return Image.open(file, formats=["HEIF"])
        raise


def _to_rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white.
        image = Image.fromarray((np.clip(np.asarray(image), 0, 65535) >> 8).astype(np.uint8))
    elif image.mode == "P":
        image = image.convert("RGBA")
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
