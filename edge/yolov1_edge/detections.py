"""The result of a detector on one image."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np
from PIL import Image

from yolov1_edge.images import ImageLike, read_image, to_pillow

NO_ID = -1  # The `tracker_id` of an object whose track is not confirmed yet.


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
    tracker_id: np.ndarray | None = None  # Only with tracking.

    @property
    def class_name(self) -> np.ndarray:
        return np.array(self.class_names)[self.class_id]

    @property
    def captions(self) -> list[str]:
        names = [each.class_name for each in self]
        if self.tracker_id is not None:
            names = [name if id_ == NO_ID else f"{name} #{id_}" for name, id_ in zip(names, self.tracker_id.tolist())]
        return [f"{name} {score:.2f}" for name, score in zip(names, self.confidence.tolist())]

    def __len__(self) -> int:
        return len(self.confidence)

    def __iter__(self) -> Iterator[Detection]:
        for box, score, label in zip(self.xyxy.tolist(), self.confidence.tolist(), self.class_id.tolist()):
            yield Detection(tuple(box), score, label, self.class_names[label])

    def __getitem__(self, index: int | slice | list[int] | np.ndarray) -> Detections:
        """Select by mask, slice or positions, as in `found[found.class_name == "dog"]`."""
        rows = np.atleast_1d(np.arange(len(self))[index])
        return replace(
            self,
            xyxy=self.xyxy[rows],
            confidence=self.confidence[rows],
            class_id=self.class_id[rows],
            tracker_id=None if self.tracker_id is None else self.tracker_id[rows],
        )

    def scaled_to(self, size_wh: Sequence[int]) -> np.ndarray:
        """Return `xyxy` for a copy of the image that has another width and height."""
        if size_wh == self.size_wh:
            return self.xyxy
        return self.xyxy * ([size_wh[0] / self.size_wh[0], size_wh[1] / self.size_wh[1]] * 2)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of a `detect --json` line."""
        found = [
            {"class": name, "score": round(score, 7), "xyxy": [round(edge, 2) for edge in box]}
            for box, score, _, name in self
        ]
        if self.tracker_id is not None:
            for fields, id_ in zip(found, self.tracker_id.tolist()):
                fields["id"] = None if id_ == NO_ID else id_
        return {"width": self.size_wh[0], "height": self.size_wh[1], "backend": self.backend, "detections": found}

    def draw(self, image: ImageLike) -> Image.Image:
        """Return an upright copy of `image` with the boxes, names and scores on it. It may be a resized copy."""
        from yolov1_edge.drawing import draw_boxes

        picture = to_pillow(read_image(image).pixels)
        return draw_boxes(picture, self.scaled_to(picture.size), self.captions, self.class_id.tolist())

    def paint(self, pixels: np.ndarray) -> None:
        """Like `draw`, in place on an RGB array, which is much faster for video."""
        from yolov1_edge.drawing import paint_boxes

        paint_boxes(pixels, self.scaled_to(pixels.shape[1::-1]), self.captions, self.class_id.tolist())
