import csv
import errno
import json
import os
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from test_export import assert_one_xnnpack_partition

from yolov1_edge import Detector, InputError
from yolov1_edge.preprocessing import preprocess
from yolov1_tf.datasets.photo import PHOTO
from yolov1_tf.loading import float_model_path
from yolov1_tf.models import edge
from yolov1_tf.models.network import Network, load_model
from yolov1_tf.runs.checkpoint import load_state
from yolov1_tf.runs.settings import Settings, read_options
from yolov1_tf.train import train
from yolov1_tf.training import loop
from yolov1_tf.training.learners.learner import Learner, Task
from yolov1_tf.training.learners.tensorflow_learner import BackendLearner
from yolov1_tf.training.losses.teaching import taught

SMALL = {"size": "64", "epochs": 2, "batch_size": 8, "freeze": 16}
ROOT = Path(__file__).resolve().parents[1]


def launch(shapes, out, prelude="", **environment):
    """Start the SMALL run in a process of its own, after the code in `prelude`."""
    flags = [text for key, value in SMALL.items() for text in (f"--{key.replace('_', '-')}", str(value))]
    script = f"import os, sys\n{prelude}\nfrom yolov1_tf.cli import main\nsys.exit(main())"
    command = [sys.executable, "-c", script, "train", "--data", str(shapes), "--out", out, *flags]
    return subprocess.Popen(command, env={**os.environ, **environment}, stderr=subprocess.PIPE, text=True)


def finish(*processes, status=0):
    try:
        logs = [process.communicate(timeout=300)[1] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [status] * len(processes), logs
    return logs[0]


def metrics(run, column):
    with Path(run, "metrics.csv").open() as file:
        return [float(row[column]) for row in csv.DictReader(file)]


def assert_same_state(run, other):
    for ours, theirs in zip(load_state(Path(run, "state.npz"))[1], load_state(other / "state.npz")[1]):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.fixture(scope="module")
def uninterrupted(shapes, tmp_path_factory):
    return train(tmp_path_factory.mktemp("run"), data=shapes, **SMALL).path


def test_the_whole_job(yolov1, shapes):
    Path("config.yaml").write_text(f"data: {shapes}\nsize: 104x80\nepochs: 99\nclasses-per-box: yes\nresize: letterbox")
    status, out, err = yolov1("train", "--config", "config.yaml", "--epochs", 30, "--batch-size", 8, "--tensorboard")
    assert (status, out) == (0, "runs/train/best.keras\n")
    assert "Device: " in err
    files = {
        "batch.jpg",
        "best.keras",
        "last.keras",
        "curves.png",
        "metrics.csv",
        "settings.yaml",
        "split.json",
        "state.npz",
    }
    assert {path.name for path in Path("runs/train").glob("*.*")} >= files
    assert list(Path("runs/train/tensorboard").glob("events.*"))
    assert yolov1("convert", "--int8").out == "runs/train/best-int8.tflite\n"
    assert_one_xnnpack_partition("runs/train/best-int8.tflite")
    out = yolov1(
        "compare", "runs/train", "runs/train/best-int8.tflite", "--data", shapes, "--split", "val", "--json"
    ).out
    original, converted = json.loads(out)["models"]
    assert original["map"] == pytest.approx(max(metrics("runs/train", "val_map_voc12")), abs=1e-6)
    assert min(original["map"], converted["map"]) > 0.7
    assert Detector("runs/train/best-int8.tflite").conf == converted["best_threshold"]["conf"]
    assert converted["size_bytes"] < original["size_bytes"] / 3
    table = subprocess.check_output([ROOT / "tools/compare", *["runs/train/best-int8.tflite"] * 2, "--data", shapes])
    assert b"mAP (voc12)" in table


def test_a_teacher_of_another_size_adds_a_term_and_must_know_the_classes(shapes, uninterrupted):
    with pytest.raises(InputError, match="teacher does not know 'ellipse'"):
        train("refused", data=shapes, teacher="edge-s", **SMALL)
    assert not Path("refused").exists()
    run = train("run", data=shapes, teacher=uninterrupted, **{**SMALL, "size": "48", "mosaic": 0.5, "balance": True})
    assert min(metrics(run.path, "loss_teacher")) > 0


def test_a_pupil_that_answers_as_its_teacher_learns_nothing_whatever_its_class_order():
    teacher = Network.load(float_model_path("edge-s"))
    images = np.stack([preprocess(PHOTO, teacher.spec)[0]] * 2) / np.float32(255)
    pupil = replace(teacher.spec, class_names=teacher.spec.class_names[::-1])
    task = taught(Task(lambda batch: (images, None), lambda *_: {}, None), teacher, pupil)
    _, targets = task.prepare(None)
    output = np.asarray(teacher.model(images))
    reordered = np.concatenate([output[..., :5], output[..., :4:-1]], axis=-1)
    assert np.asarray(task.terms(targets, reordered)["teacher"]) == pytest.approx(0, abs=1e-3)
    assert np.min(task.terms(targets, output)["teacher"]) > 1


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


@pytest.mark.parametrize("release", ["this", "0.2.0"])
def test_a_run_stopped_before_validating_resumes_with_the_layers_that_it_had(shapes, monkeypatch, release):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(edge, "_DEEP_HEADS", ())
        patch.setattr(BackendLearner, "step", lambda *_: signal.raise_signal(signal.SIGINT) or {"box": 1.0})
        train("run", data=shapes, model="edge-m", **SMALL)
    if release == "0.2.0":
        Path("run/start.keras").unlink()
    monkeypatch.setattr(BackendLearner, "step", lambda *_: {"box": 1.0})
    model, spec = Network.load(train("run", resume=True).best)
    assert (spec.architecture, spec.input_hw, metrics("run", "step")) == ("edge-m", (64, 64), [4, 8])
    assert "fine_0_add" not in {layer.name for layer in model.layers}
    assert not Path("run/start.keras").exists()


def test_early_stopping_and_extending(shapes, monkeypatch):
    monkeypatch.setattr(BackendLearner, "step", lambda *_: {"box": 1.0})
    train("run", data=shapes, **{**SMALL, "epochs": 50, "patience": 2})
    assert metrics("run", "epoch") == [1, 2, 3]
    train("run", resume=True, epochs=5, patience=9)
    assert metrics("run", "epoch") == [1, 2, 3, 4, 5]


def test_minutes_fit_the_whole_schedule(shapes, monkeypatch):
    clock, rates = [0.0], []

    def one_second(self, batch, learning_rate, averaging):
        clock[0] += 1
        rates.append(learning_rate)
        return {"box": 1.0}

    monkeypatch.setattr(BackendLearner, "step", one_second)
    monkeypatch.setattr(loop.time, "monotonic", lambda: clock[0])
    train("run", data=shapes, size="32", minutes=1, val_split="none")
    assert clock[0] == 60
    assert max(rates) > 1.9e-3
    assert rates[-1] < 1e-4


def test_jax_trains_the_same_without_tensorflow(shapes, uninterrupted):
    assert "(jax, float32)" in finish(launch(shapes, "run", "sys.modules['tensorflow'] = None", KERAS_BACKEND="jax"))
    assert metrics("run", "loss") == pytest.approx(metrics(uninterrupted, "loss"), rel=0.02)


def test_two_devices_train_the_same_as_one(shapes, uninterrupted):
    split_cpu = """
from yolov1_tf.models import framework
framework.start()
import tensorflow as tf
halves = [tf.config.LogicalDeviceConfiguration()] * 2
tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], halves)
"""
    assert "2 × CPU" in finish(launch(shapes, "run", split_cpu, CUDA_VISIBLE_DEVICES=""))
    assert metrics("run", "loss") == pytest.approx(metrics(uninterrupted, "loss"), rel=0.02)


def test_two_workers_train_the_same_as_one_and_only_the_chief_writes(shapes, uninterrupted):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]}
    configs = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in (0, 1)]
    finish(*(launch(shapes, f"run{index}", TF_CONFIG=config) for index, config in enumerate(configs)))
    assert metrics("run0", "loss") == pytest.approx(metrics(uninterrupted, "loss"), rel=0.02)
    assert not Path("run1").exists()


