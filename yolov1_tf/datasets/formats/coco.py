"""COCO JSON, as COCO itself, Roboflow, CVAT and Label Studio write it."""

from __future__ import annotations

import json
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any, Callable
from urllib.parse import unquote

from yolov1_edge.errors import InputError
from yolov1_tf.datasets.folder import Folder, only_image, split_named
from yolov1_tf.datasets.record import Annotation, Catalog, Label, Problem, class_name, refuse
from yolov1_tf.parsing.text_files import MAX_COLLECTION_BYTES, read_text

_OTHER_TASKS = ("captions_", "person_keypoints_", "stuff_", "panoptic_", "image_info_")


def catalog_coco(folder: Folder) -> Catalog:
    catalog = Catalog(folder.root)
    for path in folder.files(".json"):
        text = "" if path.name.startswith(_OTHER_TASKS) else read_text(path, MAX_COLLECTION_BYTES)
        if '"images"' not in text:
            continue
        try:
            content = json.loads(text)
            if isinstance(content, dict) and {"annotations", "categories"} & set(content):
                _add_file(catalog, folder, path, content)
        except RecursionError:
            raise InputError(f"{path} is nested too deeply to be COCO JSON. Export it again.") from None
        except json.JSONDecodeError as error:
            raise InputError(f"{path}:{error.lineno}: not valid JSON ({error.msg}). Export it again.") from error
        except (KeyError, TypeError, AttributeError) as error:
            fault = f"an entry lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{path} is not COCO JSON: {fault}. Export it again.") from error
    catalog.unlabelled = [image for image in folder.images if image not in catalog.readers]
    return catalog


def _add_file(catalog: Catalog, folder: Folder, path: Path, content: dict[str, Any]) -> None:
    entries, categories = content.get("annotations") or [], content["categories"]
    names = {_id(category["id"]): class_name(category["name"]) for category in categories}
    if not all(names.values()):
        raise InputError(f"{path}: a category has no name. Give it one.")
    by_image = defaultdict(list)
    for entry in entries:
        by_image[_id(entry["image_id"])].append(entry)
    # Roboflow adds an unused category as the parent of the real ones.
    used, parents = {_id(entry.get("category_id")) for entry in entries}, {c.get("supercategory") for c in categories}
    roots = {_id(each["id"]) for each in categories if each.get("supercategory") == "none" and each["name"] in parents}
    ordered = [names[key] for key in sorted(names, key=lambda key: (len(key), key)) if key not in roots - used]
    catalog.class_names = tuple(dict.fromkeys([*catalog.class_names, *ordered]))

    split = split_named(path.stem) or folder.split_of(path)
    ids = set()
    for image in content["images"]:
        key, written = _id(image["id"]), str(image["file_name"])
        if key in ids:
            raise InputError(
                f"{path}: two images have the id {key}, so their boxes cannot be told apart. Renumber one."
            )
        ids.add(key)
        found = folder.image_index.named(written, path) or folder.image_index.named(unquote(written), path)
        if len(found) > 1 and split:  # COCO and CVAT name the split in the JSON file, and in the images' folder.
            found = [each for each in found if folder.split_of(each) == split] or found
        reader: Callable[[], Annotation]
        try:
            place = only_image(found, path, written)
            reader = partial(_read, image, by_image[key], names, path)
        except InputError as error:
            place, reader = path / key, partial(refuse, str(error))
        catalog.readers.setdefault(place, reader)
        catalog.splits.setdefault(split or folder.split_of(place) or "train", []).append(place)
    for key in by_image.keys() - ids:
        catalog.problems.append(Problem("box", f"{path}: boxes refer to the unlisted image id {key}. Remove them."))


def _read(image: dict[str, Any], entries: list[dict[str, Any]], names: dict[str, str], path: Path) -> Annotation:
    labels, place = [], f"{path}, image {image['id']}"
    try:
        size_wh = float(image.get("width") or 0), float(image.get("height") or 0)
        for entry in entries:
            place = f"{path}, annotation {entry.get('id', '?')} of {image['file_name']}"
            category = _id(entry["category_id"])
            if category not in names:
                raise InputError(f"{place}: category {category} is not listed. Add it to the categories.")
            if entry.get("bbox"):
                left, top, width, height = map(float, entry["bbox"])
                xyxy = left, top, left + width, top + height
            else:
                points = [float(value) for polygon in entry["segmentation"] for value in polygon]
                xyxy = min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])
            labels.append(Label(names[category], xyxy, _id(entry.get("iscrowd")) in ("1", "True"), partial(str, place)))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{place}: expected numeric sizes, a category_id and a bbox of four numbers.") from error
    return Annotation(labels, size_wh)


def _id(value: object) -> str:
    """Make 7, 7.0 and "7" the same id."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
