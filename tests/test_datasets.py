import json
import os
import random
import re
import shutil
import subprocess
import sys
import types
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from labelled_files import BOX, CSV, LINE, XML, coco, createml, cvat, edge_impulse, labelme, make, objects, read
from PIL import Image

from yolov1_edge import InputError
from yolov1_tf.datasets.checking import check_dataset, similar_names
from yolov1_tf.datasets.duplicates import duplicate_groups
from yolov1_tf.datasets.formats import FORMATS
from yolov1_tf.datasets.keypoints import are_poses
from yolov1_tf.datasets.photo import PHOTO
from yolov1_tf.datasets.reading import open_catalogs
from yolov1_tf.datasets.record import Record
from yolov1_tf.datasets.splitting import split_for_training
from yolov1_tf.datasets.thumbnails import thumbnail

SAME_DATA = {
    "labelImg": {"a.jpg": 0, "a.xml": XML, "._a.xml": "junk", "._a.jpg": "junk", "predefined_classes.txt": "x"},
    "devkit": {"VOC2012/JPEGImages/a.jpg": 0, "VOC2012/Annotations/a.xml": XML, "VOC2012/ImageSets/Main/val.txt": "a"},
    "any folders": {"pics/a.JPG": 0, "boxes/a.XML": XML, "notes.xml": "<notes/>"},
    "by filename": {"stale.jpg": 0, "1.xml": XML},
    "bom and crlf": {"a.jpg": 0, "a.xml": XML.replace("\n", "\r\n").encode("utf-8-sig")},
    "utf-16": {"a.jpg": 0, "a.xml": XML.encode("utf-16")},
    "gbk": {"a.jpg": 0, "a.xml": ('\n<?xml version="1.0" encoding="GBK"?>' + XML).encode("gbk")},
    "floats and spaces": {"a.jpg": 0, "a.xml": XML.replace(">11<", "> 11.0\t<").replace("猫", "\n 猫 ")},
    "size 0": {"a.jpg": 0, "a.xml": XML.replace(">100<", ">0<").replace(">80<", "><")},
    "classes.txt": {"a.jpg": 0, "a.txt": LINE, "classes.txt": "猫\r\n\r\n".encode("utf-8-sig"), "runs/x/batch.jpg": 1},
    "label studio yolo": {"images/a.png": 0, "labels/a.txt": LINE, "classes.txt": "猫", "notes.json": "{}"},
    "cvat yolo": {
        "obj_train_data/a.jpg": 0,
        "obj_train_data/a.txt": LINE,
        "obj.names": "猫",
        "train.txt": "data/x/a.jpg",
    },
    "roboflow": {
        "train/images/a.jpg": 0,
        "train/labels/a.txt": LINE,
        "data.yaml": "train: ../train/images\nnames: [猫]",
    },
    "windows": {
        "images/train/a.jpg": 0,
        "labels/train/a.txt": "\ufeff0.0\t0.3  0.375 0.4 0.25 \r\n\r\n",
        "set.yaml": "path: C:\\me\\set\ntrain: images\\train\nval:\nnames:\n  0: 猫",
    },
    "yaml with no names": {"a.mpo": 0, "a.txt": LINE, "classes.txt": "猫", "data.yaml": "train: a.mpo\nnc: 1"},
    "voc beside an empty txt": {"a.jpg": 0, "a.xml": XML, "a.txt": ""},
    "polygon": {"a.jpg": 0, "a.txt": "0 0.1 0.25 0.5 0.3 0.2 0.5", "classes.txt": "猫"},
    "coco": {"train2017/a.jpg": 0, "annotations/instances_train2017.json": coco()},
    "coco string ids": {
        "images/a.jpg": 0,
        "result.json": coco("C:\\up\\a.jpg", "7", category_id=90.0).encode("utf-8-sig"),
    },
    "coco polygon": {"a.jpg": 0, "x.json": coco(bbox=[], segmentation=[[10, 20, 50, 25, 20, 40]])},
    "coco turned box": {"a.jpg": 0, "x.json": coco(bbox=[20, 10, 20, 40], attributes={"rotation": 270})},
    "coco mask from cvat": {"a.jpg": 0, "x.json": coco(iscrowd=1, segmentation={"counts": []}, attributes={})},
    "coco keypoints alone": {"a.jpg": 0, "person_keypoints_default.json": coco()},
    "coco percent-encoded": {"my cat.jpg": 0, "x.json": coco("/data/local-files/?d=set%5Cmy%20cat.jpg")},
    "coco signed address": {"a.jpg": 0, "x.json": coco("https://bucket/a.jpg?token=1.2")},
    "coco upload prefix": {"my cat.jpg": 0, "x.json": coco("images/0a1b2c3d-my_cat.jpg")},
    "coco beside previews": {"JPEGImages/a.jpg": 0, "Visualization/a.jpg": 1, "x.json": coco()},
    "coco beside a copy": {"one/a.jpg": 0, "two/a.jpg": 0, "x.json": coco()},
    "voc beside previews": {"JPEGImages/a.jpg": 0, "Annotations/a.xml": XML, "Annotations/thumbs/a.jpg": 1},
    "voc turned box": {
        "a.jpg": 0,
        "a.xml": "<annotation><object><name>猫</name><attributes><attribute><name>rotation</name><value>90</value>"
        "</attribute></attributes><bndbox><xmin>21</xmin><ymin>11</ymin><xmax>40</xmax><ymax>50</ymax></bndbox>"
        "</object></annotation>",
    },
    "voc beside other text": {"a.jpg": 0, "a.xml": XML, "Label/a.txt": "Cat 1 2 3 4", "classes.txt": "猫", "x.txt": ""},
    "roLabelImg": {
        "a.jpg": 0,
        "a.xml": "<annotation><object><name>猫</name><robndbox><cx>30</cx><cy>30</cy><w>20</w><h>40</h>"
        "<angle>1.5707963267949</angle></robndbox></object></annotation>",
    },
    "voc with cvat's tags": {
        "a.jpg": 0,
        "a.xml": XML,
        "ImageSets/Main/default.txt": "# frames\na",
        "ImageSets/Main/at_night_default.txt": "a -1",
        "ImageSets/Action/default.txt": "a 1 -1",
    },
    "label percent-encoded": {"猫 1.jpg": 0, "%E7%8C%AB%201.txt": LINE, "classes.txt": "猫"},
    "image percent-encoded": {"a%20b.jpg": 0, "a b.txt": LINE, "classes.txt": "猫"},
    "label with the image's suffix": {"a.jpg": 0, "a.jpg.txt": LINE, "labels.txt": "猫"},
    "roboflow darknet": {"train/a.jpg": 0, "train/a.txt": LINE, "train/_darknet.labels": "猫"},
    "author's paths": {
        "x/images/a.jpg": 0,
        "x/labels/a.txt": LINE,
        "data.yaml": "path: /home/author/datasets/x\ntrain: images\nval: D:\\sets\\data\nnames: [猫]",
    },
    "pose with no kpt_shape": {"a.jpg": 0, "a.txt": LINE.strip() + " .2 .3 2 .4 .4 1", "classes.txt": "猫"},
    "cvat": {"images/a.jpg": 0, "annotations.xml": cvat(), "annotations/x.xml": "<other/>"},
    "cvat turned box": {
        "a.jpg": 0,
        "x.xml": cvat('<box label="猫" xtl="20" ytl="10" xbr="40" ybr="50" rotation="90"/>'),
    },
    "cvat polygon and tag": {
        "a.jpg": 0,
        "x.xml": cvat('<tag label="x"/><polygon label="猫" points="10,20;50,25;20,40"/>'),
    },
    "cvat mask": {"a.jpg": 0, "x.xml": cvat('<mask label="猫" rle="0" left="10" top="20" width="40" height="20"/>')},
    "cvat ellipse": {"a.jpg": 0, "x.xml": cvat('<ellipse label="猫" cx="30" cy="30" rx="10" ry="20" rotation="90"/>')},
    "labelme": {"a.jpg": 0, "a.json": labelme({}, {"label": "__ignore__"})},
    "labelme by imagePath": {"images/a.jpg": 0, "json/1.json": labelme().encode("utf-16")},
    "labelme pieces": {
        "a.jpg": 0,
        "a.json": labelme(
            {"shape_type": "polygon", "group_id": 0, "points": [[10, 20], [15, 20], [12, 30]]},
            {"shape_type": None, "group_id": 0, "points": [[50, 40], [45, 40], [42, 30]]},
        ),
    },
    "createml": {"train/a.jpg": 0, "train/_annotations.createml.json": createml()},
    "createml from apple": {"a.jpg": 0, "annotations.json": createml("imagefilename", "annotation")},
    "edge impulse": {"a.jpg": 0, "bounding_boxes.labels": edge_impulse(), "info.labels": edge_impulse("training")},
    "csv": {"a.jpg": 0, "x.csv": CSV, "results.csv": "epoch,loss\n1,2"},
    "csv from a spreadsheet": {
        "a.jpg": 0,
        "x.csv": 'Cats;;\r\n\r\nLabel;X min;Y min;X max;Y max;Image;\r\n"猫";10,0;20;50;40; a.jpg;\r\n;;;\r\n'.encode(
            "utf-8-sig"
        ),
    },
    "csv in another order": {"a.jpg": 0, "x.tsv": "ymax\txmax\tymin\tclass\tfilename\txmin\n40\t50\t20\t猫\ta.jpg\t10"},
    "cvat named after its image": {"a.jpg": 0, "a.xml": cvat()},
    "csv with no header": {"a.jpg": 0, "x.csv": "a.jpg,10,20,50,40,猫\n"},
    "four formats that agree": {
        "a.jpg": 0,
        "a.xml": XML,
        "x.csv": CSV,
        "x.json": coco(),
        "a.txt": LINE,
        "x.names": "猫",
    },
}


