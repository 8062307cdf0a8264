"""Reading the output of a standalone file, which has decoded its boxes and done NMS by itself."""

from __future__ import annotations

import numpy as np

from yolov1_edge.decoding import Candidates, Decoder
from yolov1_edge.errors import InputError

BUILT_IN_IOU = 0.45


class StandaloneDecoder(Decoder):
    """Offers the file's detections as candidates, so that choosing classes, a lower `iou` and tiles all still work."""

    def candidates(self, output: np.ndarray, conf: float = 0.0) -> Candidates:
        rows = output[output[:, 5] >= conf]
        classes = rows[:, 4:5] == np.arange(len(self.spec.class_names))
        return Candidates(rows[:, [1, 0, 3, 2]], rows[:, 5], classes.astype(np.float32))


def check_iou(iou: float) -> None:
    if iou > BUILT_IN_IOU:
        raise InputError(
            f"A standalone file has already dropped boxes that overlap by more than {BUILT_IN_IOU}, so iou cannot be "
            f"{iou}. Use a lower one, or a file that was converted without --standalone."
        )
