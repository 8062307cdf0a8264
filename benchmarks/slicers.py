"""Other projects' tiling around our own model, as the baselines for benchmarks/tiles.py."""

from __future__ import annotations

from queue import SimpleQueue
from typing import Any

import numpy as np
import supervision
from sahi.models.base import DetectionModel
from sahi.predict import get_sliced_prediction
from sahi.prediction import ObjectPrediction

from yolov1_edge import Detections, Detector


class Supervision:
    """supervision's InferenceSlicer, with a single-threaded network for each of its threads, which is its fastest."""

    def __init__(self, model: str, conf: float, threads: int, **options: Any) -> None:
        self._idle: SimpleQueue[Detector] = SimpleQueue()
        for _ in range(threads):
            detector = Detector(model, conf, threads=1, tile=0)
            self._idle.put(detector)
        self._names = detector.class_names
        self._slicer = supervision.InferenceSlicer(self._detect, thread_workers=threads, **options)

    def __call__(self, frame: np.ndarray) -> Detections:
        found = self._slicer(frame)
        return _best_first(found.xyxy, found.confidence, found.class_id, self._names, frame)

    def _detect(self, pixels: Any) -> supervision.Detections:
        detector = self._idle.get()
        found = detector(pixels)
        self._idle.put(detector)
        return supervision.Detections(found.xyxy, confidence=found.confidence, class_id=found.class_id)


class Sahi(DetectionModel):
    """SAHI's sliced prediction. It runs one slice at a time, so the network gets the threads."""

    def __init__(self, model: str, conf: float, threads: int, slice_wh: tuple[int, int]) -> None:
        self._detector, self._slice_wh = Detector(model, conf, threads=threads, tile=0), slice_wh
        super().__init__(confidence_threshold=conf, load_at_init=False)

    def __call__(self, frame: np.ndarray) -> Detections:
        width, height = self._slice_wh
        found = get_sliced_prediction(frame, self, height, width, verbose=0).object_prediction_list
        xyxy = [each.bbox.to_xyxy() for each in found]
        scores, class_id = [each.score.value for each in found], [each.category.id for each in found]
        return _best_first(xyxy, scores, class_id, self._detector.class_names, frame)

    def perform_inference(self, image: np.ndarray) -> None:
        self._original_predictions = self._detector(image)

    def _create_object_prediction_list_from_original_predictions(
        self, shift_amount_list: Any = None, full_shape_list: Any = None
    ) -> None:
        shift, shape = np.ravel(shift_amount_list).tolist(), np.ravel(full_shape_list).tolist()
        self._object_prediction_list_per_image = [
            [
                ObjectPrediction(list(box), class_id, name, score=score, shift_amount=shift, full_shape=shape)
                for box, score, class_id, name, *_ in self._original_predictions
            ]
        ]


def _best_first(xyxy: Any, scores: Any, class_id: Any, names: tuple[str, ...], frame: np.ndarray) -> Detections:
    size_wh = frame.shape[1], frame.shape[0]
    found = Detections(np.reshape(xyxy, (-1, 4)), np.array(scores), np.array(class_id, int), names, size_wh)
    return found[np.argsort(-found.confidence, kind="stable")]