@pytest.mark.parametrize("files", SAME_DATA.values(), ids=SAME_DATA)
def test_every_layout_gives_the_same_record(files):
    dataset = read(make(files))
    (record,) = dataset.records
    assert (record.names, record.size_wh) == (("猫",), (100, 80))
    assert record.difficult.tolist() == [False]
    assert {problem.kind for problem in dataset.problems} <= {"skipped"}
    np.testing.assert_allclose(record.xyxy, [BOX], atol=1e-9)


CASES = sorted(Path(__file__).with_name("cases").iterdir())


@pytest.mark.parametrize("case", CASES, ids=[case.name for case in CASES])
def test_small_exports_give_their_known_boxes(case):
    assert objects(read(case / "data")) == json.loads((case / "expected.json").read_text())


def test_the_architecture_pages_format_is_one_file_and_one_line(monkeypatch):
    page = (Path(__file__).parents[1] / "docs/architecture.md").read_text(encoding="utf-8")
    module = types.ModuleType("boxes")
    exec(re.search(r"## Add a data format.*?```py\n(.*?)```", page, re.DOTALL)[1], vars(module))
    monkeypatch.setitem(FORMATS, "boxes", module)
    make({"val/a.jpg": 0, "val/a.boxes": "cat 10 20 50 40\n", "val/b.jpg": 1, "val/b.boxes": "cat 10"})
    dataset = read("data", split="val")
    assert objects(dataset) == {"a.jpg": [["cat", *BOX]]}
    assert "b.boxes: expected a class and four numbers" in dataset.problems[0].message


