"""Every image and annotation file is used, or named with its reason."""

import json
import random

import pytest
from labelled_files import BOX, CSV, LINE, XML, coco, cvat, edge_impulse, make, messages, objects, read

from yolov1_edge import InputError
from yolov1_tf.datasets.accounting import accounting_lines, accounts_of
from yolov1_tf.datasets.reading import SCORING, open_catalogs, read_split

CAT = ["猫", *BOX]


def labelled(*stems):
    return {name: content for stem in stems for name, content in ((f"{stem}.jpg", 0), (f"{stem}.txt", LINE))}


def splits(root="data"):
    (catalog,) = open_catalogs(root)
    return {name: "".join(image.stem for image in images) for name, images in catalog.splits.items()}


NAMES = {"classes.txt": "猫"}
SPLITS = {
    "beside the only list": ({**NAMES, **labelled("x/a", "x/b"), "train.txt": "x/a.jpg"}, {"train": "ab"}),
    "could be held out": (
        {**NAMES, **labelled("a", "b", "c"), "train.txt": "a.jpg", "valid.txt": "b.jpg"},
        {"train": "a", "val": "b", "unlisted": "c"},
    ),
    "in a list of another name": (
        {**NAMES, **labelled("a", "b"), "train.txt": "a.jpg", "holdout.txt": "b.jpg"},
        {"train": "a", "holdout": "b"},
    ),
    "darknet's lists": (
        {**NAMES, **labelled("a", "b"), "cfg/2007_train.txt": "/home/x/a.jpg", "cfg/test.txt": "C:\\x\\b.jpg"},
        {"train": "a", "2007_train": "a", "test": "b"},
    ),
    "folders that the yaml omits": (
        {**labelled("train/a", "test/b", "spare/c"), "data.yaml": "train: train\nnames: [猫]"},
        {"train": "a", "test": "b", "unlisted": "c"},
    ),
    "a mistyped path": (
        {**labelled("train/a", "test/b"), "data.yaml": "train: train\ntest: tset\nnames: [猫]"},
        {"train": "a", "test": "b"},
    ),
    "a second export with no lists": (
        {"1/a.jpg": 0, "1/a.xml": XML, "1/ImageSets/Main/val.txt": "a", "2/b.jpg": 0, "2/x.json": coco("b.jpg")},
        {"val": "a", "train": "b"},
    ),
    "a table of all beside one of each split": (
        {"a.jpg": 0, "b.jpg": 0, "all.csv": CSV + "b.jpg,100,80,猫,1,1,9,9", "test.csv": CSV},
        {"test": "a", "train": "b"},
    ),
    "a trainer's examples nearby": (
        {**labelled("val/a"), **NAMES, **dict.fromkeys(("yolo/1.yaml", "yolo/2.yaml"), "val: x\nnames: [x]")},
        {"val": "a"},
    ),
    "a test file with no annotations": (
        {"a.jpg": 0, "b.jpg": 0, "train.json": coco(), "test.json": coco("b.jpg").replace("annotations", "x")},
        {"train": "a"},
    ),
    "cvat's subsets": ({"a.jpg": 0, "annotations.xml": cvat(more='subset="Validation"')}, {"val": "a"}),
    "edge impulse's categories": ({"a.jpg": 0, "info.labels": edge_impulse("testing")}, {"test": "a"}),
}


@pytest.mark.parametrize(("files", "expected"), SPLITS.values(), ids=SPLITS)
def test_every_labelled_image_gets_a_split(files, expected):
    assert splits(make(files)) == expected


@pytest.mark.parametrize("source", ["data", "data/data.yaml"])
def test_a_split_that_cannot_be_found_is_not_replaced_by_another(source):
    make({**labelled("train/a", "valid/b", "exam/c"), "data.yaml": "train: train\nval: valid\ntest: exma\nnames: [猫]"})
    with pytest.raises(InputError, match="no images at 'test: exma'"):
        read_split(open_catalogs(source), None, SCORING)
    assert len(read(source).records) == 3
    make({"data.yaml": "train: train\nval: valid\ntest: ../test/images\nnames: [猫]"})  # As Roboflow always writes.
    assert list(objects(read_split(open_catalogs(source), None, SCORING))) == ["b.jpg"]


def test_a_broken_file_is_a_leftover_only_if_every_split_is_labelled_without_it():
    make({**NAMES, **labelled("train/a", "train/b"), "test/x.csv": CSV.replace("class", "kind")})
    assert "x.csv needs exactly one column" in messages(read("data"), "file")
    with pytest.raises(InputError, match=r"x\.csv needs exactly one column"):
        read(make({"test/c.jpg": 1}))


