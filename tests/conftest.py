from pathlib import Path
from typing import NamedTuple

import pytest
from training_runs import SMALL

from yolov1_tf.cli import main
from yolov1_tf.demo.shapes import write_shapes
from yolov1_tf.models import framework
from yolov1_tf.train import train

framework.configure()  # Test modules import Keras directly, as no entry point does.


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def shared():
    """Real data and other programs' outputs, which are not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "reference").is_dir():
        pytest.skip("needs ../shared")
    return folder


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    return write_shapes(tmp_path_factory.mktemp("shapes"), {"train": 32, "val": 8, "test": 8})


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def yolov1(capsys):
    """Run a command in this process."""

    def run(*arguments):
        capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def uninterrupted(shapes, tmp_path_factory):
    """The folder of a finished run with the SMALL settings."""
    return train(tmp_path_factory.mktemp("run"), data=shapes, **SMALL).path


@pytest.fixture
def no_learning(monkeypatch):
    """Make every training step do nothing, for tests of what happens around the steps. Holds each step's pace."""
    paces = []
    step = "yolov1_tf.training.learners.tensorflow_learner.BackendLearner.step"
    monkeypatch.setattr(step, lambda self, batch, pace: paces.append(pace) or {"box": 1.0})
    return paces
