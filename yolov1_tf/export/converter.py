"""The steps of a conversion: fold the network, fine-tune and quantize it, write the file, and check that."""

from __future__ import annotations

import logging
import math
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Callable, NamedTuple

import numpy as np

from yolov1_edge.atomic import replacing
from yolov1_edge.detector import DEFAULT_CONF, Detector
from yolov1_edge.errors import InputError
from yolov1_edge.parallel import batched
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.seen import Seen
from yolov1_tf.device.timing import median_milliseconds
from yolov1_tf.evaluation.wording import counted
from yolov1_tf.export.calibration import calibration_inputs, everyday_inputs
from yolov1_tf.export.graph.folding import fold
from yolov1_tf.export.graph.node import Node
from yolov1_tf.export.images import Images, read_records, readable
from yolov1_tf.export.int8.quantizing import quantize
from yolov1_tf.export.int8.ranges import Range
from yolov1_tf.export.method import PRUNING_STEPS, QAT_STEPS, Method
from yolov1_tf.export.self_check import Result, SelfCheck
from yolov1_tf.export.tuning.job import BATCH_SIZE, Job, tune
from yolov1_tf.export.writers import standalone, tflite
from yolov1_tf.loading import load_detector
from yolov1_tf.models.joining import NEVER
from yolov1_tf.models.network import OUTPUT_LAYER, KerasBackend, Network
from yolov1_tf.models.reshaping import resized

log = logging.getLogger(__name__)

_EVERYDAY_SHARE = 0.15  # Enough that their peaks do not count as rare.


def write_checked(source: Path, target: Path, method: Method, images: Images) -> None:
    """Convert `source`, and replace `target` only if the result passes the self-check."""
    converter = _Converter(source, method, images)
    with replacing(target) as draft:
        if method.tunes:
            result = converter.write(replace(method, qat=False, prune=0.0, steps=None), draft)
            untuned = _Figures.of(draft, result)
        result = converter.write(method, draft)
        _refuse_if_bad(result, source, method)
        _report(result, converter.check, images)
        if method.tunes:
            tuned = _Figures.of(draft, result)
            log.info("Without fine-tuning: %s", untuned.timed_on(converter.check.probes))
            log.info("As written:          %s", tuned.timed_on(converter.check.probes))


class _Converter:
    """Holds one network and its images, writes it by any method, and checks what it wrote."""

    def __init__(self, source: Path, method: Method, images: Images) -> None:
        self._source, self._images = source, images
        network = Network.load(source)
        if not all(np.isfinite(weight).all() for weight in network.model.get_weights()):
            raise InputError(f"{source} has NaN or infinite weights. Train it again with a lower --learning-rate.")
        reshaped = _with_input_for(network, method)
        self._nodes, self._spec = fold(reshaped.model), reshaped.spec
        if method.tunes and any(node.weights and not node.adjustable for node in self._nodes):
            raise InputError(
                f"{source} has a locally connected layer, which --qat and --prune cannot train. Omit them."
            )
        self._calibration = calibration_inputs(images, self._spec) if method.needs_examples else []
        original = Detector(KerasBackend(network))
        reference = original if reshaped is network else Detector(KerasBackend(reshaped))
        self.check = SelfCheck(original, reference, images, method.max_drop)
        if method.needs_examples and not self.check.has_labels:
            _refuse_empty_examples(reference, self._calibration, source)
        if method.needs_examples and _keeps_classes(network):
            self._protect_kept_classes(method)

    def _protect_kept_classes(self, method: Method) -> None:
        """The examples need not show a kept class. Ranges from them alone would cut off its high scores."""
        unchecked = [name for name in self._spec.class_names if name not in self.check.scored_classes]
        if method.prune and unchecked:
            raise InputError(
                f"{self._source} was trained with --keep, and no validation image is labelled with '{unchecked[0]}', "
                "so pruning could damage that class unnoticed. Omit --prune, or give --data that labels every class."
            )
        self._calibration += everyday_inputs(self._spec, math.ceil(_EVERYDAY_SHARE * len(self._calibration)))

    def write(self, method: Method, file: Path) -> Result:
        log.info("Converting %s to %s", self._source, method)
        nodes, ranges, spec = self._graph(method)
        save: Callable[[bytes, ModelSpec, Path], None]
        if method.precision == "onnx":
            from yolov1_tf.export.writers import onnx

            content, save = onnx.to_onnx(nodes), onnx.save
        else:
            content, save = tflite.to_tflite(nodes, method.precision, ranges, self._calibration), tflite.save
        save(content, spec, file)
        output_error = self.check.output_error(load_detector(file))
        if method.standalone:
            spec, save = replace(spec, standalone=True, voting=False), standalone.save
            save(content, spec, file)
        result = self.check.judge(load_detector(file), output_error)
        if result.best_conf:
            save(content, replace(spec, conf=result.best_conf), file)
        return result

    def _graph(self, method: Method) -> tuple[list[Node], dict[str, Range], ModelSpec]:
        nodes, seen = self._nodes, self._images.memory.seen
        ranges: dict[str, Range] = {}
        if method.tunes:
            steps = method.steps or (PRUNING_STEPS if method.prune else QAT_STEPS)
            records = readable(read_records(self._images.examples[: BATCH_SIZE * steps], self._images.catalogs))
            seen |= Seen.of(records)
        spec = replace(self._spec, conversion=str(method), seen=seen.to_text(), class_features=())
        if method.prune:
            nodes = tune(Job(self._nodes, nodes, spec, records, method.steps or PRUNING_STEPS, sparsity=method.prune))
        if method.precision == "int8":
            nodes, ranges, spec = quantize(nodes, spec, self._calibration)
        if method.qat:
            nodes = tune(Job(self._nodes, nodes, spec, records, method.steps or QAT_STEPS, ranges=ranges))
        return nodes, ranges, spec


