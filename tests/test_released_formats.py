"""What a release wrote must open in every later one. Never regenerate the files under fixtures/.

Each folder is a run on the `shapes` data, whose path is written as SHAPES. format-1 and format-2 hold a tiny imported
network. release-0.3.0 holds that release's edge network, built with few blocks and channels to keep the files small.
format-3 holds a fine-tune of that one, with run state 2.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from yolov1_edge import InputError
from yolov1_tf.datasets.photo import PHOTO
from yolov1_tf.loading import load_detector
from yolov1_tf.runs.checkpoint import load_state

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize(
    ("file", "score", "xyxy"),
    [
        ("format-1/best.keras", 0.0253, [16.9, 171.5, 21.7, 181.5]),
        ("format-1/best-int8.tflite", 0.0247, [15.9, 171.5, 20.7, 181.7]),
        ("format-2/best.keras", 0.0253, [16.9, 171.5, 21.7, 181.5]),
        ("format-2/best-int8.tflite", 0.0256, [16.5, 171.5, 21.6, 181.7]),
        ("format-2/best.onnx", 0.0253, [16.9, 171.5, 21.7, 181.5]),
    ],
)
def test_a_model_gives_what_it_gave_then(file, score, xyxy):
    found = load_detector(FIXTURES / file, conf=0.01)(PHOTO)
    assert (found.class_name[0], found.confidence[0]) == ("ellipse", pytest.approx(score, abs=1e-3))
    np.testing.assert_allclose(found.xyxy[0], xyxy, atol=1)


def test_a_format_1_model_keeps_the_default_threshold():
    assert load_detector(FIXTURES / "format-1/best-int8.tflite").conf == 0.25


@pytest.mark.parametrize(("file", "score"), [("best.keras", 0.3827), ("best-int8.tflite", 0.3661)])
def test_an_edge_network_of_0_3_0_gives_what_it_gave_then(shapes, file, score):
    found = load_detector(FIXTURES / "release-0.3.0" / file, conf=0.01)(shapes / "JPEGImages/train_0000.jpg")
    assert (found.class_name[0], found.confidence[0]) == ("rectangle", pytest.approx(score, abs=0.02))


@pytest.mark.parametrize("file", ["best.keras", "best.onnx", "best-int8.tflite", "best-int8-standalone.tflite"])
def test_a_format_3_model_gives_what_it_gave_then_and_knows_its_training_images(yolov1, shapes, file):
    found = load_detector(FIXTURES / "format-3" / file, conf=0.01)(shapes / "JPEGImages/train_0000.jpg")
    assert (found.class_name[0], found.confidence[0]) == ("rectangle", pytest.approx(0.375, abs=0.02))
    np.testing.assert_allclose(found.xyxy[0], [147, 22, 260, 108], atol=4)
    shutil.copy(FIXTURES / "format-3" / file, file)
    assert json.loads(yolov1("eval", file, "--data", shapes, "--split", "train", "--json").out)["trained_on"] == 32


@pytest.mark.parametrize(
    ("fixture", "epochs"), [("format-1", 8), ("format-2", 8), ("release-0.3.0", 200), ("format-3", 8)]
)
def test_a_run_resumes_converts_and_starts_another(yolov1, shapes, fixture, epochs):
    shutil.copytree(FIXTURES / fixture, "run")
    for file in (Path("run/settings.yaml"), Path("run/split.json")):
        file.write_text(file.read_text().replace("SHAPES", shapes.as_posix()))
    before = load_state(Path("run/state.npz"))[0]
    assert yolov1("train", "--resume", "--out", "run", "--epochs", epochs + 1).status == 0
    after = load_state(Path("run/state.npz"))[0]
    assert (before.step, after.step, after.history[:-1]) == (4 * epochs, 4 * epochs + 4, before.history)
    assert yolov1("convert", "run", "--fp32").status == 0
    tuning = ("--data", shapes, "--epochs", 1, "--batch-size", 16, "--learning-rate", 1e-4)
    assert yolov1("train", "--weights", FIXTURES / fixture / "best.keras", *tuning).status == 0


def test_a_newer_state_is_refused():
    np.savez("state.npz", progress='{"version": 99, "unheard_of": 1}')
    with pytest.raises(InputError, match="newer release"):
        load_state(Path("state.npz"))
