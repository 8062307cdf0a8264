"""Ultralytics' int8 exports in a lean OpenCV pipeline, as the baseline for speed.

A peer takes RGB/255, letterboxed with 114 and quantized to int8. It gives 1×84×N: centre and size in 0..1,
then COCO's 80 class scores.
"""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from yolov1_edge import Detections
from yolov1_edge.boxes import MAX_DETECTIONS
from yolov1_edge.detector import DEFAULT_CONF, DEFAULT_IOU
from yolov1_tf.datasets.formats.voc import VOC_CLASSES

# COCO's index of each VOC class.
_VOC_ROWS = 4 + np.array([4, 1, 14, 8, 39, 5, 2, 15, 56, 19, 60, 16, 17, 3, 0, 58, 18, 57, 6, 62])


class Peer:
    def __init__(self, path: Path, conf: float = DEFAULT_CONF, threads: int = 1) -> None:
        self.conf = conf
        self.interpreter = Interpreter(str(path), num_threads=threads)
        self.interpreter.allocate_tensors()
        (self._source,), (self._result,) = self.interpreter.get_input_details(), self.interpreter.get_output_details()
        scale, zero = self._source["quantization"]
        self._levels = np.clip(np.round(np.arange(256) / 255 / scale + zero), -128, 127).astype(np.int8)

    def __call__(self, image: Path | np.ndarray) -> Detections:
        pixels = cv2.imread(str(image), cv2.IMREAD_COLOR_RGB) if isinstance(image, Path) else image
        height, width = pixels.shape[:2]
        side = int(self._source["shape"][1])
        gain = side / max(height, width)
        inner = round(width * gain), round(height * gain)
        left, top = (side - inner[0]) // 2, (side - inner[1]) // 2
        margins = top, side - inner[1] - top, left, side - inner[0] - left
        canvas = cv2.copyMakeBorder(cv2.resize(pixels, inner), *margins, cv2.BORDER_CONSTANT, value=(114,) * 3)
        self.interpreter.set_tensor(self._source["index"], cv2.LUT(canvas, self._levels)[None])
        self.interpreter.invoke()

        output = self.interpreter.get_tensor(self._result["index"])[0]
        scale, zero = self._result["quantization"]
        levels = output[_VOC_ROWS]
        class_id, box_id = np.divmod(np.flatnonzero(levels >= int(np.ceil(self.conf / scale + zero))), levels.shape[1])
        scores = (levels[class_id, box_id].astype(np.float32) - zero) * scale
        xywh = (output[:4, box_id].T.astype(np.float32) - zero) * (scale * side / gain)
        xywh[:, :2] -= xywh[:, 2:] / 2 + (left / gain, top / gain)
        kept = np.array(cv2.dnn.NMSBoxesBatched(xywh, scores, class_id, 0, DEFAULT_IOU), int)[:MAX_DETECTIONS]
        xyxy = np.concatenate([xywh[kept, :2], xywh[kept, :2] + xywh[kept, 2:]], axis=1).clip(0, (width, height) * 2)
        return Detections(xyxy, scores[kept], class_id[kept], VOC_CLASSES, (width, height))
