"""TFLite metadata for a standalone detector: what MediaPipe and Android's tools read to learn how to use a file.

The format is a flatbuffer, defined by `metadata_schema.fbs` in TFLite Support and in MediaPipe. Those packages are far
too large to install for the few tables that a detector needs, so here each is a dictionary from field number to value.
"""

from __future__ import annotations

from typing import Any, Dict

import flatbuffers
import numpy as np

NAME = "TFLITE_METADATA"  # Of the entry in the model that points to the metadata.
LABELS_FILE = "labels.txt"  # In the ZIP archive at the end of the file.

Table = Dict[int, Any]  # A value is text, a table, a list of tables, an array, a float, or an int for an enumeration.

# The schema's enumerations, and the members of its unions.
_FEATURE, _IMAGE, _BOUNDING_BOX = 1, 2, 3
_NORMALIZATION, _SCORE_THRESHOLD = 1, 3
_RGB = _BOUNDARIES = 1
_RATIO = 0
_TENSOR_VALUE_LABELS = 3


def detector_metadata(model_name: str, conf: float) -> bytes:
    """Describe a uint8 RGB input and the four usual outputs. MediaPipe finds the outputs by these very names."""
    unchanged = {0: np.zeros(1, np.float32), 1: np.ones(1, np.float32)}  # Mean and deviation.
    image = _tensor("image", "RGB pixels from 0 to 255.", _IMAGE, {0: _RGB}, step=(_NORMALIZATION, unchanged))
    corners = {0: np.array([1, 0, 3, 2], np.uint32), 1: _BOUNDARIES, 2: _RATIO}  # Where left, top, right, bottom are.
    outputs = [
        _tensor("location", "Top, left, bottom and right, in fractions of the image.", _BOUNDING_BOX, corners),
        _tensor("category", f"A line of {LABELS_FILE}, counted from 0.", _FEATURE, {}, labels=LABELS_FILE),
        _tensor("score", "From 0 to 1, best first.", _FEATURE, {}, step=(_SCORE_THRESHOLD, {0: float(conf)})),
        _tensor("number of detections", "How many rows of the other outputs are filled.", _FEATURE, {}),
    ]
    builder = flatbuffers.Builder()
    builder.Finish(_pack(builder, _model(model_name, [image], outputs)), b"M001")
    return bytes(builder.Output())


def _model(name: str, inputs: list[Table], outputs: list[Table]) -> Table:
    """A ModelMetadata with one SubGraphMetadata. Field 7 is the oldest parser that reads it."""
    return {0: name, 1: "An object detector made with yolov1-tf.", 3: [{2: inputs, 3: outputs}], 7: "1.0.0"}


def _tensor(
    name: str, description: str, kind: int, properties: Table, step: tuple[int, Table] | None = None, labels: str = ""
) -> Table:
    """A TensorMetadata. A union takes two fields: which member it is, and that member's table."""
    tensor: Table = {0: name, 1: description, 3: {0: kind, 1: properties}}
    if step:
        tensor[4] = [dict(enumerate(step))]  # Its ProcessUnits.
    if labels:
        tensor[6] = [{0: labels, 2: _TENSOR_VALUE_LABELS}]  # Its AssociatedFiles.
    return tensor


def _pack(builder: flatbuffers.Builder, value: Any) -> int:
    """Write anything but a number, and return its offset. What a table or list refers to is written before it."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        items = [_pack(builder, item) for item in value]
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()
    offsets = {field: _pack(builder, item) for field, item in value.items() if not isinstance(item, (int, float))}
    builder.StartObject(max(value, default=-1) + 1)
    for field, item in value.items():
        if field in offsets:
            builder.PrependUOffsetTRelativeSlot(field, offsets[field], 0)
        elif isinstance(item, float):
            builder.PrependFloat32Slot(field, item, 0.0)
        else:
            builder.PrependInt8Slot(field, item, 0)
    return builder.EndObject()
