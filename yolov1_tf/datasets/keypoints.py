"""Telling YOLO's pose labels from its polygons. Both are a class followed by a long row of fractions."""

from __future__ import annotations

import math
from pathlib import Path

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.annotation import box_around, box_from_centre


def are_poses(lines: list[list[float]], place: Path) -> bool:
    """Judge by a sample of the lines in the folder `place`, each without its class."""
    lines = [values for values in lines if len(values) > 5]
    if len({len(values) for values in lines}) != 1:  # Every pose has as many points. Polygons rarely do.
        return False
    count = len(lines[0]) - 4
    flags = {flag for values in lines for flag in values[6::3]}
    if count % 3 == 0 and flags <= {0, 1, 2} and (count % 2 == 1 or flags != {0}):  # Each is x, y and its visibility.
        return True
    if count % 2 == 0 and all(map(_is_box_around_points, lines)):
        raise InputError(
            f"The labels in {place} could be polygons, but they look like boxes with keypoints. "
            f"If they are, add `kpt_shape: [{count // 2}, 2]` to a data.yaml that also has the class names."
        )
    return False


def _is_box_around_points(values: list[float]) -> bool:
    """In a polygon the first four values are two more corners, and would seldom make a box that holds the others."""
    left, top, right, bottom = box_from_centre(*values[:4])
    slack = 0.02
    points = [point for point in zip(values[4::2], values[5::2]) if point != (0, 0)]  # 0 0 is a hidden keypoint.

    def holds(x: float, y: float) -> bool:
        return left - slack <= x <= right + slack and top - slack <= y <= bottom + slack

    is_in_image = min(left, top) >= -slack and max(right, bottom) <= 1 + slack
    if not is_in_image or not all(holds(*point) for point in points):
        return False
    # A polygon's second corner lies among the others. Read as a corner, a box's size is usually far from them.
    others = box_around([values[:2], *points])
    reach = max(others[2] - others[0], others[3] - others[1])
    return min(math.hypot(values[2] - x, values[3] - y) for x, y in [values[:2], *points]) > reach
