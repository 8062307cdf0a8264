"""The docs' commands and code run as they are shown, on small data. Those that cannot run here must still parse."""

import argparse
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import types
from importlib import metadata
from pathlib import Path
from unittest import mock

import pytest

import yolov1_tf.training.entry
from yolov1_edge import Sources
from yolov1_edge.images import read_image
from yolov1_tf.cli import COMMANDS
from yolov1_tf.datasets.photo import PHOTO

ROOT = Path(__file__).resolve().parents[1]
ORDER = {"quantizing": 0, "reference": 2}  # They use the README's run, and the training guide's.
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"), key=lambda page: ORDER.get(page.stem, 1))]
# These need large data, a camera or minutes of training. Other tests run the same code.
ONLY_PARSED = re.compile(
    r"VOCdevkit|shared\.yaml|runs/edge-s|imagenet|\.cfg|rtsp:|picamera| csi "
    r"|--qat|--prune|convert.*--size|demo|best\.onnx"
)
# What the benchmarks and the pretraining scripts import, and the tests' environment lacks.
PEERS = (
    "sahi.models.base",
    "sahi.predict",
    "sahi.prediction",
    "trackers",
    "trackeval.metrics",
    "torch",
    "transformers",
)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(start):
    """The lines of the shell blocks and of the services that begin with `start`."""
    texts = [block.replace("\\\n", "") for page in PAGES for kind in ("sh", "ini") for block in blocks(page, kind)]
    lines = (re.sub(r"^ExecStart=\S*/|^(\w+=\S+ )+", "", line) for text in texts for line in text.splitlines())
    return list(dict.fromkeys(line for line in lines if line.startswith(start)))


@pytest.fixture
def a_users_folder(shapes, monkeypatch):
    import cv2

    shutil.copytree(shapes, "my-data")
    shutil.copytree(shapes / "JPEGImages", "photos")
    shutil.copy(PHOTO, "photo.jpg")
    for label in Path("my-data/Annotations").iterdir():  # So that the shipped model knows one of the classes.
        label.write_text(label.read_text().replace("triangle", "boat"))
    Path("empty-scenes").mkdir()
    shutil.copy(PHOTO, "empty-scenes")
    video = cv2.VideoWriter("video.mp4", cv2.VideoWriter_fourcc(*"mp4v"), 10, (450, 300))
    video.write(cv2.imread("photo.jpg")[:, :450].copy())
    video.release()

    def briefly(out, resume, options, kind, prepare=yolov1_tf.training.entry.prepare_job):
        epochs = 1 if Path("runs/train").exists() else 12  # Only the first run is converted and scored.
        return prepare(out, resume, options if resume else {**options, "size": "64", "epochs": epochs}, kind)

    monkeypatch.setattr(yolov1_tf.training.entry, "prepare_job", briefly)


def test_the_commands(yolov1, a_users_folder, monkeypatch):
    ran = set()
    for command in commands("yolov1 "):
        command, _, output_file = command.partition(" > ")
        arguments = shlex.split(command, comments=True)[1:]
        with monkeypatch.context() as patch:
            if ONLY_PARSED.search(command):
                patch.setattr(f"yolov1_tf.cli.{arguments[0]}_command.run", lambda args: 0)
            else:
                ran.add(arguments[0])
            status, out, err = yolov1(*arguments)
        if output_file:
            Path(output_file).write_text(out, encoding="utf-8")
        assert status == 0 or "over --max-drop" in err, f"{command}\n{err}"  # Eight images are noisy.
    assert ran >= {"detect", "train", "convert", "compare", "eval", "data", "bench", "info", "doctor"}


@pytest.mark.parametrize("command", commands(("python benchmarks/", "python pretraining/")))
def test_a_script_takes_its_arguments(command, monkeypatch):
    script, *arguments = shlex.split(command, comments=True)[1:]
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser):
        parse(parser, arguments)
        raise SystemExit("parsed")

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    monkeypatch.syspath_prepend((ROOT / script).parent)
    for module in PEERS:
        monkeypatch.setitem(sys.modules, module, mock.MagicMock())
    with pytest.raises(SystemExit, match="parsed"):
        runpy.run_path(str(ROOT / script), run_name="__main__")


def test_the_other_commands_are_valid_shell_and_name_real_targets_and_extras():
    script = "".join(block for page in PAGES for block in blocks(page, "sh"))
    subprocess.run(["sh", "-n"], input=script.encode(), check=True)
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    targets = re.search(r"PHONY: (.*)", (ROOT / "Makefile").read_text())[1].split()
    named = re.findall(r"(?:`|^)make ([\w-]+) *(?:`|#|$|[A-Z]+=)", text, re.MULTILINE)
    assert {"demo", "test"} <= set(named) <= set(targets)
    extras = set(metadata.metadata("yolov1-tf").get_all("Provides-Extra"))
    assert {"litert", "train"} <= set(",".join(re.findall(r"'(?:\.|yolov1-tf)\[([\w,]+)\]", text)).split(",")) <= extras


def test_the_python_examples(a_users_folder, monkeypatch):
    def a_camera_that_sees_a_cat(self):
        return (
            frame._replace(image=read_image(PHOTO).pixels) for frame in Sources("photo.jpg").recorded() if self.cameras
        )

    lamp = types.SimpleNamespace(value=None)
    monkeypatch.setattr(Sources, "live", a_camera_that_sees_a_cat)
    monkeypatch.setitem(sys.modules, "gpiozero", types.SimpleNamespace(LED=lambda pin: lamp))
    for page in PAGES:
        exec("\n".join(blocks(page, "python")).replace('"best.onnx"', '"edge-s"'), {})
    assert lamp.value is False
    assert all(list(Path().glob(name)) for name in ("drawn.jpg", "cat-*.jpg", "runs/birds/best.keras"))


def test_links_lead_somewhere_and_the_reference_names_every_command():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            file = page.parent / target if target else page
            assert file.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], (
                    page.name
                )
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert [command for command in COMMANDS if f"`{command}" not in reference] == []
