"""Saying what became of every image and annotation in a data set."""

from __future__ import annotations

from typing import Sequence

from yolov1_tf.datasets.record import Catalog, Dataset


def accounting_lines(catalogs: Sequence[Catalog], used: Dataset) -> tuple[str, str]:
    """Return a line on the images and a line on their annotations. `used` is all that was read, with its problems."""
    found = {image for catalog in catalogs for image in (*catalog.readers, *catalog.unlabelled)}
    objects = sum(len(record.names) for record in used.records)
    boxes = sum(problem.kind == "box" for problem in used.problems)
    return (
        f"Images: {len(found)} found, {len(used.records)} used.",
        f"Annotations: {objects} objects used, {boxes} left out.",
    )
