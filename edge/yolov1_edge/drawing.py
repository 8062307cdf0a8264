"""Boxes and labels on a picture."""

from __future__ import annotations

import colorsys
import math
from functools import lru_cache
from pathlib import Path
from typing import Any, Iterator, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from yolov1_edge.atomic import replacing
from yolov1_edge.errors import InputError
from yolov1_edge.images import ImageLike, read_image, to_pillow

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png")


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
    for (left, top), patch in _patches((pixels.shape[1], pixels.shape[0]), xyxy, labels, class_ids):
        region = pixels[top : top + patch.height, left : left + patch.width]
        region[:] = np.asarray(patch)[: region.shape[0], : region.shape[1]]


def _patches(
    size_wh: tuple[int, int], xyxy: np.ndarray, labels: Sequence[str], class_ids: Sequence[int]
) -> Iterator[tuple[tuple[int, int], Image.Image]]:
    """Yield each box's four edges and its label as small pictures, with their top-left corners."""
    stroke, font = max(1, round(max(size_wh) / 300)), label_font(max(11, max(size_wh) // 40))
    boxes = xyxy.clip(0, np.subtract(size_wh * 2, 1)).astype(int).tolist()
    for (left, top, right, bottom), label, class_id in reversed(list(zip(boxes, labels, class_ids))):
        colour, width, height = class_colour(class_id), right - left + 1, bottom - top + 1
        level, upright = (
            Image.new("RGB", size, colour) for size in ((width, min(stroke, height)), (min(stroke, width), height))
        )
        yield from (((left, y), level) for y in (top, bottom + 1 - level.height))
        yield from (((x, top), upright) for x in (left, right + 1 - upright.width))
        if label:
            if not isinstance(font, ImageFont.FreeTypeFont):
                label = label.encode("latin-1", "replace").decode("latin-1")
            width, height = map(int, font.getbbox(f" {label} ")[2:])
            tag = Image.new("RGB", (width, height + stroke), colour)
            ImageDraw.Draw(tag).text((0, 0), f" {label}", fill="black", font=font)
            yield (max(0, min(left, size_wh[0] - width)), max(0, top - tag.height)), tag


def small_picture(source: ImageLike, longest: int, enlarge: bool = False) -> Image.Image:
    """Return the upright image with its longer side at most `longest` pixels, or exactly that with `enlarge`."""
    image = to_pillow(read_image(source, (longest, longest)).pixels)
    scale = longest / max(image.size)
    if scale >= 1 and not enlarge:
        return image
    return image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))))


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