def test_turned_and_round_shapes_by_hand():
    square = '<box label="a" xtl="40" ytl="30" xbr="60" ybr="50" rotation="45"/>'
    round_ = '<ellipse label="b" cx="50" cy="40" rx="10" ry="10" rotation="45"/>'
    circle = labelme({"shape_type": "circle", "points": [[30, 30], [33, 34]]})
    found = objects(read(make({"a.jpg": 0, "x.xml": cvat(square + round_), "b.jpg": 1, "b.json": circle})))
    assert found["a.jpg"] == [["a", 35.858, 25.858, 64.142, 54.142], ["b", 40, 30, 60, 50]]  # 10√2 from the centre.
    assert found["b.jpg"] == [["猫", 25, 25, 35, 35]]


HUGE = 10**400
BROKEN = {
    "1 of a.jpg: expected a category_id and a bbox": {"x.json": coco(bbox=[HUGE, 0, 1, 1])},
    "a.jpg: expected a width and a height": {"x.json": coco().replace("100", str(HUGE))},
    "shape 1: expected LabelMe's shapes": {"a.json": labelme({"points": [[HUGE, 0], [1, 1]]})},
    "a.json:1: not valid JSON": {"a.json": labelme()[:-5]},
    "shape 1: the '猫' is a point or a line": {"a.json": labelme({"shape_type": "point"})},
    "expected a label, and coordinates": {"x.json": createml().replace("40", str(HUGE))},
    "expected boxes with a label": {"x.labels": edge_impulse().replace("40", str(HUGE))},
    "x.csv:2: the '猫' box has a coordinate that is not a finite": {"x.csv": CSV.replace("50", str(HUGE))},
    "x.csv:2: xmax must be a plain number, not '1,050'": {"x.csv": CSV.replace("50", '"1,050"')},
    "x.csv:2: the coordinates are fractions": {"x.csv": CSV.replace("10,20,50,40", ".1,.2,.5,.4")},
    "x.csv:2: an object has no class name": {"x.csv": CSV.replace("猫", "")},
    "x.xml:3: expected a number for each coordinate of <box>": {"x.xml": cvat('<box label="a"/>')},
    "a.txt:1: the class must be a whole number": {"a.txt": f"{HUGE} .5 .5 .1 .1"},
    "a.xml:5: <xmin> must be a number": {"a.xml": XML.replace(">11<", ">1,5<")},
    "a.xml:5: the '猫' box has no area": {"a.xml": XML.replace(">50<", ">11<")},
    "not a finite number": {"a.xml": XML.replace(">50<", ">nan<")},
    "a.xml is not valid XML": {"a.xml": XML[:-30]},
    "XML entity": {"a.xml": '<!DOCTYPE a [<!ENTITY x "y">]>' + XML},
    "levels deep": {"a.xml": "<annotation>" * 99 + "</annotation>" * 99},
    "over the limit": {"a.xml": " " * (5 << 20)},
    "annotation is for 200×80": {"a.xml": XML.replace(">100<", ">200<")},
    "lists 'b', which is missing": {"a.xml": XML, "ImageSets/Main/train.txt": "a\nb"},
    "a.txt:2: class 3": {"a.txt": LINE + "3 .5 .5 .1 .1", "classes.txt": "猫"},
    "a.txt:1: 50 is not a fraction": {"a.txt": "0 10 20 50 40", "classes.txt": "猫"},
    "decimal points": {"a.txt": "0 0,5 0,5 0,1 0,1", "classes.txt": "猫"},
    "category 3 is not listed": {"x.json": coco(category_id=3)},
    "'b.jpg' is missing": {"x.json": coco("b.jpg")},
    "unlisted image id 7": {"x.json": coco(image_id=8)},
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_annotation_is_named(message):
    (problem,) = (each for each in read(make({"a.jpg": 0, **BROKEN[message]})).problems if each.is_fault)
    assert message in problem.message


UNUSABLE = {
    r"Its other files \(a.txt, x.json\) are in no format": {"a.txt": "A cat on a mat.", "x.json": "{}"},
    "x.json holds a number that is far too long|x.json: expected COCO": {
        "x.json": coco().replace("[10", "[" + "1" * 5000).replace("file_", "")
    },
    "two categories have the same id": {"x.json": coco().replace("}]}", '}, {"id": 90, "name": "dog"}]}')},
    "CVAT for video": {"annotations.xml": "<annotations><track/></annotations>"},
    "x.xml declares an XML entity": {"x.xml": '<!DOCTYPE a [<!ENTITY x "y">]>' + cvat()},
    "x.xml nests over": {"x.xml": cvat("<a>" * 99 + "</a>" * 99)},
    "x.labels is nested too deeply": {"x.labels": '{"boundingBoxes": ' + "[" * 100_000},
    "needs exactly one column called 'class'": {"x.csv": CSV.replace("class", "kind")},
    "x.csv:2: this row has more cells": {"x.csv": CSV.replace("10,20", "10,5,20,5")},
    r"add `kpt_shape: \[2, 2\]`": {"a.txt": "0 .75 .7 .25 .25 .7 .65 .8 .75", "classes.txt": "猫"},
    r"add `kpt_shape: \[4, 2\]`": {"a.txt": "0 .5 .5 .6 .6 .3 .3 .6 .65 .45 .7 .7 .4"},
    r"add `kpt_shape: \[2, 3\]`": {"a.txt": "0 .3 .375 .4 .25 .2 .3 .97 .4 .4 .88"},
    "holds no annotations": {},
    "YAML tag": {"data.yaml": "names: !!python/object/apply:print [a]"},
    "levels deep": {"data.yaml": "names: " + "[" * 5000},
    "x.json:1: not valid JSON": {"x.json": coco()[:-9]},
    "nested too deeply": {"x.json": '{"images": ' + "[" * 100_000},
    "no images at 'train": {"data.yaml": "train: elsewhere\nnames: [a]"},
}


@pytest.mark.parametrize("message", UNUSABLE)
def test_an_unusable_data_set_is_refused(message):
    with pytest.raises(InputError, match=message):
        read(make({"a.jpg": 0, **UNUSABLE[message]}))


@pytest.mark.parametrize("name", ["a.json", "x.labels", "x.csv", "x.xml"])
def test_a_file_over_the_limit_is_refused(name):
    make({"a.jpg": 0, name: {"x.csv": CSV, "x.xml": cvat()}.get(name, "{")})
    os.truncate(f"data/{name}", (1 << 30) + 1)  # This takes no room on the disk.
    with pytest.raises(InputError, match=f"{name} is over the limit of 1024 MiB"):
        read("data")


@pytest.mark.parametrize("corners", [3, 4, 5, 8, 20])
def test_polygons_with_equally_many_corners_are_not_taken_for_poses(corners):
    draw = np.random.default_rng(corners)
    for _ in range(20):
        angles = draw.uniform(0, 7, (5, 1)) + np.linspace(0, 2 * np.pi, corners, endpoint=False)
        outlines = np.stack([np.cos(angles), np.sin(angles)], axis=-1) * draw.uniform(0.05, 0.15, (5, 1, 2))
        polygons = outlines + draw.uniform(0.15, 0.85, (5, 1, 2))
        assert not are_poses(polygons.reshape(5, -1).tolist(), Path())


@pytest.mark.parametrize(
    ("orientation", "size", "expected"),
    [(6, (80, 100), BOX), (6, (100, 80), [40, 10, 60, 50]), (8, (100, 80), [20, 50, 40, 90]), (3, (100, 80), BOX)],
)
def test_the_annotations_size_shows_whether_its_tool_applied_exif(orientation, size, expected):
    make({"a.xml": XML.replace("<width>100", f"<width>{size[0]}").replace("<height>80", f"<height>{size[1]}")})
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new("RGB", (100, 80)).save("data/a.jpg", exif=exif)
    assert read("data").records[0].xyxy.tolist() == [expected]


@pytest.mark.parametrize(
    ("info", "bbox", "expected"),
    [
        ("Label Studio", [10, 20, 40, 20], BOX),
        ("another tool", [10, 20, 40, 20], [40, 10, 60, 50]),
        ("another tool", [10, 20, 40, 75], [10, 20, 50, 95]),  # It is too tall for the stored pixels.
    ],
)
def test_upright_boxes_with_the_stored_size_are_not_turned(info, bbox, expected):
    make({"result.json": json.dumps({**json.loads(coco(bbox=bbox)), "info": {"contributor": info}})})
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (100, 80)).save("data/a.jpg", exif=exif)
    assert read("data").records[0].xyxy.tolist() == [expected]


