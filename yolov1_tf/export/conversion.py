"""From a trained model to a checked, self-describing TFLite file."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Sequence

import keras
import numpy as np

from yolov1_edge.atomic import replacing
from yolov1_edge.detector import Detector
from yolov1_edge.errors import InputError
from yolov1_edge.preprocessing import preprocess
from yolov1_tf.demo import PHOTO
from yolov1_tf.export.calibration import Samples, candidate_images, draw_samples
from yolov1_tf.export.folding import fold
from yolov1_tf.export.output_ranges import spread_outputs
from yolov1_tf.export.tflite import to_tflite
from yolov1_tf.export.verification import measure_agreement, raw_outputs
from yolov1_tf.loading import SHIPPED_FLOAT, float_model_path, load_detector
from yolov1_tf.models.network import KerasBackend, Network

log = logging.getLogger(__name__)

PRECISIONS = ("int8", "fp16", "fp32")


def convert(
    model: str | Path,
    precision: str = "int8",
    data: Sequence[str | Path] = (),
    split: str | None = None,
    out: Path | None = None,
) -> Path:
    """Write the TFLite file, by default beside the model, and return its path. A broken result writes nothing."""
    if precision not in PRECISIONS:
        raise InputError(f"Expected a precision among {', '.join(PRECISIONS)}, not '{precision}'.")
    if keras.backend.backend() != "tensorflow":
        raise InputError("Conversion needs TensorFlow. Run it with KERAS_BACKEND=tensorflow.")
    path = float_model_path(model)
    out = out or (Path() if path.parent == SHIPPED_FLOAT else path.parent) / f"{path.stem}-{precision}.tflite"
    if out.suffix != ".tflite":
        raise InputError(f"{out} must end in .tflite. Choose another --out.")
    images = candidate_images(path, data, split) if precision == "int8" else []
    network = Network.load(path)
    spec, nodes, original = network.spec, fold(network.model), Detector(KerasBackend(network))
    if not all(np.isfinite(weight).all() for node in nodes for weight in node.weights):
        raise InputError(f"{path} has NaN or infinite weights. Train it again with a lower --learning-rate.")
    if precision == "int8":
        samples = draw_samples(images, spec)
        spec = spread_outputs(nodes, spec, raw_outputs(original, samples.calibration))
    else:
        samples = Samples([], [preprocess(PHOTO, spec)[0]])
    log.info("Converting %s to %s%s", path, precision, f" with {len(samples.calibration)} images" * bool(images))
    with replacing(out) as draft:
        draft.write_bytes(to_tflite(nodes, spec.input_hw, precision, samples.calibration))
        spec.append_to(draft)
        agreement = measure_agreement(original, load_detector(draft), samples.check)
        if agreement.broken:
            raise InputError(
                f"The {precision} model strays from {path}: {agreement}. Nothing was written. "
                "Calibrate on more typical photos, train for longer, or use a higher precision."
            )
    log.info("Checked against the original on %d other images: %s", len(samples.check), agreement)
    return out
