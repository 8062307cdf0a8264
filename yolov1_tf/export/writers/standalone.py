"""The standard TFLite detector, made from a plain TFLite file.

The network is left as it is. A uint8 input goes before it. After it come the steps of `yolov1_edge.decoding`, as float
operations, and then NMS. The outputs are boxes, classes, scores and their count.
"""

from __future__ import annotations

import zipfile
from pathlib import Path

import numpy as np

from yolov1_edge.boxes import MAX_DETECTIONS
from yolov1_edge.decoding import cell_corners
from yolov1_edge.detector import DEFAULT_CONF
from yolov1_edge.spec import ModelSpec
from yolov1_edge.standalone import BUILT_IN_IOU
from yolov1_tf.evaluation.scoring import SCORING_CONF
from yolov1_tf.export.writers import metadata
from yolov1_tf.export.writers.tflite_editor import Editor, Tensor


def save(plain: bytes, spec: ModelSpec, path: Path) -> None:
    editor = Editor(plain)
    _take_bytes(editor)
    cells = _cell_values(editor, spec)
    boxes, visible = _boxes(editor, cells, spec)
    scores = editor.elementwise("MUL", _scores(editor, cells, spec), visible)
    _suppress(editor, boxes, scores)
    conf = DEFAULT_CONF if spec.conf is None else spec.conf
    editor.add_metadata(metadata.NAME, metadata.detector_metadata(spec.architecture, conf))
    path.write_bytes(editor.to_bytes())
    with zipfile.ZipFile(path, "a") as archive:
        lines = (" ".join(name.split()) + "\n" for name in spec.class_names)
        archive.writestr(zipfile.ZipInfo(metadata.LABELS_FILE), "".join(lines))
    spec.append_to(path)


def _take_bytes(editor: Editor) -> None:
    source = editor.existing(editor.graph.inputs[0])
    pixels = editor.new_tensor(source.shape, "uint8", scale=1 / 255)
    editor.connect("QUANTIZE" if editor.is_int8(source) else "DEQUANTIZE", [pixels], [source])
    editor.graph.operators.insert(0, editor.graph.operators.pop())
    editor.set_input("image", pixels)


def _cell_values(editor: Editor, spec: ModelSpec) -> Tensor:
    """Return (cells, channels) floats, with both scales undone."""
    grid = editor.existing(editor.graph.outputs[0])
    if editor.is_int8(grid):
        grid = editor.elementwise("DEQUANTIZE", grid, version=2)
    if spec.output_scale:
        grid = editor.elementwise("MUL", grid, np.array(spec.output_scale))
        grid = editor.elementwise("ADD", grid, np.array(spec.output_offset))
    return editor.reshape(grid, spec.grid_hw[0] * spec.grid_hw[1], spec.channels)


def _for_each_box(editor: Editor, cells: Tensor, channels: np.ndarray) -> Tensor:
    """Pick (boxes per cell, n) `channels` from every cell, and return them as (boxes, n)."""
    picked = editor.take(cells, channels.ravel(), axis=1)
    return editor.reshape(picked, cells.shape[0] * len(channels), channels.shape[1])


def _boxes(editor: Editor, cells: Tensor, spec: ModelSpec) -> tuple[Tensor, Tensor]:
    """Return (boxes, 4) top, left, bottom and right, clipped to the input, and (boxes, 1): 1 where any is left."""
    apply, channels = editor.elementwise, spec.layout.positions()
    corners_yx = cell_corners(spec)[:, ::-1].repeat(spec.boxes_per_cell, axis=0)
    centre = apply("ADD", _for_each_box(editor, cells, channels.xy[:, ::-1]), corners_yx)
    centre = apply("MUL", centre, 1 / np.array(spec.cells_across_wh[::-1]))
    root = _for_each_box(editor, cells, channels.root_wh[:, ::-1])
    half = apply("MUL", apply("MUL", root, root), 0.5)
    low, high = (apply("MINIMUM", apply("MAXIMUM", apply(side, centre, half), 0.0), 1.0) for side in ("SUB", "ADD"))
    size = apply("SUB", high, low)
    area = apply("MUL", *(editor.take(size, np.array([column]), axis=1) for column in (0, 1)))
    return editor.join_columns(low, high), apply("MINIMUM", apply("MUL", area, 1e20), 1.0)


def _scores(editor: Editor, cells: Tensor, spec: ModelSpec) -> Tensor:
    """Return (boxes, classes): each box's confidence times the probability of each class."""
    apply, channels = editor.elementwise, spec.layout.positions()
    confidence = _for_each_box(editor, cells, channels.confidence[:, None])
    classes = _for_each_box(editor, cells, np.resize(channels.classes, (spec.boxes_per_cell, spec.layout.classes)))
    if spec.coding == "logit":
        confidence, classes = apply("LOGISTIC", confidence), editor.softmax(classes)
    else:
        confidence, classes = apply("RELU", confidence), apply("RELU", classes)
    if spec.layout.classes > len(spec.class_names):  # The others are hidden.
        classes = editor.take(classes, np.arange(len(spec.class_names)), axis=1)
    return apply("MUL", confidence, classes)


def _suppress(editor: Editor, boxes: Tensor, scores: Tensor) -> None:
    """Do NMS on every pair of box and class at once. Each class is moved aside, so that two classes never overlap.

    The usual operation for this, TFLite_Detection_PostProcess, loses one class whenever it is given several threads.
    """
    count, classes = scores.shape
    apart = editor.elementwise("ADD", editor.reshape(boxes, count, 1, 4), 2.0 * np.arange(classes)[:, None])
    pairs = editor.reshape(apart, count * classes, 4), editor.reshape(scores, count * classes)
    settings = MAX_DETECTIONS, BUILT_IN_IOU, SCORING_CONF, 0.0  # Scores low enough for AP, and no "soft" NMS.
    rows = (MAX_DETECTIONS,)
    kept, kept_scores, filled = (
        editor.new_tensor(rows, "int32"),
        editor.new_tensor(rows),
        editor.new_tensor((), "int32"),
    )
    editor.connect("NON_MAX_SUPPRESSION_V5", [*pairs, *settings], [kept, kept_scores, filled])

    box_id, class_id = (editor.elementwise(kind, kept, classes, dtype="int32") for kind in ("FLOOR_DIV", "FLOOR_MOD"))
    editor.set_outputs(
        boxes=editor.reshape(editor.take(boxes, box_id, axis=0), 1, *rows, 4),
        classes=editor.reshape(editor.elementwise("CAST", class_id), 1, *rows),
        scores=editor.reshape(editor.elementwise("MINIMUM", kept_scores, 1.0), 1, *rows),
        count=editor.reshape(editor.elementwise("CAST", filled), 1),
    )