FUZZED = [
    "devkit",
    "roboflow",
    "cvat yolo",
    "coco turned box",
    "cvat",
    "labelme pieces",
    "createml",
    "edge impulse",
    "csv",
]
ODD_VALUES = [
    "",
    "null",
    "[]",
    "{}",
    "-1",
    "1e999",
    "NaN",
    "true",
    "9" * 400,
    '"x"',
    '"\\ud800"',
    '"\\u0000"',
    "\0",
    "../..",
    "[[1]]",
]


@pytest.mark.parametrize("layout", FUZZED)
def test_a_damaged_file_gives_sound_boxes_or_a_message(layout):
    texts = {name: text for name, text in SAME_DATA[layout].items() if isinstance(text, str)}
    make(SAME_DATA[layout])
    draw = random.Random(0)
    for _ in range(60):
        name, text = draw.choice(list(texts.items()))
        start, end = draw.choice(list(re.finditer(r'"[^"]*"|[\w.]+|\[[^][]*\]|\W', text))).span()
        damaged = draw.choice([text[:start], *[text[:start] + draw.choice(ODD_VALUES) + text[end:]] * 5])
        make({**texts, name: damaged})
        with suppress(InputError):
            dataset = read("data")
            assert dataset.records or dataset.problems
            for record in dataset.records:
                assert (record.xyxy[:, 2:] > record.xyxy[:, :2]).all()
                assert ((record.xyxy >= 0) & (record.xyxy <= record.size_wh * 2)).all()
                assert all(name.encode() for name in record.names)


