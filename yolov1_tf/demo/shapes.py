"""A generated data set of coloured shapes on cluttered backgrounds, in the VOC layout."""

from __future__ import annotations

from pathlib import Path
from typing import Mapping

import numpy as np
from PIL import Image, ImageDraw

from yolov1_edge.boxes import pairwise_iou

SHAPES = ("ellipse", "rectangle", "triangle")
_WIDTH, _HEIGHT = 320, 240


def write_shapes(root: Path, counts: Mapping[str, int], seed: int = 0) -> Path:
    """Write `counts[split]` images for each split, and return `root`."""
    random = np.random.default_rng(seed)
    for folder in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for split, count in counts.items():
        stems = [f"{split}_{number:04d}" for number in range(count)]
        (root / "ImageSets/Main" / f"{split}.txt").write_text("".join(f"{stem}\n" for stem in stems))
        for stem in stems:
            image, objects = _scene(random)
            image.save(root / "JPEGImages" / f"{stem}.jpg", quality=90)
            size = f"<size><width>{_WIDTH}</width><height>{_HEIGHT}</height></size>"
            (root / "Annotations" / f"{stem}.xml").write_text(f"<annotation>\n{size}\n{objects}</annotation>\n")
    return root


def _scene(random: np.random.Generator) -> tuple[Image.Image, str]:
    background = random.integers(30, 130, (6, 8, 3), np.uint8)
    image = Image.fromarray(background).resize((_WIDTH, _HEIGHT), Image.Resampling.BICUBIC)
    canvas, placed, objects = ImageDraw.Draw(image), np.empty((0, 4)), ""
    for _ in range(random.integers(1, 6)):
        size = random.integers(40, 120, 2)
        corner = random.integers(0, (_WIDTH, _HEIGHT) - size)
        box = np.concatenate([corner, corner + size])[None]
        if (pairwise_iou(box, placed) > 0.05).any():
            continue
        placed = np.concatenate([placed, box])
        left, top, right, bottom = box[0].tolist()
        shape, colour = (
            SHAPES[random.integers(len(SHAPES))],
            tuple(random.permutation([255, *random.integers(0, 256, 2)])),
        )
        if shape == "triangle":
            canvas.polygon([(left, bottom), ((left + right) // 2, top), (right, bottom)], colour, "white")
        else:
            getattr(canvas, shape)((left, top, right, bottom), colour, "white")
        edges = zip(("xmin", "ymin", "xmax", "ymax"), box[0] + 1)
        tags = "".join(f"<{tag}>{edge}</{tag}>" for tag, edge in edges)
        objects += f"<object><name>{shape}</name><bndbox>{tags}</bndbox></object>\n"
    return image, objects
