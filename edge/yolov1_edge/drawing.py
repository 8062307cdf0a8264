"""Boxes and labels on a picture."""

from __future__ import annotations

import colorsys
import math
from functools import lru_cache
from pathlib import Path
from typing import Any, Sequence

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
    canvas = ImageDraw.Draw(image)
    stroke = max(1, round(max(image.size) / 300))
    font = label_font(max(11, max(image.size) // 40))
    for box, label, class_id in reversed(list(zip(xyxy.tolist(), labels, class_ids))):
        colour = class_colour(class_id)
        canvas.rectangle(box, outline=colour, width=stroke)
        if not label:
            continue
        if not isinstance(font, ImageFont.FreeTypeFont):
            label = label.encode("latin-1", "replace").decode("latin-1")
        _, _, width, height = canvas.textbbox((0, 0), f" {label} ", font)
        left, top = max(0, min(box[0], image.width - width)), max(0, box[1] - height - stroke)
        canvas.rectangle((left, top, left + width, top + height + stroke), fill=colour)
        canvas.text((left, top), f" {label}", fill="black", font=font)
    return image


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
