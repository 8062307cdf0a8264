"""The steps from a float graph to one that is ready to be rounded to int8."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple, Sequence

import numpy as np

from yolov1_edge.spec import ModelSpec
from yolov1_tf.export.graph.node import Node
from yolov1_tf.export.graph.running import as_images
from yolov1_tf.export.int8.layer_errors import layer_errors
from yolov1_tf.export.int8.output_ranges import OUTPUT_RANGE, spread_outputs
from yolov1_tf.export.int8.ranges import Range, measure
from yolov1_tf.export.int8.rounding import with_corrected_bias
from yolov1_tf.models.presets import preset_of

_REPORT_IMAGES, _REPORT_IMAGES_IF_LARGE = 8, 2


class Quantized(NamedTuple):
    nodes: list[Node]  # The weights are still floats. The writer rounds them.
    ranges: dict[str, Range]
    spec: ModelSpec


def quantize(nodes: Sequence[Node], spec: ModelSpec, pixels: Sequence[np.ndarray]) -> Quantized:
    """Calibrate on `pixels`, which are network inputs."""
    ranges, means, outputs = measure(nodes, pixels)

    last = next(node for node in reversed(nodes) if node.weights)
    spread, spec = spread_outputs(last, spec, outputs)
    exact = [spread if node is last else node for node in nodes]
    ranges[last.name] = OUTPUT_RANGE

    corrected = [with_corrected_bias(node, means[node.inputs[0]]) if node.adjustable else node for node in exact]

    few = pixels[: _REPORT_IMAGES_IF_LARGE if preset_of(spec.architecture).images_at_once else _REPORT_IMAGES]
    errors = layer_errors(exact, corrected, ranges, spec, as_images(few), outputs[: len(few)])
    return Quantized(corrected, ranges, replace(spec, layer_errors=errors))
