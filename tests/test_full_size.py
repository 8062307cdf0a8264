"""The paper's networks at their real size, and the demo. These take minutes each."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from yolov1_edge import Detector
from yolov1_tf.datasets.formats.voc import VOC_CLASSES
from yolov1_tf.demo.shapes import write_shapes

pytestmark = pytest.mark.slow


def command(*arguments):
    """Return what the command prints, having checked its peak memory."""
    process = subprocess.Popen([sys.executable, "-m", "yolov1_tf", *map(str, arguments)], stdout=subprocess.PIPE)
    with process.stdout:
        out = process.stdout.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    peak_gb = usage.ru_maxrss * 1024 / 1e9
    print(f"{arguments[0]}: {peak_gb:.1f} GB")
    assert status == 0
    assert peak_gb < 20
    return out


def test_darknet_has_darknets_size():
    script = (
        "from yolov1_tf.models.building import build; from yolov1_tf.models.presets import PRESETS;"
        "print(build(PRESETS['darknet'], PRESETS['darknet'].spec({})).model.count_params())"
    )
    assert int(subprocess.check_output([sys.executable, "-c", script.format(VOC_CLASSES)])) == 197_328_243


@pytest.mark.parametrize("model", ["fast", "darknet", "paper"])
def test_a_step_and_int8_fit_in_20_gb(model):
    data = write_shapes(Path("data"), {"train": 8})
    command("train", "--data", data, "--model", model, "--epochs", 1, "--batch-size", 8, "--val-split", "none")
    assert Detector(command("convert", "--int8").strip()).spec.input_hw == (448, 448)


@pytest.mark.skipif("VOCDEVKIT" not in os.environ, reason="set VOCDEVKIT to the folder that holds VOC2007")
def test_fast_overfits_32_photos():
    source, data = Path(os.environ["VOCDEVKIT"], "VOC2007"), Path("data")
    data.mkdir()
    for stem in (source / "ImageSets/Main/train.txt").read_text().split()[:32]:
        image = source / "JPEGImages" / f"{stem}.jpg"
        for file in (image, source / "Annotations" / f"{image.stem}.xml"):
            (data / file.name).symlink_to(file)
    options = "--model fast --recipe paper --no-augment --val-split none --batch-size 8 --epochs 30"
    command("train", "--data", data, *options.split())
    tuned = command("convert", "--int8", "--qat", "--prune", 0.3, "--steps", 30).strip()
    models = "runs/train", command("convert", "--int8").strip(), tuned
    result = json.loads(command("compare", *models, "--data", data, "--split", "train", "--json"))
    original, *converted = (model["map"] for model in result["models"])
    print(f"float {original:.3f}, int8 {converted[0]:.3f}, pruned with QAT {converted[1]:.3f}")
    assert original > 0.9
    assert min(converted) > original - 0.03


def test_the_demo():
    assert "cat" in command("demo")
    assert "mAP (voc12)" in Path("yolov1-demo/report.html").read_text()
