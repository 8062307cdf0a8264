"""Reading darknet's .cfg and .weights files."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator, Sequence, Tuple

import keras
import numpy as np

from yolov1_edge.errors import InputError
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.formats.voc import VOC_CLASSES
from yolov1_tf.models.darknet.layers import NORM_EPSILON, Layer, apply_layers, flattened, named_layers
from yolov1_tf.models.heads.output import output_grid
from yolov1_tf.models.network import OUTPUT_LAYER, Network
from yolov1_tf.parsing.text_files import read_text

IMPORTED = "imported"
_ALIASES = {"network": "net", "conv": "convolutional", "conn": "connected", "max": "maxpool"}
_Shape = Tuple[int, ...]


@dataclass
class _Section:
    kind: str
    place: str
    options: dict[str, str] = field(default_factory=dict)

    def number(self, key: str, default: float | None = None) -> float:
        try:
            value = float(self.options[key] if default is None else self.options.get(key, default))
        except (KeyError, ValueError):
            value = math.nan
        if not 0 <= value < math.inf:
            raise self.error(f"needs `{key}=` with a number")
        return value

    def count(self, key: str, default: int | None = None) -> int:
        if self.number(key, default) < 1:
            raise self.error(f"needs `{key}=` of at least 1")
        return int(self.number(key, default))

    def error(self, reason: str) -> InputError:
        return InputError(f"{self.place}: [{self.kind}] {reason}.")


def import_darknet(cfg: Path, weights: Path, class_names: Sequence[str] | None = None) -> Network:
    """Return the network with its weights in this project's layout. 20 unnamed classes are taken to be VOC's."""
    body, spec = _read_cfg(cfg, class_names)
    shapes = list(_input_shapes(body, spec, cfg))
    layers = [*named_layers(body[:-1]), (OUTPUT_LAYER, body[-1])]
    blocks = [_stored_shapes(layer, shape) for layer, shape in zip(body, shapes)]
    values, transposed = _read_weights(weights, sum(math.prod(shape) for block in blocks for shape in block), cfg)
    images = keras.Input((*spec.input_hw, 3), name="images")
    model = keras.Model(images, output_grid(flattened(apply_layers(images, body[:-1])), spec), name=spec.architecture)
    for (name, layer), shape, block in zip(layers, shapes, blocks):
        arrays = []
        for stored in block:
            arrays.append(values[: math.prod(stored)].reshape(stored))
            values = values[math.prod(stored) :]
        if not arrays:
            continue
        if layer.kind == "conv":
            bias, *norm, kernel = arrays
            kernel = kernel.transpose(2, 3, 1, 0)
        elif layer.kind == "local":
            bias, kernel, *norm = arrays
            bias = bias.transpose(1, 2, 0)
            kernel = kernel.transpose(0, 3, 4, 2, 1).reshape(len(kernel), -1, layer.units)
        else:
            bias, kernel, *norm = arrays
            kernel = kernel.reshape(-1, layer.units) if transposed else kernel.T
            # Darknet flattens channel by channel, Keras pixel by pixel.
            kernel = kernel.reshape(shape[2], shape[0], shape[1], -1).transpose(1, 2, 0, 3).reshape(-1, layer.units)
        if name == OUTPUT_LAYER:
            order = output_order(spec).ravel()
            kernel, bias = kernel[:, order], bias[order]
        model.get_layer(name).set_weights([kernel] if norm else [kernel, bias])
        if norm:
            scale, mean, variance = norm
            variance = np.maximum((np.sqrt(variance) + 1e-6) ** 2 - NORM_EPSILON, 0)  # Darknet divides by σ + 1e-6.
            model.get_layer(f"{name}_norm").set_weights([scale, bias, mean, variance])
    return Network(model, spec)


def output_order(spec: ModelSpec) -> np.ndarray:
    """Return, for each of the grid's (rows, columns, channels), its position in darknet's flat output.

    Darknet has all classes, then all confidences, then all boxes.
    """
    cells, count, classes = math.prod(spec.grid_hw), spec.boxes_per_cell, len(spec.class_names)
    positions = np.arange(cells * spec.channels)
    class_block, confidence_block, box_block = np.split(positions, [cells * classes, cells * (classes + count)])
    boxes = box_block.reshape(cells, count, 4)
    parts = boxes[..., :2], boxes[..., 2:], confidence_block.reshape(cells, count), class_block.reshape(cells, 1, -1)
    return spec.layout.join(*parts).reshape(*spec.grid_hw, -1)


def _read_cfg(path: Path, class_names: Sequence[str] | None) -> tuple[list[Layer], ModelSpec]:
    """Return the layers, the output layer included, and the spec."""
    sections: list[_Section] = []
    for number, text in enumerate(read_text(path).splitlines(), 1):
        line = "".join(text.partition("#")[0].partition(";")[0].split())
        if line.startswith("["):
            kind = line.strip("[]").lower()
            sections.append(_Section(_ALIASES.get(kind, kind), f"{path}:{number}"))
        elif sections and "=" in line:
            sections[-1].options.setdefault(*line.split("=", 1))
        elif line:
            raise InputError(f"{path}:{number}: expected [section] or key=value. Give darknet's .cfg file first.")
    body = [layer for section in sections[1:] if section.kind != "detection" for layer in _layers(section, sections[0])]
    if not body or (sections[0].kind, sections[-1].kind) != ("net", "detection"):
        raise InputError(f"{path} is not a YOLOv1 detector, which runs from [net] to [detection]. Use its .cfg.")
    net, detection = sections[0], sections[-1]
    if (detection.number("sqrt", 0), detection.number("softmax", 0), detection.number("coords", 4)) != (1, 0, 4):
        raise detection.error("must have sqrt=1, softmax=0 and coords=4, as the paper does")
    if net.count("channels", 3) != 3:
        raise net.error("must have channels=3")
    classes, side, boxes = detection.count("classes"), detection.count("side", 7), detection.count("num", 1)
    outputs = side * side * (5 * boxes + classes)
    if body[-1] != Layer("dense", outputs, activation="linear"):
        raise detection.error(f"must follow a plain linear [connected] layer with output={outputs}")
    if class_names is None:
        class_names = VOC_CLASSES if classes == len(VOC_CLASSES) else [f"class{number}" for number in range(classes)]
    if len(class_names) != classes:
        raise detection.error(f"has {classes} classes, but --names lists {len(class_names)}. Give the matching list")
    return body, ModelSpec(IMPORTED, tuple(class_names), (net.count("height"), net.count("width")), (side, side), boxes)


def _layers(section: _Section, net: _Section) -> list[Layer]:
    if section.kind == "dropout":
        return [Layer("dropout", rate=min(section.number("probability", 0.5), 0.99))]
    if section.kind == "crop":  # At full size and outside training, this only rescales.
        if any(section.count(f"crop_{side}") != net.count(side) for side in ("width", "height")):
            raise section.error("must have the size of [net]")
        return [] if section.number("noadjust", 0) else [Layer("rescale")]
    if section.kind == "maxpool":
        stride = section.count("stride", 1)
        size = section.count("size", stride)
        if (size > 2 and stride > 1) or section.number("padding", size - 1) != size - 1:
            raise section.error("must have size 2 or stride 1, and default padding")
        return [Layer("pool", size=size, stride=stride)]
    if section.kind not in ("convolutional", "local", "connected"):
        raise section.error("is not a YOLOv1 layer. YOLOv2 and later, and classifiers, cannot be imported")
    activation = section.options.get("activation", "logistic")
    if activation not in ("leaky", "linear", "relu"):
        raise section.error(f"has the activation {activation}, where YOLOv1 has leaky, relu or linear")
    for option, usual in (("groups", 1), ("dilation", 1), ("binary", 0), ("xnor", 0), ("flipped", 0)):
        if section.number(option, usual) != usual:
            raise section.error(f"sets {option}, which YOLOv1 does not have")
    norm = bool(section.number("batch_normalize", 0))
    if section.kind == "connected":
        return [Layer("dense", section.count("output"), batch_norm=norm, activation=activation)]
    size = section.count("size", 1)
    padding = size // 2 if section.number("pad", 0) else int(section.number("padding", 0))
    is_conv = section.kind == "convolutional"
    shape = section.count("filters"), size, section.count("stride", 1), padding
    return [Layer("conv" if is_conv else "local", *shape, norm and is_conv, activation)]


def _input_shapes(body: Sequence[Layer], spec: ModelSpec, cfg: Path) -> Iterator[_Shape]:
    """Yield each layer's (height, width, channels) input, so that sizes are checked before anything is built."""
    shape, flat = (*spec.input_hw, 3), False
    for layer in body:
        yield shape
        if layer.kind in ("conv", "local", "pool"):
            shape = _output_shape(layer, shape)
            if flat or min(shape) < 1:
                raise InputError(f"{cfg}: a {layer.kind} layer has no image left to work on. Check the sizes.")
        elif layer.kind == "dense":
            shape, flat = (1, 1, layer.units), True


