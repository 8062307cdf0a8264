"""Labels, detections, data sets and model files for the scoring tests."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from yolov1_edge import Detections, ModelSpec
from yolov1_edge.backends import find_model
from yolov1_tf.datasets.photo import PHOTO
from yolov1_tf.datasets.record import Record
from yolov1_tf.evaluation.review import Review
from yolov1_tf.evaluation.scored_images import ScoredImages

A, B, C = [0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]
SIZE = (100, 100)


def truth(*objects):
    """Each object is (name, box), or (name, box, difficult)."""
    xyxy = np.array([each[1] for each in objects], float).reshape(-1, 4)
    difficult = np.array([any(each[2:]) for each in objects], bool)
    return Record(PHOTO, SIZE, xyxy, tuple(each[0] for each in objects), difficult)


def detected(*scored):
    """Each detection is (score, box) for a dog, or (score, box, name). They come best first."""
    labels = [each[2] if each[2:] else "dog" for each in scored]
    names = tuple(sorted({"cat", "dog", *labels}))
    xyxy = np.array([each[1] for each in scored], float).reshape(-1, 4)
    class_id = np.array([names.index(label) for label in labels], int)
    return Detections(xyxy, np.array([each[0] for each in scored], float), class_id, names, SIZE)


def review_of(records, found, conf=0.25, name="model", **options):
    return Review(name, ScoredImages(records), found, conf, **options)


def random_scene(seed, images=12):
    """Objects of two classes, and detections that are near them, off them or mislabelled."""
    random = np.random.default_rng(seed)
    records, found = [], []
    for _ in range(images):
        corners = random.uniform(0, 60, (random.integers(0, 5), 2))
        xyxy = np.concatenate([corners, corners + random.uniform(10, 30, corners.shape)], axis=1)
        labels = random.integers(0, 2, len(xyxy))
        records.append(truth(*((("cat", "dog")[k], box, random.random() < 0.15) for k, box in zip(labels, xyxy))))
        boxes = np.repeat(xyxy, 3, axis=0) + random.normal(0, 2, (3 * len(xyxy), 4))
        guesses = np.repeat(labels, 3) ^ (random.random(len(boxes)) < 0.2)
        detections = Detections(boxes, random.random(len(boxes)), guesses, ("cat", "dog"), SIZE)
        found.append(detections[np.argsort(-detections.confidence)])
    return records, found


def write_cats(folder, numbers, labels="0 0.47 0.5 0.9 1\n", classes=("cat", "unicorn")):
    """Write different crops of the cat photo, with YOLO labels. Returns their paths."""
    folder = Path(folder).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "classes.txt").write_text("\n".join(classes))
    with Image.open(PHOTO) as photo:
        for number in numbers:
            crop = photo.crop((4 * number, 0, 451, 300)).resize((224, 160))
            crop.point(lambda level, gain=0.6 + number / 20: level * gain).save(folder / f"{number}.jpg")
            (folder / f"{number}.txt").write_text(labels)
    return [folder / f"{number}.jpg" for number in numbers]


def write_model(path, rename=(), **fields):
    """Write a shipped int8 model with another description."""
    shipped, path = find_model("edge-n"), Path(path)
    spec, content = ModelSpec.read(shipped), shipped.read_bytes()
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content[: content.rindex(b"PK\x03\x04")])
    names = tuple(dict(rename).get(name, name) for name in spec.class_names)
    replace(spec, **{"seen": "", "class_names": names, **fields}).append_to(path)
    return path


def write_lines(path, entries):
    Path(path).write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    return path
