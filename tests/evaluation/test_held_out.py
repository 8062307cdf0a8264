import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from labelled_scenes import write_cats, write_model
from PIL import Image

from yolov1_edge import ModelSpec
from yolov1_edge.errors import InputError
from yolov1_tf.datasets import splitting
from yolov1_tf.datasets.identity import fingerprint
from yolov1_tf.datasets.reading import catalog_photos, open_catalogs, read_split
from yolov1_tf.datasets.seen import NOTHING_SEEN, Seen
from yolov1_tf.datasets.splitting import split_for_training
from yolov1_tf.demo.shapes import write_shapes
from yolov1_tf.evaluation.held_out import validation_data


def read(data, split=None):
    return read_split(open_catalogs(data), split).records


def names(dataset):
    return {record.path.name for record in dataset.records}


def trained_on(paths, name="model.tflite"):
    return write_model(name, seen=Seen.of_files(paths).to_text())


def scored(yolov1, *arguments):
    return json.loads(yolov1("eval", *arguments, "--json").out)


def test_a_fingerprint_follows_the_bytes_and_not_the_name():
    content = bytearray(100_000)
    Path("a").write_bytes(content)
    prints = {fingerprint(Path("a")), fingerprint(Path(shutil.copy("a", "b")))}
    assert len(prints) == 1
    for place in (0, 49_999, 50_000, 99_999):
        Path("c").write_bytes(content[:place] + b"\1" + content[place + 1 :])
        prints.add(fingerprint(Path("c")))
    assert (len(prints), fingerprint(Path("missing"))) == (5, "")


def test_frames_that_differ_only_in_the_middle_are_told_apart():
    Path("classes.txt").write_text("cat")
    for number in range(6):  # All have the same size in bytes, and the same ending.
        frame = Image.new("RGB", (64, 64))
        frame.putpixel((number, 32), (1, 1, 1))
        frame.save(f"{number}.bmp")
        Path(f"{number}.txt").touch()
    Path("0.txt").write_text("0 0.5 0.5 0.5 0.5")
    records = read(".")
    for count in (1, 3):
        assert Seen.of(records[:count]).recognises(records).tolist() == [True] * count + [False] * (6 - count)


def test_the_stored_form_never_changes():
    """Models that have been released rely on it."""
    Image.linear_gradient("L").save("ramp.pgm")
    Path("a.jpg").write_bytes(bytes(range(256)) * 3)
    Path("ramp.txt").write_text("0 0.5 0.5 0.5 0.25")
    Path("classes.txt").write_text("cat")
    seen = Seen.of(read(".")) | Seen.of_files([Path("a.jpg")])
    assert seen.keys.tolist() == Seen.from_text("eJw7MOOSKNtB1bLV4RFvfQwffpIVYmkCAGSpCO4=").keys.tolist()


def test_sixty_thousand_images_stay_small_and_merge():
    keys = np.unique(np.random.default_rng(0).integers(0, 1 << 40, 60_000))
    text = (Seen(keys[::2]) | Seen.from_text(Seen(keys[1::2]).to_text())).to_text()
    assert len(text) < 270_000
    assert Seen.from_text(text).keys.tolist() == keys.tolist()
    assert not Seen.from_text(NOTHING_SEEN.to_text())
    for damaged in (text[:1000], "not base 64", 7):
        with pytest.raises(InputError, match="damaged list"):
            Seen.from_text(damaged)


@pytest.mark.parametrize(("size", "suffix"), [((320, 240), ".jpg"), ((416, 416), ".jpg"), ((203, 152), ".png")])
def test_resized_and_resaved_copies_are_recognised(shapes, size, suffix):
    seen = Seen.of(read(shapes, "train"))
    Path("copies").mkdir()
    classes = sorted({name for record in read(shapes) for name in record.names})
    Path("copies/classes.txt").write_text("\n".join(classes))
    for record in read(shapes):
        copy = Path("copies", record.path.name).with_suffix(suffix)
        Image.open(record.path).resize(size).save(copy, quality=70)
        low, high = np.split(record.xyxy / (record.size_wh * 2), 2, axis=1)
        rows = np.c_[[classes.index(name) for name in record.names], (low + high) / 2, high - low]
        np.savetxt(copy.with_suffix(".txt"), rows, "%d %f %f %f %f")
    copies = read("copies")
    assert seen.recognises(copies).tolist() == [copy.path.name.startswith("train") for copy in copies]


def test_a_fixed_cameras_frame_with_the_object_elsewhere_is_new():
    (first,) = write_cats("monday", [0], "0 0.2 0.2 0.1 0.1")
    (second,) = write_cats("tuesday", [0], "0 0.7 0.2 0.1 0.1")
    Image.open(first).save(second, quality=95)
    assert not Seen.of(read("monday")).recognises(read("tuesday")).any()


