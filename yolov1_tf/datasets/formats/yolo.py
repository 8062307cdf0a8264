"""YOLO text labels, with a data.yaml or a list of class names."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.folder import FileIndex, Folder, only_image, path_parts, split_named
from yolov1_tf.datasets.record import Annotation, Catalog, Label, Problem, class_name
from yolov1_tf.parsing.text_files import read_lines, read_text, read_yaml

# Exporters round, and some do not clip. Beyond this a value must be in pixels.
_MAX_FRACTION = 1.5


def find_class_file(folder: Folder) -> Path | None:
    """Return the YAML file with `names`, or else the class list, that is nearest the root."""
    configs = [path for path in folder.files(".yaml", ".yml") if path.stem == "data" or "names" in read_yaml(path)]
    lists = [path for path in folder.files(".txt") if path.name.lower() == "classes.txt"]
    found = configs or lists or folder.files(".names", ".labels")
    return min(found, key=lambda path: (len(path.parts), path.stem != "data"), default=None)


def catalog_yolo(folder: Folder, class_file: Path) -> Catalog:
    is_yaml = class_file.suffix.lower() in (".yaml", ".yml")
    config = read_yaml(class_file) if is_yaml else {}
    names = _yaml_names(config, class_file) if is_yaml else _listed_names(class_file)
    catalog = Catalog(folder.root, class_names=tuple(dict.fromkeys(names.values())))
    for key, entries in config.items():
        if key in ("train", "val", "valid", "validation", "test") and entries not in ("", "null", "~"):
            found = [_images_at(entry, config, class_file, folder) for entry in _as_list(entries, key, class_file)]
            if any(found):
                catalog.splits[split_named(key) or key] = [image for images in found for image in images]
            elif key == "train":
                raise InputError(f"{class_file}: there are no images at 'train: {entries}'. Correct the path.")
    if not catalog.splits:
        for listing in folder.files(".txt"):
            if listing.parent == folder.root and not folder.image_index.nearest(listing.stem, ()):
                split = split_named(listing.stem)
                if split:
                    catalog.splits.setdefault(split, []).extend(_listed_images(listing, folder))
    labels = FileIndex(path for path in folder.files(".txt") if path != class_file)
    if not catalog.splits:  # Pictures in a folder where nothing is labelled, such as a run's, are not part of it.
        homes = {image.parent for image in folder.images if labels.nearest(image.stem, ())}
        catalog.splits = folder.folder_splits(image for image in folder.images if image.parent in homes)
        catalog.unlabelled = [image for image in folder.images if image.parent not in homes]
    for image in (image for images in catalog.splits.values() for image in images):
        if folder.root in image.parents:
            # Splits often reuse file names, so a label must belong to this image more than to any other.
            files = [
                file
                for file in labels.nearest(image.stem, image.parts)
                if image in folder.image_index.nearest(image.stem, file.parts)
            ]
        else:
            parts = ["labels" if part == "images" else part for part in image.with_suffix(".txt").parts]
            files = [file for file in (Path(*parts), image.with_suffix(".txt")) if file.is_file()][:1]
        catalog.readers[image] = partial(_read_labels_of, image, files, names, folder)
        if not files:
            catalog.unlabelled.append(image)
    for file in folder.files(".txt"):
        is_label = "labels" in file.parts[len(folder.root.parts) :] and file.name != "classes.txt"
        if is_label and not folder.image_index.nearest(file.stem, ()):
            catalog.problems.append(Problem("box", f"{file} has no image. Add the image, or remove the file."))
    return catalog


def read_yolo(path: Path, names: dict[int, str]) -> Annotation:
    """Read lines of `class x y width height [score]` or `class x1 y1 x2 y2 x3 y3 ...`, in fractions of the image."""
    labels = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        place, fields = f"{path}:{number}", line.partition("#")[0].split()
        if not fields:
            continue
        try:
            class_id, *values = map(float, fields)
        except ValueError:
            raise InputError(f"{place}: expected numbers with decimal points, not '{line[:60]}'. Correct it.") from None
        if class_id not in names:
            raise InputError(f"{place}: class {fields[0]} is not among the {len(names)} names. Add it to them.")
        if len(values) in (4, 5):
            x, y, width, height = values = values[:4]
            xyxy = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        elif len(values) >= 6 and len(values) % 2 == 0:
            xyxy = min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
        else:
            raise InputError(f"{place}: expected `class x y width height` or a polygon, not {len(fields)} values.")
        if max(values) > _MAX_FRACTION:
            raise InputError(f"{place}: {max(values):g} is not a fraction of the image. Divide by the image's size.")
        labels.append(Label(names[int(class_id)], xyxy, False, partial(str, place)))
    return Annotation(labels, None)


def _read_labels_of(image: Path, files: list[Path], names: dict[int, str], folder: Folder) -> Annotation:
    if not files:  # By this format's convention an image without a label file shows nothing.
        return Annotation([], None)
    if len(files) > 1:
        raise InputError(f"{image} has two label files, {files[0]} and {files[1]}. Remove one.")
    only_image(folder.image_index.nearest(image.stem, files[0].parts) or [image], files[0], image.name)
    return read_yolo(files[0], names)


def _listed_names(path: Path) -> dict[int, str]:
    names = [class_name(line) for line in read_text(path).strip().splitlines()]
    if not names or "" in names:
        raise InputError(f"{path} must have one class name on every line, since lines are numbered. Remove the gap.")
    return dict(enumerate(names))


def _yaml_names(config: dict[str, Any], path: Path) -> dict[int, str]:
    names = config.get("names")
    try:
        pairs = names.items() if isinstance(names, dict) else enumerate(names if isinstance(names, list) else ())
        found = dict(sorted((int(key), class_name(name)) for key, name in pairs))
    except ValueError:
        found = {}
    if not found or not all(found.values()):
        raise InputError(f"{path} needs a name for every class, as in `names: [cat, dog]`.")
    return found


def _as_list(entries: Any, key: str, path: Path) -> list[str]:
    entries = entries if isinstance(entries, list) else [entries]
    if not all(isinstance(entry, str) for entry in entries):
        raise InputError(f"{path}: '{key}' must be a path or a list of paths.")
    return entries


def _images_at(entry: str, config: dict[str, Any], config_path: Path, folder: Folder) -> list[Path]:
    """Find a split's images. Exports carry paths from other machines, and Roboflow's begin with a stray `../`."""
    home, parts, written = config_path.parent, path_parts(entry), entry.replace("\\", "/")
    base = config.get("path")
    base = base.replace("\\", "/") if isinstance(base, str) else ""
    inside = [home.joinpath(*parts[start:]) for start in range(len(parts))]
    for place in [*inside[:1], home / base / written, home / written, *inside[1:]]:
        if place.is_file():
            return _listed_images(place, folder)
        if place.is_dir():
            count = len(place.parts)
            known = [image for image in folder.images if image.parts[:count] == place.parts]
            return known or Folder(place.resolve()).images
    return []


def _listed_images(listing: Path, folder: Folder) -> list[Path]:
    return [(folder.image_index.named(line, listing) or [listing.parent / line])[0] for line in read_lines(listing)]
