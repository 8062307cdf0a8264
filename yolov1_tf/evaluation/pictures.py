"""The small pictures in a report. The page draws their boxes, so that lines stay sharp and names stay text."""

from __future__ import annotations

import base64
import io
import math
from typing import NamedTuple, Sequence

import numpy as np

from yolov1_edge.boxes import pairwise_iou
from yolov1_edge.images import read_image, to_pillow
from yolov1_tf.datasets.record import Record
from yolov1_tf.evaluation.matching import LOOSE_IOU

_WIDTH, _HEIGHT = 360, 270
_MARGIN = 1.7  # A close-up shows this many times the width and height of its subject.
_MOST_BOXES = 60


class Box(NamedTuple):
    xyxy: np.ndarray
    style: str  # "label", "guess", or "context" for a label that is not the subject.
    text: str = ""


class Picture(NamedTuple):
    """A JPEG in base 64, and its boxes in its own pixels."""

    jpeg: str
    width: int
    height: int
    boxes: list[Box]


def whole_picture(record: Record, boxes: Sequence[Box]) -> Picture:
    return _picture(record, np.array([0, 0, *record.size_wh]), boxes)


def close_up(record: Record, subject: Sequence[Box]) -> Picture:
    """Show the boxes with what is around them, and the image's other labels for context."""
    edges, size = np.array([box.xyxy for box in subject]), np.array(record.size_wh)
    low, high = edges[:, :2].min(axis=0), edges[:, 2:].max(axis=0)
    shape = np.array([_WIDTH, _HEIGHT])
    # No closer than two screen pixels to one of the image.
    extent = np.minimum(shape * max(0.5, *(_MARGIN * (high - low) / shape)), size)
    corner = ((low + high - extent) / 2).clip(0, size - extent)
    overlaps = pairwise_iou(record.xyxy, edges).max(axis=1)
    others = [
        Box(xyxy, "context", name if overlap > LOOSE_IOU else "")  # More names would hide the picture.
        for xyxy, name, overlap in zip(record.xyxy, record.names, overlaps)
        if not any(box.style == "label" and np.array_equal(box.xyxy, xyxy) for box in subject)
    ]
    return _picture(record, np.concatenate([corner, corner + extent]), [*subject, *others])


def _picture(record: Record, window: np.ndarray, boxes: Sequence[Box]) -> Picture:
    extent = window[2:] - window[:2]
    scale = min(_WIDTH / extent[0], _HEIGHT / extent[1])
    width, height = (max(1, round(side * scale)) for side in extent.tolist())
    needed_hw = math.ceil(record.size_wh[1] * scale), math.ceil(record.size_wh[0] * scale)
    image = to_pillow(read_image(record.path, needed_hw).pixels)
    left, top, right, bottom = ((window / (record.size_wh * 2)).clip(0, 1) * (image.size * 2)).tolist()
    jpeg = io.BytesIO()
    image.resize((width, height), box=(left, top, right, bottom)).save(jpeg, "JPEG", quality=75)
    placed = []
    for box in boxes:
        xyxy = ((box.xyxy - np.tile(window[:2], 2)) * scale).round()
        if (xyxy[2:] > 0).all() and (xyxy[:2] < (width, height)).all():
            placed.append(box._replace(xyxy=xyxy.astype(int)))
    return Picture(base64.b64encode(jpeg.getvalue()).decode(), width, height, placed[:_MOST_BOXES])
