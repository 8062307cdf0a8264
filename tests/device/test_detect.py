import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from yolov1_edge import Detector, InputError, ModelSpec
from yolov1_edge.backends import find_model
from yolov1_edge.images import read_image
from yolov1_tf.datasets.photo import PHOTO


@pytest.fixture(scope="module")
def detector():
    return Detector("edge-s", threads=1)


def test_the_shipped_model_finds_the_cat_in_every_kind_of_input(detector):
    found = detector(PHOTO)
    assert found.class_name[0] == "cat"
    assert found.xyxy[0, 2] - found.xyxy[0, 0] > 300
    with Image.open(PHOTO) as image:
        for same in (str(PHOTO), PHOTO.read_bytes(), image, np.asarray(image)):
            np.testing.assert_array_equal(detector(same).xyxy, found.xyxy)
    assert len(found[found.class_name == "bus"]) == 0


@pytest.mark.parametrize("form", ["turned", "alpha", "cmyk", "palette", "grey", "16-bit", "bgr view", "bgra view"])
def test_other_forms_of_a_photo_give_the_clean_one_s_boxes(detector, form):
    photo = Image.fromarray(read_image(PHOTO).pixels).resize((900, 600))
    grey, exif = photo.convert("L"), Image.Exif()
    exif[0x0112] = 6
    image, clean = {
        "turned": (photo.transpose(Image.Transpose.ROTATE_90), photo),
        "alpha": (photo.convert("RGBA"), photo),
        "cmyk": (photo.convert("CMYK"), photo),
        "palette": (photo.quantize(), photo.quantize().convert("RGB")),
        "grey": (grey, grey.convert("RGB")),
        "16-bit": (Image.fromarray(np.asarray(grey).astype(np.uint16) * 257), grey.convert("RGB")),
        "bgr view": (np.asarray(photo)[..., ::-1].copy()[..., ::-1], photo),
        "bgra view": (np.asarray(photo.convert("RGBA"))[..., [2, 1, 0, 3]].copy()[..., 2::-1], photo),
    }[form]
    if isinstance(image, Image.Image):
        path = Path("a.tif" if form == "cmyk" else "a.png")
        image.save(path, **({"exif": exif} if form == "turned" else {}))
        image = path
    found, expected = detector(image), detector(clean)
    assert found.class_name.tolist() == expected.class_name.tolist() != []
    np.testing.assert_array_equal(found.xyxy, expected.xyxy)


def test_a_class_filter_comes_before_the_limit_on_detections():
    everything = Detector(conf=0)(PHOTO)
    buses = Detector(conf=0, classes=["bus"])(PHOTO)
    assert set(buses.class_name) == {"bus"}
    assert len(buses) > (everything.class_name == "bus").sum()


def test_the_documented_line_gives_supervision_s_detections(detector):
    sv = pytest.importorskip("supervision")
    found = detector(PHOTO)
    theirs = sv.Detections(found.xyxy, None, found.confidence, found.class_id, data={"class_name": found.class_name})
    assert theirs["class_name"].tolist() == found.class_name.tolist()
    assert sv.BoxAnnotator().annotate(np.zeros((300, 451, 3), np.uint8), theirs).any()


def test_threads_can_share_a_detector():
    detector = Detector(threads=2)
    with Image.open(PHOTO) as image:
        frames = [np.asarray(image)[:, shift:] for shift in range(0, 80, 10)]
    expected = [detector(frame).to_dict() for frame in frames]
    with ThreadPoolExecutor(4) as pool:
        assert [found.to_dict() for found in pool.map(detector, frames)] == expected
    assert [found.to_dict() for found in detector.map(frames)] == expected


def test_one_bad_image_is_named_and_the_rest_are_done(yolov1):
    Path("photos/more").mkdir(parents=True)
    shutil.copy(PHOTO, "photos/more/cat.JPG")
    shutil.copy(PHOTO, "photos/cat.jpg")
    Path("photos/bad.jpg").write_text("no")
    Path("photos/._cat.jpg").write_text("no")
    status, out, err = yolov1("detect", "photos", "--json", "--save", "photos", "--classes", "cat")
    lines = [json.loads(line) for line in out.splitlines()]
    assert status == 1
    assert "bad.jpg" in err
    assert "._cat" not in err
    assert [(line["width"], line["height"], line["detections"][0]["class"]) for line in lines] == [
        (451, 300, "cat")
    ] * 2
    assert Path("photos/cat.jpg").read_bytes() == PHOTO.read_bytes()
    assert sorted(path.name for path in Path("photos").glob("cat*")) == ["cat-2.jpg", "cat-3.JPG", "cat.jpg"]


def test_json_lines_record_the_threshold(yolov1, detector):
    assert json.loads(yolov1("detect", PHOTO, "--json").out)["conf"] == detector.conf
    assert json.loads(yolov1("detect", PHOTO, "--json", "--conf", "0.005").out)["conf"] == 0.005


def test_quiet_prints_errors_but_no_results(yolov1):
    status, out, err = yolov1("detect", PHOTO, "nothing.jpg", "--quiet", "--save", "drawn")
    assert (status, out) == (1, "")
    assert "nothing.jpg does not exist" in err
    assert Path("drawn", PHOTO.name).exists()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([PHOTO, "--model", "fast"], 1, "ships without weights"),
        (["nothing.jpg"], 1, "nothing.jpg does not exist"),
        ([PHOTO, "--model", "edge-x"], 1, "edge-x is not a model file"),
        ([PHOTO, "--model", PHOTO], 1, "not a complete yolov1 model"),
        ([PHOTO, "--classes", "catt"], 1, "Did you mean 'cat'"),
        ([PHOTO, "--conf", "25"], 2, "from 0 to 1"),
        (["."], 1, "no images in"),
    ],
)
def test_mistakes_get_one_message(yolov1, arguments, status, message):
    outcome = yolov1("detect", *arguments)
    assert (outcome.status, outcome.out) == (status, "")
    assert message in outcome.err


def test_damaged_models_are_refused(tmp_path):
    content = find_model("edge-s").read_bytes()
    for damaged in (content[:100_000], bytes(64) + content[64:]):
        (tmp_path / "m.tflite").write_bytes(damaged)
        with pytest.raises(InputError, match=r"m\.tflite"):
            Detector(tmp_path / "m.tflite")


def test_a_newer_format_is_refused():
    with pytest.raises(InputError, match="Upgrade"):
        ModelSpec.from_json('{"format_version": 99, "anything": 1}', Path("m.tflite"))


def test_device_commands_load_no_framework(shapes):
    script = f"""
import sys
from yolov1_tf.cli import COMMANDS, main
assert main(["detect", {str(PHOTO)!r}]) == 0
assert main(["data", "check", {str(shapes)!r}]) == 0
for command in COMMANDS:
    __import__(f"yolov1_tf.cli.{{command}}_command")
print(sorted({{"tensorflow", "keras", "jax", "matplotlib"}} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.splitlines()[-1] == "[]"


def test_a_missing_extra_names_the_install_command(shapes):
    script = f"""
import sys
sys.modules["tensorflow"] = None
from yolov1_tf.cli import main
sys.exit(main(["train", "--data", {str(shapes)!r}]))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].endswith("pip install '.[train]'")
    assert not Path("runs").exists()


def test_explain_draws_four_panels(yolov1):
    assert yolov1("explain", PHOTO).out == "chelsea-explained.jpg\n"
    assert yolov1("explain", PHOTO).out == "chelsea-explained-2.jpg\n"
    with Image.open("chelsea-explained.jpg") as figure:
        assert figure.size == (2 * 560 + 6, 2 * (373 + 30) + 6)
