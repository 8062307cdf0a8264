"""Make a YOLO data set of MS COCO images, with their boxes of VOC's 20 classes under VOC's names.

python pretraining/coco_subset.py instances_train2014.json instances_val2014.json --images IMAGES --out coco-extra

It takes whichever of COCO's images are under IMAGES. They may have been resized, since YOLO's boxes are fractions.
"""

from __future__ import annotations

import argparse
import json
import shutil
from collections import defaultdict
from pathlib import Path
from typing import Any

from yolov1_edge.atomic import write_text
from yolov1_edge.files import expand
from yolov1_tf.datasets.formats.voc import VOC_CLASSES

# VOC's names for the classes that COCO calls otherwise.
VOC_NAMES = {
    "airplane": "aeroplane",
    "dining table": "diningtable",
    "motorcycle": "motorbike",
    "potted plant": "pottedplant",
    "couch": "sofa",
    "tv": "tvmonitor",
}
_ID_DIGITS = 12  # A file's name ends in its image's id.


def yolo_labels(instances: dict[str, Any]) -> dict[str, str]:
    """Return each image's label file by its id. Crowds have no single box, and are left out."""
    names = {category["id"]: VOC_NAMES.get(category["name"], category["name"]) for category in instances["categories"]}
    images = {image["id"]: image for image in instances["images"]}
    lines = defaultdict(list)
    for item in instances["annotations"]:
        name, image = names[item["category_id"]], images[item["image_id"]]
        if name in VOC_CLASSES and not item["iscrowd"]:
            left, top, width, height = item["bbox"]
            centre = (left + width / 2) / image["width"], (top + height / 2) / image["height"]
            fractions = *centre, width / image["width"], height / image["height"]
            lines[image["id"]].append(f"{VOC_CLASSES.index(name)} {' '.join(f'{part:.6f}' for part in fractions)}\n")
    return {f"{number:0{_ID_DIGITS}}": "".join(lines[number]) for number in images}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("instances", type=Path, nargs="+", help="COCO's annotation files")
    parser.add_argument("--images", required=True, help="a folder that holds some of COCO's images")
    parser.add_argument("--out", type=Path, required=True, help="the folder to make")
    args = parser.parse_args()
    if args.out.exists():
        parser.error(f"{args.out} already exists. Choose another --out.")
    labels: dict[str, str] = {}
    for file in args.instances:
        labels.update(yolo_labels(json.loads(file.read_bytes())))
    found = {photo.stem[-_ID_DIGITS:]: photo for photo in expand(args.images)}
    (args.out / "train/images").mkdir(parents=True)
    for name in found.keys() & labels.keys():
        shutil.copyfile(found[name], args.out / "train/images" / f"{name}{found[name].suffix}")
        write_text(args.out / f"train/labels/{name}.txt", labels[name])
    write_text(args.out / "data.yaml", f"train: train/images\nnames: [{', '.join(VOC_CLASSES)}]\n")
    print(f"{len(found.keys() & labels.keys())} of the {len(found)} images are COCO's, and are now in {args.out}.")


if __name__ == "__main__":
    main()
