"""A folder of photos that show no objects."""

from __future__ import annotations

from pathlib import Path
from typing import Container

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.cataloguing import ANNOTATION_SUFFIXES
from yolov1_tf.datasets.folder import Folder, split_named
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
    for place in (folder.root, folder.root.parent):
        is_part_of_a_layout = place.name.lower() in ("images", "jpegimages") or split_named(place.name)
        if is_part_of_a_layout and any(map(Path.exists, _usual_label_places(place.parent))):
            return False
    return True


def _usual_label_places(top: Path) -> list[Path]:
    return [top / name for name in ("labels", "annotations", "Annotations", "annotations.xml", "result.json")]
