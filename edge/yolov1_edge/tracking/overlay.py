"""Lines and zones on a picture, with their counts."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from yolov1_edge.drawing import name_tag, paint_patches, stroke_width
from yolov1_edge.tracking.regions import Line, Region

_COLOUR = (255, 230, 0)


def paint_region(pixels: np.ndarray, region: Region, label: str) -> None:
    size_wh = pixels.shape[1], pixels.shape[0]
    pixels[_outline(region, size_wh)] = _COLOUR
    x, y = min(region.points, key=lambda point: point[::-1])  # The highest corner.
    paint_patches(pixels, [name_tag(label, _COLOUR, (int(x * size_wh[0]), int(y * size_wh[1])), size_wh)])


def paint_anchors(pixels: np.ndarray, xyxy: np.ndarray, anchor_height: float) -> None:
    """Mark the point of each box that is counted."""
    radius = 2 * stroke_width((pixels.shape[1], pixels.shape[0]))
    for left, top, right, bottom in xyxy.tolist():
        x, y = int((left + right) / 2), int(top + anchor_height * (bottom - top))
        pixels[max(0, y - radius) : y + radius, max(0, x - radius) : x + radius] = _COLOUR


@lru_cache(maxsize=64)
def _outline(region: Region, size_wh: tuple[int, int]) -> tuple[np.ndarray, ...]:
    """Return the rows and columns of the outline's pixels. A line has an arrow that points "in"."""
    points = np.array(region.points) * np.subtract(size_wh, 1)
    if isinstance(region, Line):
        along = (points[1] - points[0]) / max(np.hypot(*(points[1] - points[0])), 1) * max(size_wh) / 80
        inward = np.array([-along[1], along[0]])
        middle = points.mean(axis=0)
        tip = middle + 3 * inward
        paths = [points, np.array([middle, tip]), np.array([tip - inward - along, tip, tip - inward + along])]
    else:
        paths = [np.concatenate([points, points[:1]])]
    mask = Image.new("L", size_wh)
    for path in paths:
        ImageDraw.Draw(mask).line(path.ravel().tolist(), fill=255, width=stroke_width(size_wh))
    return np.nonzero(np.asarray(mask))
