"""Turning whatever the user has into upright 8-bit RGB pixels."""

from __future__ import annotations

import io
import itertools
import os
import re
from contextlib import contextmanager, suppress
from typing import Any, Iterator, NamedTuple, Union

import numpy as np
from PIL import Image, UnidentifiedImageError

from yolov1_edge.addresses import shown
from yolov1_edge.deep_images import to_eight_bits
from yolov1_edge.errors import InputError

ImageLike = Union[str, "os.PathLike[str]", bytes, Image.Image, np.ndarray]

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".tif", ".tiff", ".gif", ".ppm", ".pgm", ".pnm"}
    | {".webp", ".avif", ".heic", ".heif"}
)
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF")  # Not EPS, for which Pillow runs Ghostscript.
_DEEP_COLOUR = re.compile(r"'RGB[AX]?;16[BLN]'")  # Pillow's names for how such pixels are stored.
MAX_PIXELS = 120_000_000
_MAX_BYTES_AT_ONCE = 32 << 20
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
    """Decode `source`.

    A caller that will resize the pixels gives `at_least_hw`. A JPEG is then decoded at the smallest fraction that
    keeps that size, and its pixels may be a view with a gap after each; see `as_stored`.
    """
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8 or source.ndim != 3 or source.shape[2] != 3 or not source.size:
            raise InputError(
                f"Expected an RGB uint8 array of shape (height, width, 3), got {source.dtype} {source.shape}."
            )
        return Picture(source, (source.shape[1], source.shape[0]))
    with open_image(source) as image:
        turn = turn_of(image)
        size_wh = image.size[::-1] if turn[0] else image.size
        if image is not source:  # A caller's own image must stay as it is.
            if at_least_hw and image.format in ("JPEG", "MPO"):
                image.draft(None, at_least_hw if turn[0] else at_least_hw[::-1])
                pixels = _decode_in_place(image) if turn == NO_TURN else None
                if pixels is not None:
                    return Picture(pixels, size_wh)
            elif image.format in ("PNG", "TIFF") and _DEEP_COLOUR.search(str(image.tile[:1])):
                image = _deep_colour(image, source)
        return Picture(_to_rgb(_upright(image, turn)), size_wh)


def as_stored(pixels: np.ndarray) -> tuple[np.ndarray, str]:
    """Return the array that RGB `pixels` is a view of, and the order of its channels: RGB, BGR, RGBX or BGRX.

    Libraries copy a view such as `bgr[..., ::-1]` or `rgba[..., :3]` byte by byte, which takes longer than detecting.
    """
    order = "RGB"
    if pixels.strides[2] == -1:
        pixels, order = pixels[..., ::-1], "BGR"
    if pixels.strides[1:] == (4, 1) and isinstance(pixels.base, np.ndarray):
        offset = pixels.ctypes.data - pixels.base.ctypes.data
        with suppress(ValueError):  # The last pixel has no fourth byte.
            return np.ndarray((*pixels.shape[:2], 4), np.uint8, pixels.base, offset, pixels.strides), f"{order}X"
    return pixels, order


def to_pillow(pixels: np.ndarray) -> Image.Image:
    """Return a copy to draw on."""
    stored, order = as_stored(pixels)
    buffer: Any = np.ascontiguousarray(stored)  # Pillow 9.4, which Bookworm has, takes an array but no memoryview.
    return Image.frombytes("RGB", pixels.shape[1::-1], buffer, "raw", order)


def writable_copy(pixels: np.ndarray) -> np.ndarray:
    """Return a copy whose channels lie in memory as the original's do, which is the quickest kind to make."""
    stored, order = as_stored(pixels)
    copy = stored.copy()[..., :3]
    return copy[..., ::-1] if order.startswith("BGR") else copy


def turn_of(image: Image.Image) -> tuple[bool, bool, bool]:
    """Return the entry of TURNS that stands the stored pixels upright."""
    # Asking a PNG for EXIF that is not in its header would decode it. Pillow turns TIFFs by itself.
    if "exif" not in image.info or image.format == "TIFF":
        return NO_TURN
    return TURNS.get(image.getexif().get(_ORIENTATION_TAG, 1), NO_TURN)


@contextmanager
def open_image(source: str | os.PathLike[str] | bytes | Image.Image) -> Iterator[Any]:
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
        raise InputError(f"{shown(name)} does not exist. Check the path.") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{name} has over {MAX_PIXELS // 10**6} megapixels. Scale it down or tile it.") from error
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        reason = "unknown format" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(f"{name} is not a readable image ({reason}). Replace or remove it.") from error


def _open(source: str | os.PathLike[str] | bytes, name: str) -> Any:
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    try:
        return Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        with suppress(ImportError):
            from pillow_heif import register_heif_opener

            register_heif_opener()
        Image.init()
        suffix = os.path.splitext(name)[1].lower()
        if suffix == ".avif" and "AVIF" not in Image.OPEN:
            raise InputError(f"{name} is an AVIF image. To read it, run: pip install 'pillow>=11.3'") from None
        if suffix in (".heic", ".heif") and "HEIF" not in Image.OPEN:
            raise InputError(f"{name} is a HEIC image. To read it, run: pip install pillow-heif") from None
        return Image.open(file, formats=[kind for kind in ("AVIF", "HEIF") if kind in Image.OPEN])


def _decode_in_place(jpeg: Any) -> np.ndarray | None:
    """Have Pillow decode a colour JPEG straight into an array, which saves two copies of its pixels.

    Return None for any other JPEG, and for a broken one, so that Pillow's usual way decides what is wrong with it.
    """
    if jpeg.mode != "RGB" or not jpeg.tile or jpeg.fp.seek(0, os.SEEK_END) > _MAX_BYTES_AT_ONCE:
        return None
    decoder, _, start, arguments = jpeg.tile[0]
    jpeg.fp.seek(start)
    padded = np.empty((jpeg.height, jpeg.width, 4), np.uint8)
    target = Image.frombuffer("RGBX", jpeg.size, padded, "raw", "RGBX", 0, 1)
    try:
        target.frombytes(jpeg.fp.read(), decoder, (*arguments, *jpeg.decoderconfig))
    except ValueError:
        return None
    return padded[..., :3]


def _deep_colour(image: Image.Image, source: Any) -> Image.Image:
    """Pillow keeps only the high byte of 16-bit colour. Decoding again in the other byte order gives the low one."""
    with _open(source, "") as again:
        other_order = "L" if ";16B" in str(again.tile[0]) else "B"
        for index, (decoder, box, start, arguments) in enumerate(again.tile):
            mode, *rest = [arguments] if isinstance(arguments, str) else arguments
            tile = (decoder, box, start, (mode[:-1] + other_order, *rest))
            again.tile[index] = getattr(again.tile[index], "_make", tuple)(tile)  # Named, from Pillow 11 on.
        low = np.asarray(again)[..., :3]
    return Image.fromarray(to_eight_bits(np.asarray(image)[..., :3].astype(np.uint16) << 8 | low))


def _upright(image: Image.Image, turn: tuple[bool, bool, bool]) -> Image.Image:
    steps = (Image.Transpose.TRANSPOSE, Image.Transpose.FLIP_LEFT_RIGHT, Image.Transpose.FLIP_TOP_BOTTOM)
    for step in itertools.compress(steps, turn):
        image = image.transpose(step)
    return image


def _to_rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to black and white.
        image = Image.fromarray(to_eight_bits(np.asarray(image)))
    elif image.mode == "P":
        image = image.convert("RGBA")
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
