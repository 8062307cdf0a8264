"""The docs' commands and code run as they are shown, on small data. Those that cannot run here must still parse."""

import re
import shlex
import shutil
import sys
import types
from pathlib import Path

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
ONLY_PARSED = re.compile(r"VOCdevkit|imagenet|\.cfg|rtsp:|picamera| csi |--qat|--prune|convert.*--size|demo|best\.onnx")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands():
    lines = (line for page in PAGES for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines())
    ours = (re.sub("^tools/", "yolov1 ", line) for line in lines if line.startswith(("yolov1 ", "tools/")))
    return list(dict.fromkeys(shlex.join(shlex.split(line, comments=True)) for line in ours))


@pytest.fixture
def a_users_folder(shapes, monkeypatch):
    import cv2

    shutil.copytree(shapes, "my-data")
    shutil.copytree(shapes / "JPEGImages", "photos")
    shutil.copy(PHOTO, "photo.jpg")
    Path("empty-scenes").mkdir()
    shutil.copy(PHOTO, "empty-scenes")
    video = cv2.VideoWriter("video.mp4", cv2.VideoWriter_fourcc(*"mp4v"), 10, (450, 300))
    video.write(cv2.imread("photo.jpg")[:, :450].copy())
    video.release()

    def briefly(out, resume, options, kind, prepare=yolov1_tf.training.entry.prepare_job):
        return prepare(out, resume, options if resume else {**options, "size": "64", "epochs": 12}, kind)

    monkeypatch.setattr(yolov1_tf.training.entry, "prepare_job", briefly)


def test_the_commands(yolov1, a_users_folder, monkeypatch):
    ran = set()
    for command in commands():
        arguments = shlex.split(command)[1:]
        with monkeypatch.context() as patch:
            if ONLY_PARSED.search(command):
                patch.setattr(f"yolov1_tf.cli.{arguments[0]}_command.run", lambda args: 0)
            else:
                ran.add(arguments[0])
            status, _, err = yolov1(*arguments)
        assert status == 0 or "over --max-drop" in err, f"{command}\n{err}"  # Eight images are noisy.
    assert ran >= {"detect", "train", "convert", "compare", "eval", "data", "bench", "info", "doctor"}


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
