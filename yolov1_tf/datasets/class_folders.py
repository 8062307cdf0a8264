"""A folder of class folders, as ImageNet is laid out. Each image is one object that fills it."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.folder import Folder, split_named
from yolov1_tf.datasets.record import Annotation, Catalog, Label


def catalog_class_folders(root: Path) -> Catalog:
    """Read ROOT/CLASS/IMAGE, or ROOT/train/CLASS/IMAGE beside ROOT/val/CLASS/IMAGE."""
    catalog = Catalog(root)
    paths = {image: image.relative_to(root).parts for image in Folder(root).images}
    # VOC has a class called "train", so a top folder is a split only if all of them are.
    has_splits = all(split_named(parts[0]) for parts in paths.values() if len(parts) > 1)
    for image, parts in paths.items():
        if len(parts) < 2 + has_splits:
            catalog.unlabelled.append(image)
            continue
        catalog.splits.setdefault(split_named(parts[0]) or "" if has_splits else "train", []).append(image)
        catalog.readers[image] = partial(
            Annotation, [Label(parts[has_splits], (0, 0, 1, 1), False, image.as_posix)], None
        )
    if len({read().labels[0].name for read in catalog.readers.values()}) < 2:
        raise InputError(f"{root} needs at least two class folders of images, such as {root / 'cat' / '1.jpg'}.")
    return catalog
