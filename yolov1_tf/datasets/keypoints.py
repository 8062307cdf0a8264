"""Telling YOLO's pose labels from its polygons. Both are a class followed by a long row of fractions."""

from __future__ import annotations

import math
from pathlib import Path

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.annotation import box_around, box_from_centre

_SLACK = 0.02  # A keypoint may lie this far outside its box, and a box outside its image.


def are_poses(lines: list[list[float]], place: Path) -> bool:
    """Judge by a sample of the lines in the folder `place`, each without its class."""
    lines = [values for values in lines if len(values) > 5]
    if len({len(values) for values in lines}) != 1:  # Every pose has as many points. Polygons rarely do.
        return False
    count = len(lines[0]) - 4
    flags = {flag for values in lines for flag in values[6::3]}
    if count % 3 == 0 and flags <= {0, 1, 2} and (count % 2 == 1 or flags != {0}):  # Each is x, y and its visibility.
        return True
    for step in (2, 3):  # A keypoint is x and y, or also a model's confidence in it.
        if count % step == 0 and sum(_is_box_around_points(values, step) for values in lines) > len(lines) / 2:
            raise InputError(
                f"The labels in {place} could be polygons, but they look like boxes with keypoints. "
                f"If they are, add `kpt_shape: [{count // step}, {step}]` to the data set's data.yaml."
            )
    return False


def _is_box_around_points(values: list[float], step: int) -> bool:
    """In a polygon the first four values are two more corners, and would seldom make a box that holds the others."""
    x, y, width, height = values[:4]
    left, top, right, bottom = box_from_centre(x, y, width, height)
    points = [point for point in zip(values[4::step], values[5::step]) if point != (0, 0)]  # 0 0 is a hidden keypoint.
    first_x, first_y, last_x, last_y = box_around([(x, y), *points])
    is_in_image = min(left, top) >= -_SLACK and max(right, bottom) <= 1 + _SLACK
    holds_points = min(first_x - left, first_y - top, right - last_x, bottom - last_y) >= -_SLACK
    if not is_in_image or not holds_points:
        return False
    # Keypoints surround their box's centre, whereas a polygon's first corner is at its edge.
    surround_centre = first_x < x < last_x and first_y < y < last_y
    # A polygon's second corner lies among the others. Read as a corner, a box's size is often far from them.
    reach = 2 * max(last_x - first_x, last_y - first_y)
    return surround_centre or min(math.dist((width, height), point) for point in [(x, y), *points]) > reach