def _output_shape(layer: Layer, shape: _Shape) -> tuple[int, int, int]:
    padding = layer.size - 1 if layer.kind == "pool" else 2 * layer.padding
    height, width = ((side + padding - layer.size) // layer.stride + 1 for side in shape[:2])
    return height, width, layer.units or shape[2]


def _stored_shapes(layer: Layer, shape: _Shape) -> list[_Shape]:
    """Return the shapes of a layer's arrays, in the file's order."""
    norm: list[_Shape] = [(layer.units,)] * 3 if layer.batch_norm else []
    kernel = layer.units, shape[2], layer.size, layer.size
    if layer.kind == "conv":
        return [(layer.units,), *norm, kernel]
    if layer.kind == "local":
        rows, columns, _ = _output_shape(layer, shape)
        return [(layer.units, rows, columns), (rows * columns, *kernel)]
    return [(layer.units,), (layer.units, math.prod(shape)), *norm] if layer.kind == "dense" else []


def _read_weights(path: Path, count: int, cfg: Path) -> tuple[np.ndarray, bool]:
    """Return the floats after the header, and whether dense kernels are stored transposed."""
    length = path.stat().st_size
    major, minor = np.fromfile(path, "<i4", 2).tolist() if length >= 16 else (0, 0)
    header = 20 if major * 10 + minor >= 2 and major < 1000 and minor < 1000 else 16
    if length != header + 4 * count:
        raise InputError(
            f"{path} has {length:,} bytes, but {cfg} needs {header + 4 * count:,}. "
            "The download is incomplete, or the weights belong to another .cfg."
        )
    values = np.fromfile(path, "<f4", offset=header)
    if not np.isfinite(values).all():
        raise InputError(f"{path} holds NaN or infinite weights. Use an earlier backup of that training.")
    return values, major > 1000 or minor > 1000
