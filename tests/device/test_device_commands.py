import configparser
import json
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pytest

from yolov1_edge import Detector
from yolov1_tf.datasets.photo import PHOTO
from yolov1_tf.device.diagnosis import diagnose
from yolov1_tf.device.installation import Installation
from yolov1_tf.device.processor import Processor

PI_4 = Processor("Raspberry Pi 4 Model B", "aarch64", 4, ("asimd",))
PI_5 = Processor("Raspberry Pi 5 Model B", "aarch64", 4, ("asimd", "asimddp"))
WORKING = {"detection": "litert", "cv2": "4.6.0 with GStreamer", "av": "18.1.1", "picamera2": "loads"}
HEALTHY = Installation(PI_5, (3, 11), 64, "2.36", {"numpy": "1.24.2", "ai-edge-litert": "2.4.1"}, WORKING)
REPLACED = {"ai-edge-litert": "2.4.1", "numpy": "2.4.6"}
OLDER = {"tflite-runtime": "2.14.0", "numpy": "1.24.2"}


def without(name):
    return {key: value for key, value in WORKING.items() if key != name}


@pytest.mark.parametrize(
    ("changes", "level", "cause", "fix"),
    [
        ({"versions": {}}, "error", "No TFLite runtime", "[litert]"),
        ({"versions": {}, "python": (3, 8)}, "error", "No TFLite runtime", "[tflite]"),
        ({"versions": {}, "python": (3, 13), "bits": 32}, "error", "No TFLite runtime", "64-bit OS"),
        ({"versions": {**OLDER, "numpy": "2.0.1"}}, "error", "numpy 2", "numpy<2"),
        ({"versions": OLDER}, "warning", "XNNPACK", "[litert]"),
        ({"versions": OLDER, "python": (3, 8)}, "note", "XNNPACK", "--fp32"),
        ({"glibc": "2.31"}, "error", "glibc 2.34", "ai-edge-litert<2.1.1"),
        ({"bits": 32}, "error", "32-bit", "[tflite]"),
        ({"pip_refuses": True}, "note", "pip will not install", "venv"),
        ({"apt_picamera2": True, "working": without("picamera2")}, "warning", "cannot see", "--system-site-packages"),
        ({"versions": {**OLDER, "numpy": "1.17.4"}, "python": (3, 8)}, "error", "too old", "numpy>=1.23.2,<2"),
        ({"versions": REPLACED, "failing": {"picamera2": "dtype size"}}, "error", "own numpy", "uninstall numpy"),
        ({"versions": REPLACED, "failing": {"cv2": "_ARRAY_API"}}, "error", "own numpy", "uninstall numpy"),
        ({"failing": {"picamera2": "No module named 'libcamera'"}}, "error", "libcamera", "--reinstall"),
        ({"working": without("av"), "failing": {"av": "PyAV 10.0.0 is too old"}}, "warning", "PyAV", "--upgrade av"),
        ({"working": without("cv2")}, "note", "OpenCV is not installed", "apt install python3-opencv"),
        ({"processor": PI_4}, "note", "dot product", "bench"),
        ({"jetson": True}, "warning", "only a Jetson's CPU", "--onnx"),
        (
            {"jetson": True, "working": {**WORKING, "onnxruntime": "CUDA", "cv2": "5.1.0 without GStreamer"}},
            *("warning", "no GStreamer", "pip uninstall opencv"),
        ),
        ({"failing": {"detection": "Illegal instruction"}}, "error", "Illegal instruction", "new virtual environment"),
    ],
)
def test_each_trap_gets_its_cause_and_fix(changes, level, cause, fix):
    first = diagnose(replace(HEALTHY, **changes))[0]
    assert first.level == level
    assert cause in first.cause
    assert fix in first.fix


def test_a_healthy_pi_gets_no_advice():
    assert diagnose(HEALTHY) == []


def test_doctor_passes_here(yolov1):
    status, out, _ = yolov1("doctor")
    assert status == 0
    assert "detection: works" in out


def test_bench_s_stages_add_up(yolov1):
    report = json.loads(yolov1("bench", "edge-s", "edge-s", "--runs", "1", "--threads", "1", "--json").out)
    assert len(report["models"]) == 2
    times = {name: stage["p50_ms"] for name, stage in report["models"][1]["stages"].items()}
    assert times["total"] == pytest.approx(sum(times[name] for name in ("decode", "resize", "network", "boxes")))
    assert times["frame_to_boxes"] == pytest.approx(times["total"] - times["decode"])
    assert "p50 / p95" in yolov1("bench", "--runs", "1").out


@pytest.mark.skipif(
    not find_spec("tensorflow") or sys.platform != "linux", reason="needs TensorFlow, and Linux's /proc"
)
def test_bench_gives_a_keras_model_the_threads_asked_for():
    script = """
import os, sys
from yolov1_tf.cli import main
from yolov1_tf.device import timing
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # By default there would be a few threads for each core.
timing._peak_mb = lambda *_: None
main(["bench", sys.argv[1], "--runs", "1", "--threads", "100"])
print(len(os.listdir("/proc/self/task")))
"""
    model = Path(__file__).parents[1] / "fixtures" / "format-2" / "best.keras"
    child = subprocess.run([sys.executable, "-c", script, model], capture_output=True, text=True, check=True)
    assert int(child.stdout.split()[-1]) > 100


@pytest.mark.parametrize(("redirection", "status", "lines"), [(">&-", 0, 1), (">&- 2>&-", 0, 0), (">/dev/full", 1, 1)])
def test_an_unusable_standard_output_gives_no_traceback(redirection, status, lines):
    command = f"'{sys.executable}' -m yolov1_tf detect '{PHOTO}' --json {redirection}"
    child = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert (child.returncode, len(child.stderr.splitlines())) == (status, lines)


def test_what_a_native_library_prints_stays_out_of_the_json():
    script = """
import ctypes, sys
from yolov1_tf.cli import info_command, main
describe = info_command.run
info_command.run = lambda args: (ctypes.CDLL(None).puts(b"GST_ARGUS: Starting"), describe(args))[1]
sys.exit(main(["info", "--json"]))
"""
    child = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "class_names" in json.loads(child.stdout)
    assert "GST_ARGUS" in child.stderr


def test_detecting_in_a_photo_imports_nothing_slow_that_it_does_not_need():
    script = f"import sys; from yolov1_tf.cli import main; main(['detect', {str(PHOTO)!r}]); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"av", "yaml", "tqdm", "multiprocessing", "yolov1_tf.datasets.record"} & set(modules)


def test_the_pi_s_service_can_write_where_it_starts():
    unit = configparser.ConfigParser()
    guide = (Path(__file__).parents[2] / "docs" / "raspberry-pi.md").read_text(encoding="utf-8")
    unit.read_string(guide.split("```ini")[1].split("```")[0])
    assert unit["Service"]["WorkingDirectory"] == f"/home/{unit['Service']['User']}"


def test_info_describes_int8_and_keras_files(yolov1):
    height, width = Detector("edge-s").spec.input_hw
    assert f"{width}×{height} RGB" in yolov1("info", "edge-s").out
    assert json.loads(yolov1("info", "--json").out)["seen"] in (True, False)
    assert json.loads(yolov1("info", "edge-s:float", "--json").out)["class_names"][7] == "cat"