def test_a_yaml_file_reads_only_what_it_lists_and_may_point_outside():
    make({"images/a.jpg": 0, "labels/a.txt": LINE}, "elsewhere")
    make(
        {
            **labelled("b/b", "other/c"),
            "one.yaml": "train: ../elsewhere/images\nval: b\nnames: [猫]",
            "two.yaml": "train: other\nnames: [x]",
        }
    )
    dataset = read("data/one.yaml")
    assert objects(dataset) == {"a.jpg": [CAT], "b.jpg": [CAT]}
    assert "folders that one.yaml does not list (c.jpg)" in messages(dataset, "unread")
    accounts = accounts_of(open_catalogs("data/one.yaml"), dataset)
    assert (accounts.images, accounts.annotation_files) == ({"with_objects": 2, "unread": 1}, {"used": 2, "unused": 1})
    with pytest.raises(InputError, match=r"several descriptions of a data set \(one.yaml, two.yaml\)"):
        read("data")


def test_two_exports_keep_their_own_classes_and_splits():
    for export, name in (("1", "cat"), ("2", "dog")):
        make(
            {**labelled("train/a", "val/b"), "data.yaml": f"train: train\nval: val\nnames: [{name}]"}, f"data/{export}"
        )
    assert [record.names for record in read("data", split="val").records] == [("cat",), ("dog",)]
    assert objects(read("data/2/val")) == {"b.jpg": [["dog", *BOX]]}


@pytest.mark.parametrize("format_name", ["cvat", "coco"])
def test_cvats_subsets_may_have_any_name_and_reuse_the_images_names(format_name):
    for number, subset in enumerate(("day", "night")):
        files = {
            "cvat": {f"{number}.xml": cvat(more=f'subset="{subset}"').replace("猫", subset)},
            "coco": {f"annotations/instances_{subset}.json": coco().replace("\\u732b", subset)},
        }
        make({**files[format_name], f"images/{subset}/a.jpg": number})
    found = [(record.path.parent.name, record.names) for record in read("data").records]
    assert found == [("day", ("day",)), ("night", ("night",))]


def test_a_dot_in_a_name_is_not_taken_for_its_suffix():
    assert objects(read(make({"a.png": 0, "a.1.png": 1, "x.xml": cvat(name="a.1")}))) == {"a.1.png": [CAT]}


def test_an_empty_text_file_marks_a_negative_in_any_format():
    assert objects(read(make({"a.jpg": 0, "a.xml": XML, "b.jpg": 1, "b.txt": "", "c.jpg": 2}))) == {
        "a.jpg": [CAT],
        "b.jpg": [],
    }


@pytest.mark.parametrize("labels", ["annots/b.xml", "labels.csv", "images/export.ndjson"])
def test_photos_with_labels_nearby_are_not_background(labels):
    with pytest.raises(InputError, match="holds no annotations"):
        read(make({**NAMES, **labelled("a")}), make({"images/b.jpg": 1, labels: "x"}, "more") + "/images")


def test_class_lists_that_disagree_are_refused():
    make({**labelled("obj/a"), "obj.names": "dog\nperson", "obj/classes.txt": "aeroplane\nbicycle"})
    with pytest.raises(InputError, match=r"Class 0 is 'aeroplane' in .*classes.txt, but 'dog' in .*obj.names"):
        read("data")
    make({"obj/classes.txt": "dog\nperson\nadded later", "obj/a.txt": "2" + LINE[1:]})
    assert read("data").records[0].names == ("added later",)


def test_a_named_yaml_may_rename_classes_but_not_renumber_them():
    make({**labelled("a"), "classes.txt": "cat\ndog", "data.yaml": "names: [Katze, Hund]"})
    assert read("data/data.yaml").records[0].names == ("Katze",)
    make({"data.yaml": "names: [dog, cat]"})
    with pytest.raises(InputError, match="Class 0 is 'dog'"):
        read("data/data.yaml")


def test_numbered_classes_are_in_order_and_never_mix_with_names():
    make({"a.jpg": 0, "a.txt": "10" + LINE[1:] + "2" + LINE[1:]})
    assert read("data").class_names == ("2", "10")
    assert read(make({"data.yaml": "nc: 11"})).class_names == ("2", "10")
    dataset = read(make({"a.xml": XML}))
    assert objects(dataset) == {"a.jpg": [CAT]}
    assert "no class list (a.txt)" in messages(dataset, "file")


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (coco(bbox=[11, 21, 40, 20]), [CAT]),
        (coco(bbox=[60, 50, 9, 9]).replace("\\u732b", "dog"), [CAT, ["dog", 60, 50, 69, 59]]),
        (json.dumps({**json.loads(coco()), "annotations": []}), [CAT]),
        (coco(bbox=[60, 50, 9, 9]), None),
        (coco().replace("\\u732b", "dog"), None),
    ],
    ids=["a repeat", "another class", "no boxes", "the box moved", "the class changed"],
)
def test_two_files_for_one_image_add_up_unless_they_disagree(second, expected):
    dataset = read(make({"a.jpg": 0, "1.json": coco(), "2.json": second}))
    assert objects(dataset).get("a.jpg") == expected
    assert all(name in messages(dataset, "image") for name in ("1.json", "2.json")) == (expected is None)


