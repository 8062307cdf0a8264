"""The result of a detector on one image."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Iterator, NamedTuple

import numpy as np
from PIL import Image

from yolov1_edge.images import ImageLike, read_image, to_pillow


class Detection(NamedTuple):
    xyxy: tuple[float, ...]
    confidence: float
    class_id: int
    class_name: str


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays, best first. `xyxy` is (n, 4), in pixels of the upright image, which measures `size_wh`."""

    xyxy: np.ndarray
    confidence: np.ndarray
    class_id: np.ndarray
    class_names: tuple[str, ...]
    size_wh: tuple[int, int]
    backend: str = ""  # What ran the network.

    @property
    def class_name(self) -> np.ndarray:
        return np.array(self.class_names)[self.class_id]

    @property
    def captions(self) -> list[str]:
        return [f"{each.class_name} {each.confidence:.2f}" for each in self]

    def __len__(self) -> int:
        return len(self.confidence)

    def __iter__(self) -> Iterator[Detection]:
        for box, score, label in zip(self.xyxy.tolist(), self.confidence.tolist(), self.class_id.tolist()):
            yield Detection(tuple(box), score, label, self.class_names[label])

    def __getitem__(self, index: int | slice | list[int] | np.ndarray) -> Detections:
        """Select by mask, slice or positions, as in `found[found.class_name == "dog"]`."""
        rows = np.atleast_1d(np.arange(len(self))[index])
        return replace(self, xyxy=self.xyxy[rows], confidence=self.confidence[rows], class_id=self.class_id[rows])

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of a `detect --json` line."""
        found = [
            {"class": name, "score": round(score, 7), "xyxy": [round(edge, 2) for edge in box]}
            for box, score, _, name in self
        ]
        return {"width": self.size_wh[0], "height": self.size_wh[1], "backend": self.backend, "detections": found}

    def draw(self, image: ImageLike) -> Image.Image:
        """Return an upright copy of `image` with the boxes, names and scores on it. It may be a resized copy."""
        from yolov1_edge.drawing import draw_boxes

        picture = to_pillow(read_image(image).pixels)
        scale = np.tile(np.divide(picture.size, self.size_wh), 2)
        return draw_boxes(picture, self.xyxy * scale, self.captions, self.class_id.tolist())

    def paint(self, pixels: np.ndarray) -> None:
        """Like `draw`, in place on an RGB array, which is much faster for video."""
        from yolov1_edge.drawing import paint_boxes

        scale = np.tile(np.divide(pixels.shape[1::-1], self.size_wh), 2)
        paint_boxes(pixels, self.xyxy * scale, self.captions, self.class_id.tolist())