def test_yolo_rounding_empty_files_and_names_reused_across_splits():
    images = {"train/images/a.jpg": 0, "valid/images/a.jpg": 1, "test/images/a.jpg": 2}
    make({**images, "train/labels/a.txt": "1 .5 .5 1.0004 1", "valid/labels/a.txt": "", "data.yaml": "names: [z, no]"})
    train, valid = (read("data/data.yaml", split=split) for split in ("train", "valid"))
    assert (train.records[0].xyxy.tolist(), train.class_names) == ([[0, 0, 100, 80]], ("z", "no"))
    assert valid.records[0].names == ()
    assert [problem.files[0].parts[-3] for problem in valid.problems] == ["test"]


def test_formats_combine_by_class_name_and_crowds_are_ignored():
    yolo = make({"a.jpg": 0, "a.txt": "1" + LINE[1:], "classes.txt": "dog\n猫"}, "yolo")
    dataset = read(yolo, make({"a.jpg": 1, "x.json": coco(iscrowd=1)}, "coco"), yolo)
    assert dataset.class_names == ("dog", "猫")
    assert [(record.names, record.difficult.tolist()) for record in dataset.records] == [(("猫",), [0]), (("猫",), [1])]


def test_one_file_name_in_many_folders_finds_its_own_labels():
    files = {"classes.txt": "\n".join(map(str, range(12)))}
    for number in range(12):
        files.update({f"images/{number}/a.jpg": 0, f"labels/{number}/a.txt": f"{number} .5 .5 .1 .1"})
    records = read(make(files, "3/data")).records
    assert len(records) == 12
    assert all(record.names == (record.path.parent.name,) for record in records)


