import inspect
import json
import shutil
import subprocess
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from training_runs import ROOT, SMALL, TINY, metrics

from yolov1_edge import Detector, InputError, ModelSpec
from yolov1_edge.preprocessing import preprocess
from yolov1_tf.datasets.photo import PHOTO
from yolov1_tf.datasets.reading import open_catalogs, read_split
from yolov1_tf.datasets.record import Dataset
from yolov1_tf.datasets.seen import Seen
from yolov1_tf.loading import float_model_path, load_detector
from yolov1_tf.models.network import Network
from yolov1_tf.runs.checkpoint import load_state
from yolov1_tf.runs.settings import Settings, read_options
from yolov1_tf.train import train
from yolov1_tf.training import detector
from yolov1_tf.training.classifier import top_k_accuracy
from yolov1_tf.training.learners.learner import Task
from yolov1_tf.training.losses.teaching import taught
from yolov1_tf.training.starting.network import starting_network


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
        "report.html",
        "metrics.csv",
        "settings.yaml",
        "split.json",
        "state.npz",
    }
    assert {path.name for path in Path("runs/train").glob("*.*")} >= files
    assert list(Path("runs/train/tensorboard").glob("events.*"))
    assert yolov1("convert", "--int8").out == "runs/train/best-int8.tflite\n"
    out = yolov1(
        "compare", "runs/train", "runs/train/best-int8.tflite", "--data", shapes, "--split", "val", "--json"
    ).out
    original, converted = json.loads(out)["models"]
    assert original["map"] == pytest.approx(load_state(Path("runs/train/state.npz"))[0].best, abs=1e-6)
    assert min(original["map"], converted["map"]) > 0.7
    assert Detector("runs/train/best-int8.tflite").conf >= converted["best_threshold"]["conf"]
    assert converted["size_bytes"] < original["size_bytes"] / 3
    table = subprocess.check_output([ROOT / "tools/compare", *["runs/train/best-int8.tflite"] * 2, "--data", shapes])
    assert b"mAP (voc12)" in table


def test_a_teacher_of_another_size_adds_a_term_and_must_know_the_classes(shapes, uninterrupted):
    with pytest.raises(InputError, match="teacher does not know 'ellipse'"):
        train("refused", data=shapes, teacher="edge-s", **SMALL)
    assert not Path("refused").exists()
    run = train("run", data=shapes, teacher=uninterrupted, **{**SMALL, "size": "48", "mosaic": 0.5, "balance": True})
    assert min(metrics(run.path, "loss_teacher")) > 0


def test_the_teacher_labels_photos_but_never_copies_of_the_validation_images(shapes, monkeypatch):
    Path("photos").mkdir()
    for name in ("val_0000", "test_0000", "test_0001"):
        shutil.copy(shapes / f"JPEGImages/{name}.jpg", "photos")
    jobs = []
    monkeypatch.setattr(detector, "fit", lambda network, recipe, job, *_: jobs.append(job))
    train("run", data=shapes, teacher=TINY, unlabelled="photos", **SMALL)
    added = jobs[0].data.records[32:]
    assert [record.path.stem for record in added] == ["test_0000", "test_0001"]
    expected = list(load_detector(TINY, conf=0.2).map(record.path for record in added))
    assert sum(map(len, expected)) > 0
    for record, found in zip(added, expected):
        np.testing.assert_allclose(record.xyxy, found.xyxy, atol=0.1)
        assert record.difficult.tolist() == (found.confidence < 0.45).tolist()
    assert jobs[0].seen.recognises(added).all()


def test_a_pupil_that_answers_as_its_teacher_learns_nothing_whatever_its_class_order():
    teacher = Network.load(float_model_path("edge-s"))
    images = np.stack([preprocess(PHOTO, teacher.spec)[0]] * 2) / np.float32(255)
    pupil = replace(teacher.spec, class_names=teacher.spec.class_names[::-1])
    task = taught(Task(lambda batch, done: (images, None), lambda *_: {}, None), teacher, pupil)
    _, targets = task.prepare(None, 0.0)
    output = np.asarray(teacher.model(images))
    reordered = np.concatenate([output[..., :5], output[..., :4:-1]], axis=-1)
    assert np.asarray(task.terms(targets, reordered)["teacher"]) == pytest.approx(0, abs=1e-3)
    assert np.min(task.terms(targets, output)["teacher"]) > 1