def test_pretraining_feeds_the_papers_network(yolov1):
    from yolov1_tf.training.classifier import top_k_accuracy
    from yolov1_tf.training.starting_point import starting_network

    for number in range(16):
        Path(f"classes/{'cat' if number % 2 else 'train'}").mkdir(parents=True, exist_ok=True)
        noise = np.random.default_rng(number).integers(0, 256, (32, 32, 3), np.uint8)
        Image.fromarray(noise).save(f"classes/{'cat' if number % 2 else 'train'}/{number}.png")
    err = yolov1("pretrain", "--data", "classes", "--size", 32, "--epochs", 1, "--batch-size", 8, "--out", "run").err
    assert "val top1" in err
    assert metrics("run", "val_top5") == [1]
    assert "pretrained classifier" in yolov1("detect", "classes", "--model", "run").err
    classifier = Network.load(Path("run/best.keras"), classifier_ok=True).model
    model, spec = starting_network(Settings(weights="run", size="64"), ("a",))
    assert (spec.architecture, spec.coding) == ("paper", "linear")
    assert [sum(type(layer).__name__ == "Conv2D" for layer in each.layers) for each in (classifier, model)] == [20, 24]
    np.testing.assert_array_equal(model.get_layer("conv_20").kernel, classifier.get_layer("conv_20").kernel)
    assert top_k_accuracy(np.array([[3, 2, 1], [3, 2, 1]]), np.array([1, 2]), 2) == 0.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epoch: 3", "Did you mean 'epochs'"),
        ("epochs: 2.5", "whole number"),
        ("size: [1]", "WIDTHxHEIGHT"),
        ("- a", "key"),
    ],
)
def test_a_bad_config_is_refused(text, message):
    Path("config.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_options(Path("config.yaml"))


def test_settings_survive_their_file():
    settings = Settings(data=["no"], size="320 X 240", learning_rate="1e-4", augment="off", split="2024")
    Path("config.yaml").write_text(settings.to_yaml())
    assert Settings(**read_options(Path("config.yaml"))) == settings
    assert (settings.input_hw, settings.learning_rate, settings.augment) == ((240, 320), 1e-4, False)


def test_mixed_precision_follows_float32_and_saves_float32(shapes, uninterrupted, monkeypatch):
    """The GPU's number format and loss scaling, on the CPU."""
    plain = Learner.__init__
    monkeypatch.setattr(Learner, "__init__", lambda self, model, task, _: plain(self, model, task, "mixed_float16"))
    run = train("run", data=shapes, **SMALL)
    losses, expected = metrics("run", "loss"), metrics(uninterrupted, "loss")
    assert losses[0] == pytest.approx(expected[0], rel=0.02)
    assert losses[1] < losses[0]
    assert {layer.compute_dtype for layer in load_model(run.best).layers} == {"float32"}
