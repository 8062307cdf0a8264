"""Timing each stage from image to boxes."""

from __future__ import annotations

import io
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Callable, Iterable, Sequence

import numpy as np
from tqdm import tqdm

from yolov1_edge.detector import Detector
from yolov1_edge.images import read_image, to_pillow
from yolov1_edge.resizing import resize
from yolov1_edge.tiling import network_inputs
from yolov1_tf.datasets.photo import PHOTO
from yolov1_tf.device.processor import memory_mb
from yolov1_tf.loading import load_detector

STAGES = ("decode", "resize", "network", "boxes")
_TURN = 10  # Models take turns of this many runs, so that heat and other programs affect them alike.


def bench(
    models: Sequence[str], image: Path | None = None, runs: int = 100, threads: int | None = None, delegate: str = ""
) -> list[dict[str, Any]]:
    """Time each model on `image`, by default a 640×480 JPEG, and measure a process that runs that model alone."""
    source = image or _sample_jpeg()
    detectors = [load_detector(model, threads=threads, delegate=delegate) for model in models]
    times: list[list[np.ndarray]] = [[] for _ in models]
    for start in tqdm(range(0, runs, _TURN), "Timing", disable=None, leave=False):
        for detector, samples in zip(detectors, times):
            detector(source)  # Warms the caches.
            samples += [stage_milliseconds(detector, source) for _ in range(min(_TURN, runs - start))]
    backends = [detector.backend.name for detector in detectors]
    del detectors, detector  # An accelerator serves one process at a time.
    results = []
    for model, backend, samples in zip(models, backends, np.array(times)):
        columns = {**dict(zip(STAGES, samples.T)), "frame_to_boxes": samples[:, 1:].sum(1), "total": samples.sum(1)}
        stages = {name: {f"p{p}_ms": np.percentile(each, p) for p in (50, 95)} for name, each in columns.items()}
        peak = _peak_mb(model, image or PHOTO, threads, delegate)
        results.append({"model": model, "backend": backend, "stages": stages, "peak_memory_mb": peak})
    return results


def stage_milliseconds(detector: Detector, source: Path | bytes | np.ndarray) -> np.ndarray:
    """Return the time of each of STAGES, once."""
    marks = [time.perf_counter()]

    def lap(result: Any) -> Any:
        marks.append(time.perf_counter())
        return result

    picture = lap(read_image(source, None if detector.tile else detector.spec.input_hw))
    pixels, placements = zip(*lap(network_inputs(picture.pixels, detector.spec, detector.tile)))
    outputs = lap(detector.infer(pixels))
    lap(detector.decode(outputs, placements))
    return 1000 * np.diff(marks)


def median_milliseconds(function: Callable[[Any], object], inputs: Iterable[Any]) -> float:
    times: list[float] = []
    for each in inputs:
        if not times:
            function(each)  # Warms the caches.
        began = time.perf_counter()
        function(each)
        times.append(time.perf_counter() - began)
    return 1000 * float(np.median(times))


def _sample_jpeg() -> bytes:
    encoded = io.BytesIO()
    to_pillow(resize(read_image(PHOTO).pixels, 480, 640)).save(encoded, "JPEG", quality=90)
    return encoded.getvalue()


def _peak_mb(model: str, image: Path, threads: int | None, delegate: str) -> float | None:
    if memory_mb() is None:
        return None
    script = (
        "import sys; from yolov1_tf.device.timing import load_detector, memory_mb;"
        "_, model, image, threads, delegate = sys.argv;"
        "load_detector(model, threads=int(threads) or None, delegate=delegate)(image); print(memory_mb(peak=True))"
    )
    command = [sys.executable, "-c", script, model, str(image), str(threads or 0), delegate]
    child = subprocess.run(command, capture_output=True, text=True)
    return None if child.returncode else float(child.stdout.split()[-1])