def test_work_spread_over_processes_keeps_its_order():
    script = "from yolov1_tf.datasets.forking import *; print(sum(map_slices(lambda s: [s.start], 5001), []))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[0, 1000, 2000, 3000, 4000, 5000]\n"


def test_accents_and_spaces_do_not_make_a_new_class():
    make(
        {
            "a.jpg": 0,
            "a.xml": XML.replace("猫", "cafe\u0301\u00a0cup"),
            "b.jpg": 1,
            "b.xml": XML.replace("猫", "café cup"),
        }
    )
    assert read("data").class_names == ("café cup",)


def test_a_devkit_adds_up_its_years():
    for seed, year in enumerate(("VOC2007", "VOC2012")):
        lists = {"ImageSets/Main/trainval.txt": "a\n", "ImageSets/Main/cat_train.txt": "a -1\n"}
        make({"JPEGImages/a.jpg": seed, "Annotations/a.xml": XML, **lists}, f"VOCdevkit/{year}")
    assert [record.path.parts[-3] for record in read("VOCdevkit", split="trainval").records] == ["VOC2007", "VOC2012"]
    with pytest.raises(InputError, match="Choose with --split from: trainval, all"):
        read("VOCdevkit", split="test")
    make({"JPEGImages/b.jpg": 2, "Annotations/b.xml": XML, "ImageSets/Main/test.txt": "b"}, "VOCdevkit/VOC2007")
    assert list(objects(read("VOCdevkit", split="test"))) == ["b.jpg"]
    make({"mine/c.jpg": 3, "mine/c.xml": XML}, "VOCdevkit")
    assert len(read("VOCdevkit").records) == 4


@pytest.mark.parametrize("seed", range(3))
def test_a_held_out_slice_keeps_near_duplicates_on_one_side(seed):
    make({"bad.jpg": "no", "bad.xml": XML})
    for number in range(20):
        make({f"{number}_a.jpg": number, f"{number}_a.xml": XML, f"{number}_b.xml": XML})
        Image.open(f"data/{number}_a.jpg").save(f"data/{number}_b.jpg", quality=92, subsampling=0)
    train, validation, _ = split_for_training(open_catalogs(["data"]), None, None, seed)
    photos = [{record.path.stem[:-2] for record in side.records} for side in (train, validation)]
    assert (len(train.records), len(validation.records)) == (34, 6)
    assert not photos[0] & photos[1]
    assert "bad.jpg" in train.problems[0].message
    again = split_for_training(open_catalogs([shutil.copytree("data", "moved")]), None, None, seed)[1]
    assert [record.path.name for record in again.records] == [record.path.name for record in validation.records]


