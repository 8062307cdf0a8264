import json
from pathlib import Path

import pytest
from labelled_scenes import write_cats, write_lines, write_model
from PIL import Image

from yolov1_edge.resizing import resizer
from yolov1_tf.datasets.photo import PHOTO

CAT = {"class": "cat", "score": 0.9, "xyxy": [5, 0, 205, 160]}


def test_a_model_scores_the_same_as_its_json_lines(yolov1):
    write_cats("data", range(4), "0 0.47 0.5 0.9 1\n0 0.9 0.9 0.1 0.1")
    Path("found.jsonl").write_text(yolov1("detect", "data", "--json", "--conf", "0.001").out, encoding="utf-16")
    own, lines = (
        json.loads(yolov1("eval", each, "--data", "data", "--json").out) for each in ("edge-s", "found.jsonl")
    )
    assert 0.2 < own["map"] == pytest.approx(lines["map"], abs=1e-3)
    assert own["resizer"] == resizer()


def test_default_detect_output_is_refused_and_the_command_that_works_is_named(yolov1):
    write_cats("data", range(4, 8))
    entries = [json.loads(line) for line in yolov1("detect", "data", "--json").out.splitlines()]
    older = [{key: value for key, value in entry.items() if key != "conf"} for entry in entries]
    for lines in (entries, older):
        status, out, err = yolov1("eval", write_lines("found.jsonl", lines), "--data", "data")
        assert (status, out) == (1, "")
        assert "--json --conf 0.001" in err


def test_another_programs_lines_are_judged_by_their_lowest_score(yolov1):
    write_cats("data", [0])
    many = [{**CAT, "score": 0.25 + number / 100} for number in range(60)]

    def run(**entry):
        return yolov1("eval", write_lines("found.jsonl", [{"source": "0.jpg", **entry}]), "--data", "data")

    assert "no detection that scores under 0.25" in run(detections=many).err
    assert run(detections=many, conf=0).status == run(detections=[*many, {**CAT, "score": 0.002}]).status == 0
    assert "does not label Cat, so" in run(detections=[CAT, {**CAT, "class": "Cat"}], conf=0).out
    assert "The lowest score is 0.9" in run(detections=[CAT]).out


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"source": "test_0000.jpg", "detections": [{"class": "a"}]}', "found.jsonl:1"),
        ('{"source": "test_0000.jpg", "detections": [], "conf": 1' + "0" * 400 + "}", "found.jsonl:1"),
        ('{"source": "test_0000.jpg", "detections": [{"class": null, "score": 1, "xyxy": [0, 0, 9, 9]}]}', "no class"),
        ('{"source": "test_0000.jpg", "width": 640, "height": 480, "detections": []}', "of another size"),
        ('{"source": "other.jpg", "detections": []}', "names none of the images"),
        ('{"source": "test_0000.jpg", "detections": []}\n' * 2, "not unique"),
    ],
)
def test_bad_json_lines_are_refused(yolov1, shapes, content, message):
    Path("found.jsonl").write_text(content)
    status, _, err = yolov1("eval", "found.jsonl", "--data", shapes)
    assert status == 1
    assert message in err


def test_a_model_for_other_classes_is_refused(yolov1, shapes):
    assert "knows none of this data's classes" in yolov1("eval", "edge-s", "--data", shapes).err


@pytest.mark.parametrize("command", [["eval", "edge-n"], ["eval", "found.jsonl"], ["compare", "edge-n", "edge-n"]])
def test_unreadable_images_are_left_out_and_counted(yolov1, command):
    images = write_cats("data", range(5))
    images[0].write_text("not an image")
    images[2].write_bytes(images[2].read_bytes()[:1500])  # Its header is whole, so only decoding finds the damage.
    write_lines("found.jsonl", [{"source": f"{n}.jpg", "conf": 0, "detections": [CAT]} for n in (1, 3, 4)])
    status, out, err = yolov1(*command, "--data", "data", "--json")
    assert (status, json.loads(out)["images"], json.loads(out)["left_out"]["unreadable"]) == (0, 3, 2)
    assert "0.jpg" in err
    assert "2.jpg" in err
    images[3].write_bytes(images[2].read_bytes())
    write_lines("found.jsonl", [{"source": "1.jpg", "conf": 0, "detections": [CAT]}])
    assert "Most of these images cannot be used" in yolov1(*command, "--data", "data").err


def test_photos_with_nothing_to_find_give_false_alarms_per_100_images(yolov1):
    Path("photos").mkdir()
    for number in range(4):
        Image.new("RGB", (64, 48), (60 * number,) * 3).save(f"photos/{number}.jpg")
    counts = [[CAT, CAT, {**CAT, "class": "dog"}], [{**CAT, "score": 0.1}], [], []]
    write_lines("found.jsonl", [{"source": f"{n}.jpg", "conf": 0, "detections": d} for n, d in enumerate(counts)])
    result = json.loads(yolov1("eval", "found.jsonl", "--data", "photos", "--json").out)
    assert (result["false_alarms_per_100_images"], "map" in result) == (75, False)
    assert result["background"] == {"images": 4, "images_with_alarms": 1, "by_class": {"cat": 2, "dog": 1}}

    Image.open(PHOTO).save("photos/0.jpg")
    out = yolov1("eval", "edge-s", "--data", "photos", "--report", "report.html").out
    assert "false alarms: cat" in out
    assert "false alarms per 100 images" in " ".join(Path("report.html").read_text().split())
    write_cats("data", [0, 1])
    both = json.loads(yolov1("eval", "edge-s", "--data", "data", "--data", "photos", "--json").out)
    assert (both["images"], both["background"]["images"], list(both["ap"])) == (6, 4, ["cat"])


def test_tiles_find_a_small_object_and_a_tiled_model_needs_no_flag(yolov1):
    write_cats("data", [0], f"0 {212 / 2000} {150 / 1400} {406 / 2000} {300 / 1400}")
    frame = Image.new("RGB", (2000, 1400), "grey")
    frame.paste(Image.open(PHOTO))
    frame.save("data/0.jpg")

    def run(*arguments):
        return json.loads(yolov1("eval", *arguments, "--data", "data", "--json").out)

    flagged, remembered = run("edge-n", "--tile", 600), run(write_model("tiled.tflite", tile=600))
    assert flagged["tile"] == remembered["tile"] == 600
    assert flagged["map"] == remembered["map"] > 0
    assert run("tiled.tflite", "--tile", 0)["tile"] == 0
