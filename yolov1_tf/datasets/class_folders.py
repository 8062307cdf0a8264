"""A folder of class folders, as ImageNet is laid out. Each image is one object that fills it."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.annotation import Annotation, Label
from yolov1_tf.datasets.folder import Folder, some_of, split_named
from yolov1_tf.datasets.record import Catalog, Problem, Reader


def catalog_class_folders(root: Path) -> Catalog:
    """Read ROOT/CLASS/IMAGE, or ROOT/train/CLASS/IMAGE beside ROOT/val/CLASS/IMAGE."""
    catalog = Catalog(root, images=Folder(root).images)
    paths = {image: image.relative_to(root).parts for image in catalog.images}
    # VOC has a class called "train", so a top folder is a split only if all of them are.
    has_splits = all(split_named(parts[0]) for parts in paths.values() if len(parts) > 1)
    classes = {image: parts[has_splits] for image, parts in paths.items() if len(parts) >= 2 + has_splits}
    if len(set(classes.values())) < 2:
        raise InputError(f"{root} needs at least two class folders of images, such as {root / 'cat' / '1.jpg'}.")
    for image, name in classes.items():
        split = split_named(paths[image][0]) if has_splits else None
        catalog.splits.setdefault(split or "train", []).append(image)
        label = Label(name, (0, 0, 1, 1), False, image.as_posix)
        catalog.readers[image] = [Reader(image.parent, partial(Annotation, [label], None))]
    loose = tuple(image for image in paths if image not in classes)
    if loose:
        message = f"{root} has images that are in no class folder ({some_of(loose)}). Move each into one."
        catalog.problems.append(Problem("unlabelled", message, loose))
    return catalog