def test_an_annotation_never_strays_to_another_images_name():
    files = {"train/images/b.jpg": 0, "train/labels/b.txt": LINE, "train/labels/a.txt": LINE, "val/images/a.jpg": 1}
    dataset = read(make({**files, **NAMES}))
    assert list(objects(dataset)) == ["b.jpg"]
    assert "match no image (a.txt)" in messages(dataset, "file")
    stale = read(make({"stale.jpg": 0, "stale.xml": XML, "gone.xml": XML.replace("猫", "dog")}, "voc"))
    assert objects(stale) == {"stale.jpg": [CAT]}
    assert "the image 'gone' is missing" in messages(stale, "image")


@pytest.mark.parametrize(
    ("label_files", "used", "kind", "words"),
    [(8, 8, "unlabelled", "unfinished"), (32, 40, "assumed", "show no objects")],
)
def test_a_few_negatives_are_told_from_unfinished_labelling(label_files, used, kind, words):
    make({**NAMES, **{f"{number}.jpg": 0 for number in range(40)}, **labelled(*range(label_files))})
    dataset = read("data")
    assert len(dataset.records) == used
    assert f"{40 - label_files} of the 40 images" in messages(dataset, kind)
    assert words in messages(dataset, kind)


def test_an_image_is_no_negative_while_a_misnamed_label_may_be_its_own():
    dataset = read(make({**NAMES, **labelled(*range(9)), "photo.jpg": 0, "phtoo.txt": LINE}))
    assert "photo.jpg" not in objects(dataset)
    assert "phtoo.txt" in messages(dataset, "file")
    assert "photo.jpg" in messages(dataset, "unlabelled")


def test_photos_count_as_background_only_beside_labelled_data():
    data, photos = make({**NAMES, **labelled("a")}), make({"b.jpg": 1, "README.txt": "Empty rooms."}, "photos")
    assert objects(read(photos, data, split="train")) == {"b.jpg": [], "a.jpg": [CAT]}
    assert objects(read_split(open_catalogs(photos, True))) == {"b.jpg": []}
    make({"c.jpg": 2, "boxes.json": "{}"}, "unknown")
    make({"images/c.jpg": 2, "labels/c.txt": LINE}, "half")
    for sources in ([photos], [data, "unknown"], [data, "half/images"]):
        with pytest.raises(InputError, match="holds no annotations"):
            read(*sources)


def test_the_two_lines_by_hand(yolov1):
    train = {**labelled(*(f"train/{name}" for name in "abcdefg")), "train/b.txt": "", "train/h.jpg": 0}
    broken = {"train/c.txt": "junk", "train/d.txt": LINE + "0 .5 .5 0 0"}
    make({**NAMES, **train, **broken, **labelled("test/i"), "test/gone.txt": LINE, "new/j.jpg": 0, "previews/a.jpg": 0})
    catalogs = open_catalogs("data")
    assert accounting_lines(catalogs, read_split(catalogs, "train")) == (
        "Images: 11 in all; 5 used with objects; 1 used as showing no object; 1 with no label file and taken to show "
        "no object; 1 missing or unusable; 1 left out for lack of labels; 1 skipped as previews or copies; "
        "1 outside the splits in use.",
        "Annotation files: 9 in all; 6 used; 2 not used; 1 outside the splits in use. "
        "They give 5 objects, and 1 more that cannot be used.",
    )
    status, out, _ = yolov1("data", "check", "data")
    assert status == 1
    assert all(name in out for name in ("h.jpg", "c.txt:1", "d.txt:2", "gone.txt", "j.jpg", "previews", "11 in all"))


@pytest.mark.parametrize("seed", range(20))
def test_no_file_of_a_jumbled_folder_goes_unmentioned(seed, tmp_path):
    draw = random.Random(seed)
    files = {**NAMES, **labelled("z")}
    for number in range(25):
        stem = f"{draw.choice(['', 'train/', 'val/images/', 'val/labels/', 'masks/'])}{draw.choice('abcdef')}"
        kinds = {".jpg": number, ".png": number, ".txt": LINE, ".xml": XML, ".json": coco(f"{stem}.jpg"), ".csv": "x"}
        suffix = draw.choice([".jpg", *kinds])
        files[stem + suffix] = kinds[suffix]
    (catalog,) = open_catalogs(make(files))
    dataset = read_split([catalog])
    used = {
        path for record in dataset.records for path in (record.path, *(r.file for r in catalog.readers[record.path]))
    }
    failed = [file for problem in dataset.problems if problem.kind == "image" for file in problem.files]
    named = {file for problem in dataset.problems for file in problem.files}
    named.update(reader.file for image in failed for reader in catalog.readers[image])
    assert {tmp_path / "data" / name for name in files.keys() - NAMES} <= used | named
    assert {image for images in catalog.splits.values() for image in images} == set(catalog.readers)
    assert sum(accounts_of([catalog], dataset).images.values()) == len({*catalog.images, *catalog.readers})
