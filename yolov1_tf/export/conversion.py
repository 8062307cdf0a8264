"""From a trained model to a checked, self-describing file for a device."""

from __future__ import annotations

import logging
import os
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Callable

import keras
import numpy as np

from yolov1_edge.atomic import replacing
from yolov1_edge.detector import Detector
from yolov1_edge.errors import InputError
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.reading import Data, as_sources
from yolov1_tf.device.timing import median_milliseconds
from yolov1_tf.export import rounding, tuning
from yolov1_tf.export.calibration import Samples, draw_samples, find_images
from yolov1_tf.export.folding import Node, fold
from yolov1_tf.export.method import PRUNING_STEPS, QAT_STEPS, Method
from yolov1_tf.export.output_ranges import spread_outputs
from yolov1_tf.export.tflite import to_tflite
from yolov1_tf.export.verification import Check, check, raw_outputs, run_trial
from yolov1_tf.loading import SHIPPED_FLOAT, float_model_path, load_detector
from yolov1_tf.models.locally_connected import LocallyConnected
from yolov1_tf.models.network import KerasBackend, Network

log = logging.getLogger(__name__)


def convert(
    model: str | Path,
    precision: str = "int8",
    data: Data = (),
    split: str | None = None,
    out: str | Path | None = None,
    qat: bool = False,
    prune: float = 0.0,
    steps: int | None = None,
) -> Path:
    """Write the file, by default beside the model, and return its path. A broken result writes nothing."""
    method, path = Method(precision, qat, prune, steps), float_model_path(model)
    _check_installed(method)
    suffix, name = (".onnx", method.words[1:]) if precision == "onnx" else (".tflite", method.words)
    out = Path(
        out or (Path() if path.parent == SHIPPED_FLOAT else path.parent) / ("-".join([path.stem, *name]) + suffix)
    )
    if out.suffix != suffix:
        raise InputError(f"{out} must end in {suffix}. Choose another --out.")
    images, calibrating = find_images(path, as_sources(data), split), precision == "int8" or method.tunes
    if calibrating and not images.training:
        raise InputError(f"This needs example images, and {path} is not in a run folder. Give them with --data.")
    network = Network.load(path)
    if not all(np.isfinite(weight).all() for weight in network.model.get_weights()):
        raise InputError(f"{path} has NaN or infinite weights. Train it again with a lower --learning-rate.")
    samples = draw_samples(images, network.spec, calibrating)
    if method.tunes and any(isinstance(layer, LocallyConnected) for layer in network.model.layers):
        raise InputError(f"{path} has a locally connected layer, which --qat and --prune do not take. Omit them.")
    with replacing(out) as draft:
        converter = _Converter(path, network, samples, draft)
        if method.tunes:
            plain = converter.summary(converter.write(Method(precision)))
        result = converter.write(method)
        if result.broken:
            advice = "Prune less, or give more --steps" if prune else "Calibrate on more typical photos, train longer"
            raise InputError(
                f"The {' '.join(method.words)} model strays from {path}: {result}. Nothing was written. "
                f"{advice}, or use a higher precision."
            )
        log.info("Checked against the original on %d other images: %s", len(samples.check), result)
        if samples.validated and result.converted.best_conf:
            log.info("Its default threshold is %s, which has the best F1 in validation", result.converted.best_conf)
        if method.tunes:
            log.info("Without fine-tuning: %s\nAs written:          %s", plain(), converter.summary(result)())
    return out


def _check_installed(method: Method) -> None:
    if keras.backend.backend() != "tensorflow":
        raise InputError("Conversion needs TensorFlow. Run it with KERAS_BACKEND=tensorflow.")
    if method.tunes:
        tuning.check_installed()


class _Converter:
    """Writes one network to `file`, by any method, and checks what it wrote."""

    def __init__(self, source: Path, network: Network, samples: Samples, file: Path) -> None:
        self.source, self.network, self.samples, self.file = source, network, samples, file
        self.original = Detector(KerasBackend(network))
        self.expected = run_trial(self.original, samples.check)

    def write(self, method: Method) -> Check:
        calibration = self.samples.calibration
        log.info("Converting %s to %s", self.source, " ".join(method.words))
        nodes, spec, activations = self._graph(method)
        append_spec: Callable[[ModelSpec, Path], None] = ModelSpec.append_to
        if method.precision == "onnx":
            from yolov1_tf.export import onnx

            append_spec = onnx.append_spec
            size = self.file.write_bytes(onnx.to_onnx(nodes, spec.input_hw))
        else:
            size = self.file.write_bytes(to_tflite(nodes, spec.input_hw, method.precision, activations, calibration))
        append_spec(spec, self.file)
        result = check(self.expected, run_trial(load_detector(self.file), self.samples.check), spec)
        if self.samples.validated and result.converted.best_conf:
            os.truncate(self.file, size)
            append_spec(replace(spec, conf=result.converted.best_conf), self.file)
        return result

    def summary(self, result: Check) -> Callable[[], str]:
        """Describe the file as it is now. The timing waits for the call, so that two files' times are comparable.

        Zeros only make the compressed file smaller, so every figure is given on its own.
        """
        content, detector, score = self.file.read_bytes(), load_detector(self.file), result.converted.score
        sizes = f"{len(content) / 1e6:.2f} MB, {len(zlib.compress(content)) / 1e6:.2f} MB compressed"
        accuracy = (f"mAP {100 * score.map:.1f}, " if score else "") + f"{result.agreement.share:.1%} of boxes agree"
        frames = [sample.pixels for sample in self.samples.check[:30]]
        return lambda: f"{sizes}, {median_milliseconds(detector, frames):.1f} ms, {accuracy}"

    def _graph(self, method: Method) -> tuple[list[Node], ModelSpec, dict[str, rounding.Activations]]:
        pixels, images = self.samples.calibration, self.samples.tuning
        original, spec = fold(self.network.model), replace(self.network.spec, conversion=" ".join(method.words))
        nodes = [replace(node) for node in original]  # Weights are replaced, never changed in place.
        if method.prune:
            steps = method.steps or PRUNING_STEPS
            activations = rounding.measure(nodes, pixels)
            nodes = tuning.tune(tuning.Job(original, nodes, spec, activations, images, steps, method.prune))
        if method.precision != "int8":
            return nodes, spec, {}
        spec = spread_outputs(nodes, spec, raw_outputs(self.original, pixels))
        activations, corrected = rounding.measure(nodes, pixels), [replace(node) for node in nodes]
        rounding.correct_biases(corrected, activations)
        spec = replace(spec, layer_errors=rounding.layer_errors(nodes, corrected, spec, activations, pixels))
        if method.qat:
            steps = method.steps or QAT_STEPS
            corrected = tuning.tune(tuning.Job(original, corrected, spec, activations, images, steps))
        return corrected, spec, activations