def _with_input_for(network: Network, method: Method) -> Network:
    """Return the float network as the file will be fed, which is `network` itself unless `method` changes that."""
    if method.size_wh and method.size_wh[::-1] != network.spec.input_hw:
        width, height = method.size_wh
        tile = round(network.spec.tile * width / network.spec.input_hw[1])  # Objects keep the size that it knows.
        model, spec = resized(network, (height, width))
        network = Network(model, replace(spec, tile=tile))
    if method.standalone and network.spec.resize != "stretch":
        log.info("Other programs stretch an image to the input, so the file is checked that way, with no letterbox.")
        network = Network(network.model, replace(network.spec, resize="stretch"))
    return network


def _keeps_classes(network: Network) -> bool:
    """Whether it was trained with --keep, so that each of its boxes predicts only some of the classes."""
    return NEVER in network.model.get_layer(OUTPUT_LAYER).get_weights()[-1]


def _refuse_empty_examples(reference: Detector, calibration: list[np.ndarray], source: Path) -> None:
    """Ranges that were measured without an object in sight would cut off every high score."""
    conf = min(reference.conf, DEFAULT_CONF)
    for pixels in batched(calibration, reference.backend.batch_size):
        for output in reference.infer(pixels):
            if reference.decoder.candidates(output).confidence.max() >= conf:
                return
    raise InputError(
        f"{source} finds nothing in the example images, so they can neither prepare the converted model nor show that "
        "it works. Nothing was written. Give --data photos that show its objects, or train it for longer."
    )


def _refuse_if_bad(result: Result, source: Path, method: Method) -> None:
    if method.prune:
        advice = "Prune less, or give more --steps"
    elif method.size_wh and not result.strays:
        advice = "Train at the new size, starting from this model with `yolov1 train --weights`"
    else:
        advice = "Calibrate on more typical photos, train for longer, or use a higher precision"
    if result.strays:
        raise InputError(f"The {method} model strays from {source}. {result} Nothing was written. {advice}.")
    if result.loses_more_than(method.max_drop):
        evidence = "" if result.change and not result.change.is_noise else ", judging by its boxes"
        raise InputError(
            f"The {method} model loses more than {method.max_drop:g} points of mAP{evidence}. {result} "
            f"Nothing was written. {advice}. To accept the loss, raise --max-drop."
        )


def _report(result: Result, check: SelfCheck, images: Images) -> None:
    log.info("Checked against the original on %s. %s", counted(len(check.records), "image"), result)
    if not check.has_labels:
        log.info("mAP was not measured, as there are no labelled images of its classes that it was not trained on.")
    elif images.memory:
        log.info(
            "mAP is for the %s that the model was not trained on.", counted(len(check.validation), "labelled image")
        )
    else:
        log.warning("The model does not record its training images. If it learnt from these, both mAPs are too high.")
    if result.change:
        log.warning("That loss is over the limit, but so few images cannot tell it from chance. Run `yolov1 compare`.")
    if result.best_conf:
        log.info("Those images chose the file's default threshold, which is %s.", result.best_conf)


class _Figures(NamedTuple):
    """A file as it was when it was written. Zeros only make the compressed file smaller, so each figure is given."""

    size: int
    compressed_size: int
    detector: Detector
    result: Result

    @classmethod
    def of(cls, file: Path, result: Result) -> _Figures:
        content = file.read_bytes()
        return cls(len(content), len(zlib.compress(content)), load_detector(file), result)

    def timed_on(self, frames: list[np.ndarray]) -> str:
        """Two files' times are only comparable if they are taken one right after the other."""
        sizes = f"{self.size / 1e6:.2f} MB, {self.compressed_size / 1e6:.2f} MB compressed"
        score = f"mAP {100 * self.result.after.map:.1f}, " if self.result.after else ""
        milliseconds = median_milliseconds(self.detector, frames)
        return f"{sizes}, {milliseconds:.1f} ms, {score}{self.result.agreement.share:.1%} of boxes agree"
