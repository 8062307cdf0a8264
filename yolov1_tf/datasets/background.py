"""A folder of photos that show no objects."""

from __future__ import annotations

from pathlib import Path
from typing import Container

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.cataloguing import ANNOTATION_SUFFIXES
from yolov1_tf.datasets.folder import Folder, data_set_around
from yolov1_tf.datasets.record import NO_OBJECTS, Catalog


def catalog_background(folder: Folder, labelled: Container[Path] = ()) -> Catalog:
    """Take the folder's images, but for those that another data set has `labelled`."""
    images = [image for image in folder.images if image not in labelled]
    if not folder.images:
        raise InputError(f"There are no images in {folder.root}. Give a folder of photos.")
    readers = {image: [NO_OBJECTS] for image in images}
    return Catalog(folder.root, readers, {"train": images}, images=images, is_background=True)


def is_plain_photos(folder: Folder) -> bool:
    """Tell a folder of photos from a data set in an unknown format, or from the images of one whose labels are near."""
    files = folder.files(*ANNOTATION_SUFFIXES)
    if not folder.images or any(not file.stem.lower().startswith(("readme", "license", "licence")) for file in files):
        return False
    return data_set_around(folder.root) is None