def test_pretraining_feeds_the_papers_network(yolov1):

    for number in range(16):
        Path(f"classes/{'cat' if number % 2 else 'train'}").mkdir(parents=True, exist_ok=True)
        noise = np.random.default_rng(number).integers(0, 256, (32, 32, 3), np.uint8)
        Image.fromarray(noise).save(f"classes/{'cat' if number % 2 else 'train'}/{number}.png")
    err = yolov1("pretrain", "--data", "classes", "--size", 32, "--epochs", 1, "--batch-size", 8, "--out", "run").err
    assert "val top1" in err
    assert len(metrics("run", "val_top5")) == 1
    assert "pretrained classifier" in yolov1("detect", "classes", "--model", "run").err
    classifier = Network.load(Path("run/best.keras"), classifier_ok=True).model
    model, spec = starting_network(Settings(weights="run", size="64"), Dataset(class_names=("a",)))
    assert (spec.architecture, spec.coding) == ("paper", "linear")
    assert [sum(type(layer).__name__ == "Conv2D" for layer in each.layers) for each in (classifier, model)] == [20, 24]
    np.testing.assert_array_equal(model.get_layer("conv_20").kernel, classifier.get_layer("conv_20").kernel)


@pytest.mark.parametrize(("count", "accuracy"), [(1, 0.25), (5, 0.75)])
def test_top_k_accuracy_by_hand(count, accuracy):
    logits = np.tile([7, 6, 5, 4, 3, 2, 1], (4, 1))  # The true classes come first, second, fifth and sixth.
    assert top_k_accuracy(logits, np.array([0, 1, 4, 5]), count) == accuracy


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


def test_the_python_call_names_every_setting():
    assert list(inspect.signature(train).parameters) == ["out", "resume", *(entry.name for entry in fields(Settings))]


def test_a_model_remembers_its_images_and_those_of_the_model_that_it_came_from(shapes, uninterrupted, no_learning):
    shutil.copy(uninterrupted / "best.keras", "alone.keras")
    run = train("run", data=shapes, split="test", val_split="none", **{**SMALL, "weights": "alone.keras"})
    seen, catalogs = Seen.from_text(ModelSpec.read(run.best).seen), open_catalogs(shapes)
    shares = [seen.recognises(read_split(catalogs, split).records).mean() for split in ("train", "val", "test")]
    assert shares == [1, 0, 1]


def test_a_model_lists_only_the_classes_that_it_was_shown(yolov1, no_learning):
    Path("data").mkdir()
    Path("data/classes.txt").write_text("person\ncat\ndog\n")
    for number in range(4):
        Image.fromarray(np.random.default_rng(number).integers(0, 256, (32, 32, 3), np.uint8)).save(
            f"data/{number}.png"
        )
        Path(f"data/{number}.txt").write_text(f"{1 + number % 2} 0.5 0.5 0.4 0.4")
    assert ModelSpec.read(train("run", data="data", val_split="none", **SMALL).best).class_names == ("cat", "dog")
    status, _, err = yolov1("train", "--data", "data", "--min-size", 0.5)
    assert (status, "the largest object spans 0.40" in err) == (1, True)


@pytest.mark.parametrize(("last_score", "kept"), [(0.55, [1, 2, 4]), (0.42, [1, 2])])
def test_the_end_of_the_schedule_is_best_unless_it_is_clearly_worse(shapes, no_learning, monkeypatch, last_score, kept):
    scores, saved_at = iter([0.4, 0.6, 0.58, last_score]), []
    monkeypatch.setattr(detector._Validator, "_scores", lambda _: {"val_map": next(scores)})
    monkeypatch.setattr(Network, "save", lambda _, path: path.stem == "best" and saved_at.append(len(no_learning) / 4))
    train("run", data=shapes, **{**SMALL, "epochs": 4})
    assert saved_at == kept


def test_an_image_that_vanishes_during_training_is_named(yolov1, shapes, monkeypatch):
    shutil.copytree(shapes, "data")
    monkeypatch.setattr("yolov1_tf.training.trainer.save_picture", lambda *_: shutil.rmtree("data/JPEGImages"))
    with pytest.raises(InputError, match=r"JPEGImages.* does not exist"):
        train("run", data="data", **SMALL)
