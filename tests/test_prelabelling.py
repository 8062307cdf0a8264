import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from labelled_files import BOX, CSV, LINE, XML, coco, cvat, make, objects, read

from yolov1_edge import Detections, InputError, Sources
from yolov1_tf.datasets.photo import PHOTO
from yolov1_tf.datasets.prelabelling import yolo_labels

CLASSES = ("aeroplane", "dog", "person")
FOUND = Detections(np.array([BOX, [0, 0, 8, 8]], float), np.ones(2), np.array([1, 0]), CLASSES, (100, 80))
DOG, PLANE = ["dog", *BOX], ["aeroplane", 0, 0, 8, 8]


def prelabel(source, folder):
    sources = Sources(source, skip=[Path(folder)])
    with yolo_labels(Path(folder), sources, CLASSES) as write:
        for frame in sources:
            write(frame, FOUND)


def contents(root):
    return {path: path.read_bytes() for path in Path(root).rglob("*") if path.is_file()}


def test_a_new_folder_is_a_data_set_for_each_tool(caplog):
    prelabel(make({"a.jpg": 0, "day 2/b.png": 1}, "photos"), "out")
    assert "WARNING" not in caplog.text
    dataset = read("out")
    assert objects(dataset) == {"a.jpg": [DOG, PLANE], "b.png": [DOG, PLANE]}
    assert not any(problem.kind != "skipped" for problem in dataset.problems)
    lines = "1 0.30000000 0.37500000 0.40000000 0.25000000\n0 0.04000000 0.05000000 0.08000000 0.10000000\n"
    assert Path("out/day 2/b.txt").read_text() == lines
    assert Path("out/day 2/classes.txt").read_text().split() == list(CLASSES)  # Where labelImg looks.
    with zipfile.ZipFile("out/cvat.zip") as archive:
        assert archive.read("train.txt") == b"data/obj_train_data/a.jpg\ndata/obj_train_data/day 2/b.png\n"
        assert archive.read("obj_train_data/day 2/b.txt").decode() == lines
    task = json.loads(Path("out/label-studio.json").read_text())[1]
    assert task["data"] == {"image": "/data/local-files/?d=out/day%202/b.png"}
    box = {"x": 10, "y": 25, "width": 40, "height": 25, "rotation": 0, "rectanglelabels": ["dog"]}
    assert task["predictions"][0]["result"][0]["value"] == box


EXISTING = {
    "obj.names above": ({"obj.names": "person\ndog", "obj/a.txt": LINE}, "obj", "obj"),
    "data.yaml above": (
        {"data.yaml": "names: [person, dog]", "labels/train/a.txt": LINE},
        "images/train",
        "labels/train",
    ),
    "a list of a subfolder's own": ({"x/y/classes.txt": "person\ndog", "x/y/a.txt": LINE}, "x/y", "x/y"),
}


@pytest.mark.parametrize(("files", "images", "labels"), EXISTING.values(), ids=EXISTING)
def test_existing_labels_keep_their_meaning(files, images, labels, caplog):
    before = contents(make({**files, f"{images}/a.jpg": 0, f"{images}/b.jpg": 1}))
    prelabel(f"data/{images}", f"data/{labels}")
    assert before.items() <= contents("data").items()
    for root in ("data", f"data/{labels}"):
        assert objects(read(root)) == {"a.jpg": [["person", *BOX]], "b.jpg": [DOG]}
    assert len(list(Path("data").rglob("*.jpg"))) == 2
    assert "Did not label 1 of the images" in caplog.text
    assert "not in the existing class list: 1 aeroplane" in caplog.text


OTHER_FORMATS = {
    "voc beside": ({"a.xml": XML}, ".", "."),
    "devkit": ({"Annotations/a.xml": XML}, "JPEGImages", "JPEGImages"),
    "roboflow's coco": ({"train/_annotations.coco.json": coco()}, "train", "train"),
    "cvat's coco": ({"annotations/instances_default.json": coco()}, "images/default", "labels/default"),
    "cvat": ({"annotations.xml": cvat()}, "images", "labels"),
    "csv": ({"x.csv": CSV}, ".", "."),
}


@pytest.mark.parametrize(("files", "images", "labels"), OTHER_FORMATS.values(), ids=OTHER_FORMATS)
def test_an_image_that_is_labelled_in_another_format_gets_no_second_label(files, images, labels):
    make({**files, f"{images}/a.jpg": 0, f"{images}/b.jpg": 1})
    prelabel(f"data/{images}", f"data/{labels}")
    assert objects(read("data")) == {"a.jpg": [["猫", *BOX]], "b.jpg": [DOG, PLANE]}


REFUSED = {
    "would share the label file": {"photos/a.png": 0},
    "has labels but no class list": {"out/b.txt": LINE},
    "no class list, so new labels": {"out/b.txt": LINE, "out/data.yaml": "nc: 1"},
    "lists none of the classes": {"out/classes.txt": "bolt"},
    "is a different photo": {"out/a.jpg": 1},
    "Class 0 is 'dog'": {"out/classes.txt": "person", "out/obj.names": "dog"},
}


@pytest.mark.parametrize("message", REFUSED)
def test_labels_that_would_mislead_are_refused(message):
    before = contents(make({"photos/a.jpg": 0, **REFUSED[message]}))
    with pytest.raises(InputError, match=message):
        prelabel("data/photos", "data/out")
    assert contents("data") == before


def test_only_the_chosen_classes_are_listed(yolov1):
    Path("photos").mkdir()
    shutil.copy(PHOTO, "photos/cat.jpg")
    found = json.loads(yolov1("detect", "photos", "--classes", "cat,dog", "--labels", "out", "--json").out)
    dataset = read("out")
    assert dataset.class_names == ("cat", "dog")
    np.testing.assert_allclose(dataset.records[0].xyxy, [each["xyxy"] for each in found["detections"]], atol=0.01)
