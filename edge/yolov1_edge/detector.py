"""From an image to boxes."""

from __future__ import annotations

import os
import threading
from typing import Iterable, Iterator, Sequence

import numpy as np

from yolov1_edge.backends import Backend, open_backend
from yolov1_edge.decoding import Decoder
from yolov1_edge.detections import Detections
from yolov1_edge.errors import InputError
from yolov1_edge.images import ImageLike
from yolov1_edge.parallel import batched, ordered_map
from yolov1_edge.preprocessing import Placement, preprocess

DEFAULT_MODEL = "edge-s"
DEFAULT_CONF = 0.25
DEFAULT_IOU = 0.45


class Detector:
    """Finds objects in images. One detector may be shared between threads.

    Args:
        model: a shipped model's name, a converted model's path, or an open backend.
        conf: the lowest score to report.
        iou: of two boxes of one class that overlap more than this, the weaker is dropped.
        threads: threads for the network; by default one a core, up to four.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Backend = DEFAULT_MODEL,
        conf: float = DEFAULT_CONF,
        iou: float = DEFAULT_IOU,
        threads: int | None = None,
    ) -> None:
        if not (0 <= conf <= 1 and 0 <= iou <= 1):
            raise InputError(f"conf and iou must be between 0 and 1, not {conf} and {iou}.")
        self.backend = open_backend(model, threads) if isinstance(model, (str, os.PathLike)) else model
        self.spec = self.backend.spec
        self.decoder = Decoder(self.spec, *self.backend.output_quantization)
        self.conf, self.iou = conf, iou
        self._lock = threading.Lock()

    def __call__(self, image: ImageLike) -> Detections:
        """Detect in a path, encoded bytes, a PIL image or a (height, width, 3) RGB uint8 array."""
        return self._detect([preprocess(image, self.spec)])[0]

    def map(self, images: Iterable[ImageLike]) -> Iterator[Detections]:
        """Detect in many images, in order. Reading, inference and decoding overlap on several cores."""
        batches = batched(images, self.backend.batch_size)
        for found in ordered_map(lambda batch: self._detect([preprocess(each, self.spec) for each in batch]), batches):
            yield from found

    def infer(self, pixels: Sequence[np.ndarray]) -> np.ndarray:
        """Run the network alone on a batch of preprocessed inputs. `self.decoder` reads the result."""
        with self._lock:
            return self.backend.run(pixels)

    def _detect(self, prepared: Sequence[tuple[np.ndarray, Placement]]) -> list[Detections]:
        pixels, placements = zip(*prepared)
        outputs = zip(self.infer(pixels), placements)
        return [self.decoder.detections(output, placement, self.conf, self.iou) for output, placement in outputs]
