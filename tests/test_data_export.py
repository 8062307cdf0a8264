import json
import random
from pathlib import Path

import numpy as np
import pytest
from labelled_files import BOX, XML, make, read
from PIL import Image

from yolov1_tf.datasets.exporting import WRITABLE, export_dataset
from yolov1_tf.datasets.reading import open_catalogs

NAMES = ["猫", "no", "007", "a: b", "<b> & 'c'", "# d"]
STEMS = ["a", "A", "classes", "train", " b ", "c.d", "e%20f", "e f", "é"]


def random_data_set(seed):
    """Write COCO files with awkward names, phone photos, empty images, and the same file names in every split."""
    draw = random.Random(seed)
    for split in ("train", "val", "test", "unlisted"):
        images, objects = [], []
        for number, stem in enumerate(draw.sample(STEMS, 3)):
            width, height = draw.randint(20, 300), draw.randint(20, 300)
            exif = Image.Exif()
            exif[0x0112] = draw.randint(1, 8)
            Path("data", split, str(number)).mkdir(parents=True)
            Image.new("RGB", (width, height), draw.getrandbits(24)).save(f"data/{split}/{number}/{stem}.jpg", exif=exif)
            images.append({"id": number, "file_name": f"{number}/{stem}.jpg", "width": width, "height": height})
            for _ in range(draw.randint(0, 4)):
                corner = [draw.choice([0, draw.uniform(0, side - 2)]) for side in (width, height)]
                bbox = [*corner, draw.uniform(2, width), draw.randint(2, height)]
                crowd = int(draw.random() < 0.3)
                objects.append({"image_id": number, "category_id": draw.randrange(6), "bbox": bbox, "iscrowd": crowd})
        categories = [{"id": number, "name": name} for number, name in enumerate(NAMES)]
        make({f"{split}/boxes.json": json.dumps({"images": images, "annotations": objects, "categories": categories})})
    return "data"


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("format_name", WRITABLE)
def test_exported_boxes_and_splits_read_back_the_same(format_name, seed):
    export_dataset(random_data_set(seed), format_name, Path("out"))
    assert not [problem for problem in read("out").problems if problem.kind != "assumed"]
    for split in ("train", "val", "test", "unlisted"):
        before, after = ({r.path.read_bytes(): r for r in read(root, split=split).records} for root in ("data", "out"))
        assert len(before) == 3
        assert before.keys() == after.keys()
        for old, new in ((before[key], after[key]) for key in before):
            assert (new.names, new.size_wh) == (old.names, old.size_wh)
            np.testing.assert_allclose(new.xyxy, old.xyxy, atol=1e-3)
            assert new.difficult.tolist() == (old.difficult & (format_name != "yolo")).tolist()
    if format_name != "voc":
        assert open_catalogs("out")[0].class_names == tuple(NAMES)


@pytest.mark.parametrize("format_name", WRITABLE)
def test_another_library_reads_the_export(yolov1, format_name):
    loader = pytest.importorskip("supervision").DetectionDataset
    assert (
        yolov1(
            "data",
            "export",
            make({"a.png": 0, "a.xml": XML.replace("猫", "cat")}),
            "--format",
            format_name,
            "--out",
            "out",
        ).status
        == 0
    )
    theirs = {
        "voc": lambda: loader.from_pascal_voc("out/JPEGImages", "out/Annotations"),
        "coco": lambda: loader.from_coco("out/images/train", "out/annotations/instances_train.json"),
        "yolo": lambda: loader.from_yolo("out/images/train", "out/labels/train", "out/data.yaml"),
    }[format_name]()
    (found,) = theirs.annotations.values()
    assert theirs.classes == ["cat"]
    np.testing.assert_allclose(found.xyxy, [BOX], atol=1e-3)


def test_an_export_overwrites_nothing_and_names_what_it_leaves_out(yolov1):
    make({"a.jpg": 0, "a.xml": XML, "b.jpg": "broken", "b.xml": XML})
    make({"mine.txt": "keep"}, "taken")
    assert "already exists" in yolov1("data", "export", "data", "--format", "voc", "--out", "taken").err
    assert "is inside" in yolov1("data", "export", "data", "--format", "voc", "--out", "data/new").err
    status, _, err = yolov1("data", "export", "data", "--format", "voc", "--out", "out")
    assert (status, "b.jpg is not a readable image" in err, len(read("out").records)) == (1, True, 1)
    assert sorted(path.name for path in Path().iterdir()) == ["data", "out", "taken"]