def test_the_only_example_of_a_class_is_never_held_out():
    for number in range(4):
        make({f"{number}.jpg": number, f"{number}.xml": XML if number else XML.replace("猫", "rare")})
    draws = [split_for_training(open_catalogs("data"), None, None, seed) for seed in range(12)]
    assert {record.path.stem for draw in draws for record in draw.validation.records} == {"1", "2", "3"}


def test_edited_copies_are_near_duplicates_but_a_fixed_cameras_scenes_are_not():
    photo = Image.open(PHOTO)
    moved = photo.copy()
    moved.paste("white", (40, 40, 48, 48))
    brighter, cropped = photo.point(lambda level: level * 1.15), photo.crop((2, 2, 451, 300))
    records = []
    for number, image in enumerate([photo, photo.resize((200, 133)), brighter, cropped, moved]):
        image.save(f"{number}.jpg", quality=60)
        box = np.array([[0.1, 0.1, 0.2, 0.2] if image is moved else [0.5, 0.5, 0.6, 0.6]]) * (image.size * 2)
        records.append(Record(Path(f"{number}.jpg"), image.size, box, ("a",), np.array([False])))
    groups = duplicate_groups(records, {record.path: thumbnail(record.path) for record in records})
    assert list(groups.values()) == [0, 0, 0, 0, 4]


def test_training_never_validates_on_trained_or_test_images(shapes):
    train, validation, _ = split_for_training(open_catalogs([shapes]), "trainval", None, 0)
    names = [record.path.name for record in train.records + validation.records]
    assert len(set(names)) == len(names) == 40
    assert not any(name.startswith("test") for name in names)
    with pytest.raises(InputError, match="is trained on"):
        split_for_training(open_catalogs([shapes]), "trainval", "val", 0)


def test_check_reports_everything(yolov1):
    labels = {"train/a.txt": LINE * 3, "test/b.txt": "1" + LINE[1:] + "0 .5 .5 0 0", "test/c.txt": LINE}
    make({"train/a.jpg": 0, "test/b.jpg": 0, "test/c.jpg": "no", "classes.txt": "cat\nCats", **labels})
    status, out, _ = yolov1("data", "check", "data", "--json")
    findings = json.loads(out)
    assert (status, findings["objects"], findings["lost_to_grid"]) == (1, {"cat": 3, "Cats": 1}, 0.5)
    assert findings["box_percentiles"] == {"width": [0.4] * 3, "height": [0.25] * 3}
    assert findings["similar_names"] == [["cat", "Cats"]]
    assert "a.jpg (train) and" in findings["shared_between_splits"][0]
    assert [problem["kind"] for problem in findings["problems"]] == ["box", "image"]
    assert Path(findings["contact_sheet"]).is_file()
    assert "b.txt:2: the 'cat' box has no area" in yolov1("data", "check", "data").out


def test_names_that_differ_on_purpose_are_not_similar():
    assert similar_names(["cat", "car", "black-pawn", "white-pawn", "class10", "class11"]) == []


def test_list_prints_the_documented_json(yolov1):
    line = json.loads(yolov1("data", "list", make(SAME_DATA["labelImg"]), "--json").out)
    assert line["objects"] == [{"class": "猫", "xyxy": BOX, "difficult": False}]
    assert (Path(line["source"]).name, line["width"], line["height"]) == ("a.jpg", 100, 80)


def test_real_data_sets(shared):
    findings, _ = check_dataset([shared / "data/bccd"], None, (16, 16))
    assert (findings.images, sum(findings.objects.values()), len(findings.problems)) == (364, 4888 - 2, 2)
    chess = shared / "data/chess-yolo"
    lines = [line for file in chess.glob("test/labels/*.txt") for line in file.read_text().splitlines()]
    assert sum(len(record.names) for record in read(chess, split="test").records) == len(lines)
