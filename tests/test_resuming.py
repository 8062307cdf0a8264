import errno
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from training_runs import SMALL, assert_same_state, finish, launch, metrics

from yolov1_edge import InputError
from yolov1_tf.models.building import build
from yolov1_tf.models.network import Network
from yolov1_tf.models.presets import Preset, backbone, head
from yolov1_tf.runs.checkpoint import load_state
from yolov1_tf.train import train
from yolov1_tf.training import detector, loop
from yolov1_tf.training.learners.tensorflow_learner import BackendLearner
from yolov1_tf.training.starting.network import freeze


def test_an_existing_run_is_never_overwritten(yolov1, shapes, uninterrupted):
    before = (uninterrupted / "best.keras").read_bytes()
    assert "never overwritten" in yolov1("train", "--data", shapes, "--out", uninterrupted).err
    assert "cannot change its size" in yolov1("train", "--resume", "--out", uninterrupted, "--size", 96).err
    assert (uninterrupted / "best.keras").read_bytes() == before


def test_a_killed_run_ends_where_an_uninterrupted_one_does(yolov1, shapes, uninterrupted):
    die_while_saving = """
from yolov1_tf.training import loop
loop.CHECKPOINT_SECONDS, loop.OVERHEAD, save, sync = 0, 1e9, loop.save_state, os.fsync
def save_state(path, progress, values):
    os.fsync = (lambda _: os.kill(os.getpid(), 9)) if progress.step == 6 else sync
    save(path, progress, values)
loop.save_state = save_state
"""
    finish(launch(shapes, "run", die_while_saving), status=-9)
    assert load_state(Path("run/state.npz"))[0].step == 5
    assert yolov1("train", "--resume", "--out", "run").status == 0
    assert_same_state("run", uninterrupted)
    assert not list(Path("run").glob(".*partial*"))


def test_ctrl_c_a_full_disk_and_nan_all_keep_the_last_good_state(yolov1, shapes, monkeypatch):
    def interrupting(*_):
        signal.raise_signal(signal.SIGINT)
        return {"box": 1.0}

    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(BackendLearner, "step", interrupting)
    with pytest.raises(KeyboardInterrupt):
        train("run", data=shapes, **SMALL)
    saved = Path("run/state.npz").read_bytes()
    assert load_state(Path("run/state.npz"))[0].step == 1
    monkeypatch.setattr(np, "savez", full)
    assert "state.npz: No space left" in yolov1("train", "--resume", "--out", "run").err
    monkeypatch.setattr(BackendLearner, "step", lambda *_: {"box": float("nan")})
    assert "diverged to NaN" in yolov1("train", "--resume", "--out", "run").err
    assert Path("run/state.npz").read_bytes() == saved


def test_early_stopping_and_extending(shapes, no_learning):
    train("run", data=shapes, **{**SMALL, "epochs": 50, "patience": 2})
    assert metrics("run", "epoch") == [1, 2, 3]
    train("run", resume=True, patience=3)
    assert metrics("run", "epoch") == [1, 2, 3, 4]
    train("run", resume=True, epochs=6)
    assert metrics("run", "epoch") == [1, 2, 3, 4, 5, 6]


def test_minutes_fit_the_whole_schedule(shapes, monkeypatch):
    clock, rates = [0.0], []

    def one_second(self, batch, pace):
        clock[0] += 1
        rates.append(pace.learning_rate)
        return {"box": 1.0}

    monkeypatch.setattr(BackendLearner, "step", one_second)
    monkeypatch.setattr(loop.time, "monotonic", lambda: clock[0])
    train("run", data=shapes, minutes=1, val_split="none", **{**SMALL, "epochs": None})
    assert clock[0] == 60
    assert max(rates) > 1.9e-3
    assert rates[-1] < 1e-4


def test_a_limit_given_on_resuming_replaces_the_other_kind(shapes, monkeypatch):
    clock, rates = [0.0], []

    def one_second(self, batch, pace):
        clock[0] += 1
        rates.append(pace.learning_rate)
        return {"box": 1.0}

    monkeypatch.setattr(BackendLearner, "step", one_second)
    monkeypatch.setattr(loop.time, "monotonic", lambda: clock[0])
    train("run", data=shapes, val_split="none", **SMALL)
    assert len(rates) == 8
    train("run", resume=True, minutes=0.5)
    assert len(rates) == 30
    train("run", resume=True, epochs=10)
    assert len(rates) == 40
    assert max(rates[30:]) > 0.4 * max(rates)


def test_a_run_resumes_on_moved_and_renamed_data(yolov1, shapes, no_learning):
    shutil.copytree(shapes, "first", ignore=shutil.ignore_patterns("ImageSets"))
    before = train("run", data="first", **SMALL).split
    Path("first").rename("second")
    for file in Path("second").rglob("*_*.*"):
        file.rename(file.with_name(f"new-{file.name}"))
    assert "Give its new place with --data" in yolov1("train", "--resume", "--out", "run").err
    after = train("run", resume=True, data="second", epochs=3).split
    assert [f"new-{Path(path).name}" for path in before["validation"]] == [Path(p).name for p in after["validation"]]
    Path(after["train"][0]).unlink()
    assert "no longer holds that image" in yolov1("train", "--resume", "--out", "run", "--epochs", 4).err


@pytest.mark.parametrize("content", ['{"train": ["a', "[]", '{"train": [1], "validation": []}'])
def test_a_damaged_list_of_images_is_named(yolov1, uninterrupted, content):
    shutil.copytree(uninterrupted, "run")
    Path("run/split.json").write_text(content)
    assert "split.json is damaged" in yolov1("train", "--resume", "--out", "run").err


def test_a_folder_that_another_training_filled_meanwhile_is_refused(shapes, uninterrupted, monkeypatch):
    monkeypatch.setattr("yolov1_tf.training.job.report_problems", lambda _: shutil.copytree(uninterrupted, "run"))
    with pytest.raises(InputError, match="never overwritten"):
        train("run", data=shapes, seed=1, **SMALL)
    for name in ("best.keras", "settings.yaml"):
        assert Path("run", name).read_bytes() == (uninterrupted / name).read_bytes()


@pytest.mark.parametrize("release", ["this", "0.2.0"])
def test_a_run_stopped_before_validating_resumes_with_the_layers_that_it_had(shapes, no_learning, monkeypatch, release):
    options = {**SMALL, "weights": None, "model": "edge-m"} if release == "0.2.0" else SMALL
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        if release == "0.2.0":
            layers_then = Preset("edge-m", backbone("mobilenet_v2"), head("convolutional", expansion=0), (64, 64))
            network = build(layers_then, layers_then.spec(("ellipse", "rectangle", "triangle")))
            freeze(network, 16)
            patch.setattr(detector, "starting_network", lambda *_: network)
        patch.setattr(BackendLearner, "step", lambda *_: signal.raise_signal(signal.SIGINT) or {"box": 1.0})
        train("run", data=shapes, **options)
    first = Network.load(Path("run/start.keras")).model
    if release == "0.2.0":
        Path("run/start.keras").unlink()
    resumed = Network.load(train("run", resume=True).best).model
    assert metrics("run", "step") == [4, 8]
    np.testing.assert_array_equal(resumed.get_layer("lateral").kernel, first.get_layer("lateral").kernel)
    assert not Path("run/start.keras").exists()
