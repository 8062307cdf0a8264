"""What a release wrote must open in every later one. Never regenerate the files under fixtures/.

Each folder is a run of a tiny imported network on the `shapes` data, whose path is written as SHAPES.
"""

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


@pytest.mark.parametrize("version", [1, 2])
def test_a_run_resumes_and_converts(yolov1, shapes, version):
    shutil.copytree(FIXTURES / f"format-{version}", "run")
    for file in (Path("run/settings.yaml"), Path("run/split.json")):
        file.write_text(file.read_text().replace("SHAPES", shapes.as_posix()))
    before = load_state(Path("run/state.npz"))[0]
    assert yolov1("train", "--resume", "--out", "run", "--epochs", 9).status == 0
    after = load_state(Path("run/state.npz"))[0]
    assert (before.step, after.step, after.history[:-1]) == (32, 36, before.history)
    assert yolov1("convert", "run", "--fp32").status == 0


def test_a_newer_state_is_refused():
    np.savez("state.npz", progress='{"version": 99, "unheard_of": 1}')
    with pytest.raises(InputError, match="newer release"):
        load_state(Path("state.npz"))
