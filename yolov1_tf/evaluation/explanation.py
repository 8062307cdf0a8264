"""Figure 2 of the paper, for any model and image."""

from __future__ import annotations

import numpy as np
from PIL import Image, ImageDraw

from yolov1_edge.decoding import cell_corners
from yolov1_edge.detector import Detector
from yolov1_edge.drawing import class_colour, contact_sheet, draw_boxes, label_font, small_picture
from yolov1_edge.errors import InputError
from yolov1_edge.images import ImageLike
from yolov1_edge.preprocessing import preprocess
from yolov1_edge.tiling import network_inputs

_PANEL = 560
_CAPTION = 30
_LABELLED_CLASSES = 8


def explain(detector: Detector, image: ImageLike) -> Image.Image:
    """Return four panels: the grid, every box by its confidence, each cell's class, and what survives NMS.

    A detector with tiles is shown on the tile in which it finds most.
    """
    spec = detector.spec
    if spec.standalone:
        raise InputError(
            "A standalone file gives only its finished detections, so its grid cannot be drawn. "
            "Give the model that it was converted from."
        )
    tile = _busiest_tile(detector, image)
    image = image if tile is None else tile
    pixels, placement = preprocess(image, spec)
    output = detector.infer([pixels])[0]
    xyxy, confidence, classes = detector.decoder.candidates(output)
    photo = small_picture(image, _PANEL, enlarge=True)
    on_photo = placement._replace(size_wh=photo.size)
    corners = cell_corners(spec)
    cells = on_photo.to_image(np.concatenate([corners, corners + 1], axis=1) / (spec.cells_across_wh * 2))

    grid, boxes, class_map = photo.copy(), photo.copy(), photo.copy()
    for cell in cells.tolist():
        ImageDraw.Draw(grid, "RGBA").rectangle(cell, outline=(255, 255, 255, 150))

    strength = confidence.clip(0, 1)
    for box, weight in zip(on_photo.to_image(xyxy).tolist(), strength.tolist()):
        ImageDraw.Draw(boxes, "RGBA").rectangle(box, None, (0, 0, 0, int(50 + 205 * weight)), 1 + round(5 * weight))

    # A cell shows the class of its most confident box.
    by_cell = strength.reshape(len(cells), -1)
    labels = classes.argmax(axis=1).reshape(len(cells), -1)[np.arange(len(cells)), by_cell.argmax(axis=1)]
    for cell, label in zip(cells.tolist(), labels.tolist()):
        ImageDraw.Draw(class_map, "RGBA").rectangle(cell, (*class_colour(label), 170), (0, 0, 0, 40))
    ranked = np.argsort(-by_cell.max(axis=1), kind="stable")
    named = ranked[np.sort(np.unique(labels[ranked], return_index=True)[1])][:_LABELLED_CLASSES]
    draw_boxes(class_map, cells[named], [spec.class_names[label] for label in labels[named]], labels[named].tolist())

    panels = {
        f"{spec.grid_hw[1]} x {spec.grid_hw[0]} grid on {'the input' if tile is None else 'one tile'}": grid,
        f"All {len(xyxy)} boxes, thicker with confidence": boxes,
        "Most likely class in each cell": class_map,
        f"After NMS, scores from {detector.conf:g}": detector.decoder.detections(
            output, placement, detector.conf, detector.iou
        ).draw(photo),
    }
    return contact_sheet([_captioned(panel, caption) for caption, panel in panels.items()])


def _busiest_tile(detector: Detector, image: ImageLike) -> np.ndarray | None:
    tiles = [pixels for pixels, _ in network_inputs(image, detector.spec, detector.tile)[1:]]
    if not tiles:
        return None
    found = [detector.decoder.candidates(output, detector.conf).confidence.sum() for output in detector.infer(tiles)]
    return tiles[int(np.argmax(found))]


def _captioned(panel: Image.Image, caption: str) -> Image.Image:
    framed = Image.new("RGB", (panel.width, panel.height + _CAPTION), "white")
    framed.paste(panel)
    ImageDraw.Draw(framed).text((4, panel.height + 4), caption, "black", label_font(17))
    return framed