def test_training_images_are_left_out_wherever_the_data_and_the_model_go(yolov1):
    model = trained_on(write_cats("data", range(6))[:4])
    for file in Path(shutil.move("data", "moved")).glob("?.*"):
        file.rename(file.with_name(f"new-{file.name}"))
    result = scored(yolov1, model, "--data", "moved")
    assert (result["images"], result["left_out"]["trained_on"], result["trained_on"]) == (2, 4, 0)
    out = yolov1("compare", "edge-n", model, "--data", "moved", "--report", "report.html").out
    for text in (out, Path("report.html").read_text()):
        assert "Scored on 2 images. Left out 4 images used in training." in text


def test_a_devkit_with_two_years_is_scored_on_the_test_split_alone(yolov1):
    write_shapes(Path("devkit/VOC2007"), {"trainval": 1, "test": 2})
    write_shapes(Path("devkit/VOC2012"), {"train": 1, "val": 3}, seed=1)
    model = write_model("model.tflite", {"cat": "ellipse", "dog": "rectangle", "cow": "triangle"})
    for choice in ([], ["--split", "test"]):
        result = scored(yolov1, model, "--data", "devkit", *choice)
        assert (result["images"], result["metric"]) == (2, "voc07")


def test_a_few_training_images_in_a_named_test_split_are_left_out(yolov1):
    model = trained_on(write_cats("data/test", range(4))[:1])
    assert scored(yolov1, model, "--data", "data/test", "--split", "all")["images"] == 3


@pytest.mark.parametrize("command", [["eval"], ["compare", "edge-n"]])
def test_a_trained_on_split_is_only_scored_by_name_and_every_output_says_so(yolov1, command):
    arguments = [*command, trained_on(write_cats("data", range(3))), "--data", "data"]
    status, _, err = yolov1(*arguments)
    assert (status, "all used to train model.tflite" in err) == (1, True)
    arguments += ["--split", "train"]
    table, text = yolov1(*arguments, "--report", "report.html").out, yolov1(*arguments, "--json").out
    for output in (table, text, Path("report.html").read_text()):
        assert "model.tflite was trained on 3 of these 3 images" in output
    assert "mAP (voc12, on training images)" in table
    assert json.loads(text).get("models", [json.loads(text)])[-1]["trained_on"] == 3


def test_an_older_run_knows_its_images_by_content_or_else_by_their_place_in_the_data(yolov1):
    images, model = write_cats("data", range(5)), write_model("run/best-int8.tflite")
    Path("run/split.json").write_text(json.dumps({"train": list(map(str, images[:3])), "validation": []}))
    Path("run/settings.yaml").write_text(f"data: [{images[0].parent}]")
    shutil.copytree("data", "copied")
    assert scored(yolov1, model, "--data", "copied")["images"] == 2
    shutil.rmtree("data")
    assert scored(yolov1, model, "--data", "copied")["images"] == 2
    alone = scored(yolov1, shutil.copy(model, "."), "--data", "copied")
    assert (alone["images"], alone["trained_on"]) == (5, None)
    assert "does not record which images" in " ".join(alone["notes"])


@pytest.mark.parametrize("split", ["train", "trainval"])
def test_conversion_is_checked_on_what_training_validated_on(shapes, split):
    _, validation, seen = split_for_training(open_catalogs(shapes), split, None, 0)
    model = write_model("model.tflite", seen=seen.to_text())
    moved = open_catalogs(shutil.copytree(shapes, "moved"))
    assert names(validation_data(model, ModelSpec.read(model), moved, 250)) == names(validation)
    assert len(validation_data(model, ModelSpec.read(model), moved, 2).records) == 2


def test_validation_avoids_what_the_starting_model_has_seen(shapes):
    catalogs = open_catalogs(shapes)
    first = split_for_training(catalogs, "trainval", None, seed=0)
    second = split_for_training(catalogs, "trainval", None, seed=1, seen_before=first.seen)
    assert second.validation.records
    assert names(second.validation) <= names(first.validation)
    assert second.seen.recognises(first.train.records + second.train.records).all()

    half = Seen.of(read(shapes, "val")[:4])
    assert len(split_for_training(catalogs, None, None, 0, half).validation.records) == 4
    everything = Seen.of(read(shapes))
    assert names(split_for_training(catalogs, "trainval", None, 0, everything).validation) == names(first.validation)


@pytest.mark.parametrize("val_split", [None, "val"])
def test_background_photos_always_give_up_a_slice(shapes, val_split):
    write_shapes(Path("photos"), {"train": 7}, seed=1)
    catalogs = [*open_catalogs(shapes), catalog_photos("photos")]
    validation = split_for_training(catalogs, "train", val_split, 0).validation
    assert [bool(record.names) for record in validation.records] == [True] * 8 + [False]


def test_a_larger_held_out_slice_includes_the_default_one(shapes, monkeypatch):
    monkeypatch.setattr(splitting, "MAX_HELD_OUT", 2)
    small, large = (split_for_training(open_catalogs(shapes), "all", None, 0, max_held_out=n) for n in (2, 5))
    assert (len(small.validation.records), len(large.validation.records)) == (2, 5)
    assert names(small.validation) < names(large.validation)
