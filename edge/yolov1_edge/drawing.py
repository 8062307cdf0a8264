"""Boxes and labels on a picture."""

from __future__ import annotations

import colorsys
import math
from functools import lru_cache
from pathlib import Path
from typing import Any, Iterable, Iterator, Sequence, Tuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from yolov1_edge.atomic import replacing
from yolov1_edge.errors import InputError
from yolov1_edge.images import ImageLike, read_image, to_pillow

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png")

Patch = Tuple[Tuple[int, int], Image.Image]  # A small picture, and where its top-left corner goes.


def class_colour(class_id: int) -> tuple[int, int, int]:
    """Return a light colour; steps of the golden ratio keep neighbouring classes far apart in hue."""
    red, green, blue = colorsys.hsv_to_rgb(class_id * 0.618034 % 1, 0.7, 255)
    return int(red), int(green), int(blue)


def draw_boxes(image: Image.Image, xyxy: np.ndarray, labels: Sequence[str], class_ids: Sequence[int]) -> Image.Image:
    """Draw on `image` in place, the first box on top, and return it."""
    for corner, patch in _patches(image.size, xyxy, labels, class_ids):
        image.paste(patch, corner)
    return image


def paint_boxes(pixels: np.ndarray, xyxy: np.ndarray, labels: Sequence[str], class_ids: Sequence[int]) -> None:
    """Like `draw_boxes`, on an RGB array. Taking a 1080p frame to Pillow and back would cost as much as the network."""
    paint_patches(pixels, _patches((pixels.shape[1], pixels.shape[0]), xyxy, labels, class_ids))


def paint_patches(pixels: np.ndarray, patches: Iterable[Patch]) -> None:
    for (left, top), patch in patches:
        region = pixels[top : top + patch.height, left : left + patch.width]
        region[:] = np.asarray(patch)[: region.shape[0], : region.shape[1]]


def stroke_width(size_wh: tuple[int, int]) -> int:
    return max(1, round(max(size_wh) / 300))


def name_tag(label: str, colour: tuple[int, int, int], corner: tuple[int, int], size_wh: tuple[int, int]) -> Patch:
    """Return a label that stands on `corner`, or as near to it as fits in a picture of `size_wh`."""
    font = label_font(max(11, max(size_wh) // 40))
    if not isinstance(font, ImageFont.FreeTypeFont):
        label = label.encode("latin-1", "replace").decode("latin-1")
    width, height = map(int, font.getbbox(f" {label} ")[2:])
    tag = Image.new("RGB", (width, height + stroke_width(size_wh)), colour)
    ImageDraw.Draw(tag).text((0, 0), f" {label}", fill="black", font=font)
    return (max(0, min(corner[0], size_wh[0] - width)), max(0, corner[1] - tag.height)), tag


def _patches(
    size_wh: tuple[int, int], xyxy: np.ndarray, labels: Sequence[str], class_ids: Sequence[int]
) -> Iterator[Patch]:
    """Yield each box's four edges and its label."""
    stroke = stroke_width(size_wh)
    boxes = xyxy.clip(0, np.subtract(size_wh * 2, 1)).astype(int).tolist()
    for (left, top, right, bottom), label, class_id in reversed(list(zip(boxes, labels, class_ids))):
        colour, width, height = class_colour(class_id), right - left + 1, bottom - top + 1
        level = Image.new("RGB", (width, min(stroke, height)), colour)
        upright = Image.new("RGB", (min(stroke, width), height), colour)
        yield (left, top), level
        yield (left, bottom + 1 - level.height), level
        yield (left, top), upright
        yield (right + 1 - upright.width, top), upright
        if label:
            yield name_tag(label, colour, (left, top), size_wh)


def small_picture(source: ImageLike, longest: int, enlarge: bool = False) -> Image.Image:
    """Return the upright image with its longer side at most `longest` pixels, or exactly that with `enlarge`."""
    image = to_pillow(read_image(source, (longest, longest)).pixels)
    scale = longest / max(image.size)
    if scale >= 1 and not enlarge:
        return image
    return image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))), reducing_gap=1.5)


def contact_sheet(pictures: Sequence[Image.Image], gap: int = 6) -> Image.Image:
    """Lay the pictures out row by row in a near square."""
    columns = math.ceil(math.sqrt(len(pictures)))
    width, height = (max(picture.size[axis] for picture in pictures) + gap for axis in (0, 1))
    sheet = Image.new("RGB", (columns * width - gap, math.ceil(len(pictures) / columns) * height - gap), "white")
    for index, picture in enumerate(pictures):
        sheet.paste(picture, (index % columns * width, index // columns * height))
    return sheet


def save_picture(picture: Image.Image, path: Path) -> None:
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(f"{path} must end in .jpg or .png.")
    with replacing(path) as draft:
        picture.save(draft, quality=90)


@lru_cache(maxsize=8)
def label_font(size: int) -> Any:
    try:
        return ImageFont.load_default(size)
    except TypeError:  # Pi OS Bookworm's Pillow has only a fixed-size Latin-1 font.
        return ImageFont.load_default()
