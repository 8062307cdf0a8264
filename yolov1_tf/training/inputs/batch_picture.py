"""A picture of an augmented batch, in which wrong labels are easy to see."""

from __future__ import annotations

from typing import Any

import numpy as np
from PIL import Image

from yolov1_edge.drawing import contact_sheet, draw_boxes
from yolov1_tf.training.inputs.batches import REAL, Objects

_MOST_IMAGES = 16


def batch_picture(images: Any, objects: Any, class_names: tuple[str, ...]) -> Image.Image:
    pictures = []
    for image, rows in zip(np.asarray(images)[:_MOST_IMAGES], np.asarray(objects)):
        picture = Image.fromarray((image * 255).round().astype(np.uint8))
        shown = Objects.of(rows[Objects.of(rows).state == REAL])
        class_ids = shown.class_id.astype(int).tolist()
        labels = [class_names[class_id] for class_id in class_ids]
        pictures.append(draw_boxes(picture, shown.xyxy * (picture.size * 2), labels, class_ids))
    return contact_sheet(pictures)
