"""Label photos with DETR, the large detector that teaches the shipped models. It needs torch, transformers and timm.

python pretraining/label_photos.py PHOTOS

Each photo gets a VOC annotation beside it. Photos that have one are passed over, so a stopped run can go on.
"""

from __future__ import annotations

import argparse
import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import torch
from coco_subset import VOC_NAMES
from tqdm import tqdm
from transformers import DetrForObjectDetection

from yolov1_edge.atomic import write_text
from yolov1_edge.errors import InputError
from yolov1_edge.files import expand
from yolov1_edge.images import read_image, to_pillow
from yolov1_tf.datasets.formats.voc import VOC_CLASSES

TEACHER = "facebook/detr-resnet-50"
PIXELS = 576 * 416
# DETR's scores run high. A box between these two is marked difficult, and so taught as neither object nor background.
UNSURE, SURE = 0.5, 0.95
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Teacher:
    def __init__(self) -> None:
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._model = DetrForObjectDetection.from_pretrained(TEACHER, use_safetensors=True).eval().to(self._device)

    def annotation(self, photo: Path) -> str:
        pixels, (width, height) = read_image(photo)
        scale = math.sqrt(PIXELS / (width * height))
        levels = np.asarray(to_pillow(pixels).resize((math.ceil(width * scale), math.ceil(height * scale))))
        inputs = torch.tensor((levels / 255 - _MEAN) / _DEVIATION, dtype=torch.float32).permute(2, 0, 1)[None]
        with torch.inference_mode():
            output = self._model(inputs.to(self._device))
        scores, labels = output.logits[0].softmax(-1)[:, :-1].max(-1)  # The last class is "no object".
        centre, size = output.pred_boxes[0].cpu().numpy().reshape(-1, 2, 2).swapaxes(0, 1)
        xyxy = np.hstack([centre - size / 2, centre + size / 2]).clip(0, 1) * (width, height, width, height)

        root = ElementTree.Element("annotation")
        for score, label, box in zip(scores.tolist(), labels.tolist(), xyxy.round().astype(int).tolist()):
            coco_name = self._model.config.id2label[label]
            name = VOC_NAMES.get(coco_name, coco_name)
            if score >= UNSURE and name in VOC_CLASSES:
                root.append(_voc_object(name, box, difficult=score < SURE))
        return ElementTree.tostring(root, "unicode")


def _voc_object(name: str, xyxy: list[int], difficult: bool) -> ElementTree.Element:
    item = ElementTree.Element("object")
    ElementTree.SubElement(item, "name").text = name
    ElementTree.SubElement(item, "difficult").text = str(int(difficult))
    box = ElementTree.SubElement(item, "bndbox")
    left, top, right, bottom = xyxy
    for key, value in {"xmin": left + 1, "ymin": top + 1, "xmax": right, "ymax": bottom}.items():
        ElementTree.SubElement(box, key).text = str(value)
    return item


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", help="a folder of photos")
    photos = [photo for photo in expand(parser.parse_args().photos) if not photo.with_suffix(".xml").exists()]
    teacher = Teacher()
    for photo in tqdm(photos, "Labelling", disable=None):
        try:
            write_text(photo.with_suffix(".xml"), teacher.annotation(photo))
        except InputError as error:
            tqdm.write(f"Left out: {error}")


if __name__ == "__main__":
    main()
