"""From an image to boxes."""

from __future__ import annotations

import copy
import os
from contextlib import closing
from itertools import islice
from typing import Callable, Generator, Iterable, Iterator, Sequence

import numpy as np

from yolov1_edge.backends import Backend, open_backend
from yolov1_edge.backends.lanes import Lanes
from yolov1_edge.decoding import Decoder
from yolov1_edge.detections import Detections
from yolov1_edge.errors import InputError, raise_error
from yolov1_edge.images import ImageLike
from yolov1_edge.parallel import batched, map_all, ordered_map, worker_count
from yolov1_edge.preprocessing import Placement
from yolov1_edge.sources import Source, Sources
from yolov1_edge.sources.frame import Frame
from yolov1_edge.standalone import StandaloneDecoder, check_iou
from yolov1_edge.stitching import lowest_useful_score, stitch
from yolov1_edge.tiling import check_tile, network_inputs

DEFAULT_MODEL = "edge-s"
DEFAULT_CONF = 0.25
DEFAULT_IOU = 0.45


class Detector:
    """Finds objects in images. One detector may be shared between threads.

    Args:
        model: a shipped model's name, the path of a .tflite or .onnx file, or an open backend.
        conf: the lowest score to report; by default the model's own, or else 0.25.
        iou: of two boxes of one class that overlap more than this, the weaker is dropped.
        threads: threads for the network. By default one image gets up to four, and many images get every core.
        classes: the names of the classes to report; by default all. "vehicle=car+bus" reports two as one.
        delegate: the path of a TFLite delegate's library.
        tile: also look at overlapping tiles that are this many of the image's pixels wide, to find small objects.
            By default it is what the model was trained with, and 0 looks only at the whole image.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Backend = DEFAULT_MODEL,
        conf: float | None = None,
        iou: float = DEFAULT_IOU,
        threads: int | None = None,
        classes: Iterable[str] = (),
        delegate: str | None = None,
        tile: int | None = None,
    ) -> None:
        if not (0 <= (conf or 0) <= 1 and 0 <= iou <= 1):
            raise InputError(f"conf and iou must be between 0 and 1, not {conf} and {iou}.")
        backend = open_backend(model, threads, delegate) if isinstance(model, (str, os.PathLike)) else model
        self.backend, self.spec = backend, backend.spec
        self.conf, self.iou = self.default_conf if conf is None else conf, iou
        self.tile = check_tile(self.spec.tile if tile is None else tile)
        wanted = [classes] if isinstance(classes, str) else list(classes)
        if self.spec.standalone:
            check_iou(iou)
        decoder_type = StandaloneDecoder if self.spec.standalone else Decoder
        self.decoder = decoder_type(self.spec, *backend.output_quantization, wanted, backend.name)
        self._single = Lanes(lambda: backend)
        self._lane_count = (threads or worker_count()) if backend.twin else 1
        self._many = Lanes(backend.twin, self._lane_count) if backend.twin else self._single

    @property
    def default_conf(self) -> float:
        return DEFAULT_CONF if self.spec.conf is None else self.spec.conf

    @property
    def class_names(self) -> tuple[str, ...]:
        """What a `class_id` indexes: the model's classes, and then the new names of any merged classes."""
        return self.decoder.groups.names

    def with_conf(self, conf: float) -> Detector:
        """Return a detector with another threshold. It shares this one's network, so it costs nothing to make."""
        if not 0 <= conf <= 1:
            raise InputError(f"conf must be between 0 and 1, not {conf}.")
        other = copy.copy(self)
        other.conf = conf
        return other

    def __call__(self, image: ImageLike) -> Detections:
        """Detect in a path, encoded bytes, a PIL image or a (height, width, 3) RGB uint8 array."""
        inputs = network_inputs(image, self.spec, self.tile)
        if len(inputs) == 1:
            pixels, placement = inputs[0]
            return self.decoder.detections(self._single.run([pixels])[0], placement, self.conf, self.iou)
        tiles, placements = zip(*inputs)
        return self.decode(self._outputs(tiles, self._many, self._lane_count), placements)

    def map(self, images: Iterable[ImageLike]) -> Iterator[Detections]:
        """Detect in many images, in order. Reading, inference and decoding overlap on several cores."""
        batches = batched(images, 1 if self.tile else self.backend.batch_size)
        for found in ordered_map(self._detect_among_others, batches):
            yield from found

    def stream(
        self, source: Source | Sources, on_error: Callable[[InputError], None] = raise_error
    ) -> Generator[tuple[Frame, Detections], None, None]:
        """Detect in every frame of the files that `source` names, and then in the newest frames of its cameras.

        A file that cannot be read goes to `on_error`; if that returns, the stream goes on.
        """
        sources = source if isinstance(source, Sources) else Sources(source)

        def attempt(frame: Frame | InputError) -> tuple[Frame, Detections] | InputError:
            if isinstance(frame, InputError):
                return frame
            try:
                return frame, self(frame.image) if sources.is_one_image else self._detect_among_others([frame.image])[0]
            except InputError as error:
                if frame.number is not None:  # A video with too many tiles would fail again in every frame.
                    raise
                return error

        for result in ordered_map(attempt, sources.recorded()):
            if isinstance(result, InputError):
                on_error(result)
            else:
                yield result
        with closing(sources.live()) as frames:  # No reading ahead here: a frame that waits grows old.
            for frame in frames:
                yield frame, self(frame.image)

    def infer(self, pixels: Sequence[np.ndarray]) -> np.ndarray:
        """Run the network alone on any number of preprocessed inputs. `decode` reads the result."""
        return np.array(self._outputs(pixels, self._single))

    def decode(self, outputs: Iterable[np.ndarray], placements: Sequence[Placement]) -> Detections:
        """Turn the outputs for one image's `tiling.network_inputs` into its detections."""
        if len(placements) == 1:
            (output,) = outputs
            return self.decoder.detections(output, placements[0], self.conf, self.iou)
        lowest = lowest_useful_score(self.conf)
        found = [self.decoder.kept_boxes(*view, lowest, self.iou) for view in zip(outputs, placements)]
        return self.decoder.collect(stitch(found, placements, self.conf, self.iou), placements[0].size_wh)

    def _detect_among_others(self, images: Sequence[ImageLike]) -> list[Detections]:
        """Detect on one core, while other threads have other images."""
        inputs = [network_inputs(image, self.spec, self.tile) for image in images]
        outputs = iter(self._outputs([pixels for views in inputs for pixels, _ in views], self._many))
        return [self.decode(islice(outputs, len(views)), [placement for _, placement in views]) for views in inputs]

    def _outputs(self, pixels: Sequence[np.ndarray], lanes: Lanes, workers: int = 1) -> list[np.ndarray]:
        results = map_all(lanes.run, batched(pixels, self.backend.batch_size), workers)
        return [output for batch in results for output in batch]
