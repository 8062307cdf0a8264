"""The network that a run begins with."""

import re
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import layers

from yolov1_edge import InputError, ModelSpec
from yolov1_edge.preprocessing import preprocess
from yolov1_tf.datasets.reading import open_catalogs, read_split
from yolov1_tf.datasets.record import Dataset
from yolov1_tf.loading import model_path
from yolov1_tf.models import backbones, presets
from yolov1_tf.models.backbones import mobilenet_v2
from yolov1_tf.models.network import Network
from yolov1_tf.models.reshaping import resized
from yolov1_tf.runs.settings import Settings
from yolov1_tf.training.starting import stitching
from yolov1_tf.training.starting.inheriting import inherit
from yolov1_tf.training.starting.narrowing import strongest_channels
from yolov1_tf.training.starting.network import starting_network

OLD_NETWORK = Path(__file__).parent / "fixtures/release-0.3.0/best.keras"
IMAGES = np.random.default_rng(0).random((2, 48, 80, 3), np.float32)


@pytest.fixture(scope="module")
def records(shapes):
    return read_split(open_catalogs(shapes), "val").records


def test_fine_tuning_keeps_the_outputs_of_classes_it_knows():
    shipped = Network.load(model_path("edge-s:float"))
    network = starting_network(Settings(size="64x48"), Dataset(class_names=("zebra", "dog")))
    new, old = (each.model.get_layer("output").get_weights()[0] for each in (network, shipped))
    np.testing.assert_array_equal(new[..., [0, 4, 6]], old[..., [0, 4, 5 + shipped.spec.class_names.index("dog")]])
    assert network.model.output_shape == (None, 3, 4, 7)
    frozen = {layer.name for layer in network.model.layers if not layer.trainable}
    assert "backbone_blocks_2_2_conv_pwl" in frozen
    assert not frozen & {"backbone_blocks_3_0_conv_dw", "lateral", "output"}


@pytest.mark.parametrize("model", [None, "edge-s"])
def test_an_older_network_is_fine_tuned_with_the_layers_that_it_stores(model):
    old = Network.load(OLD_NETWORK)
    new = starting_network(Settings(weights=OLD_NETWORK, model=model), Dataset(class_names=old.spec.class_names))
    np.testing.assert_allclose(new.model(IMAGES), old.model(IMAGES), atol=1e-5)


def test_resizing_adds_and_drops_the_crop_and_keeps_the_weights():
    old = Network.load(OLD_NETWORK)
    even = resized(old, (64, 96))
    assert (even.spec.grid_hw, even.model.output_shape[1:3]) == ((4, 6), (4, 6))
    assert not any(isinstance(layer, layers.Cropping2D) for layer in even.model.layers)
    # The same width in pixels is a smaller share of a wider input.
    np.testing.assert_allclose(
        np.square(even.model.get_layer("output").bias[2:4]) * (96, 64),
        np.square(old.model.get_layer("output").bias[2:4]) * (80, 48),
        rtol=1e-5,
    )
    np.testing.assert_allclose(resized(even, (48, 80)).model(IMAGES), old.model(IMAGES), atol=1e-5)


def test_narrowing_drops_a_channel_that_another_can_stand_in_for():
    # The third input is twice the first, so either alone gives 1 × first + 3 × third = 7 × first.
    inputs = np.random.default_rng(0).normal(size=(500, 2)) @ [[1, 0, 2], [0, 1, 0]]
    kernel = np.array([[1.0], [0.5], [3.0]])
    kept, narrow = strongest_channels(kernel, np.cov(inputs.T), 2)
    assert 1 in kept
    np.testing.assert_allclose(inputs[:, kept] @ narrow, inputs @ kernel, atol=0.05)


def block(width, stem="stem"):
    images = keras.Input((48, 80, 3), name="images")
    x = layers.Conv2D(6, 2, 2, activation="relu6", name=f"{stem}_0")(images)
    x = layers.Conv2D(width, 1, activation="relu6", name="expand")(layers.Conv2D(2, 1, name=f"{stem}_1")(x))
    x = layers.Conv2D(3, 1, name="project")(layers.DepthwiseConv2D(3, padding="same", name="filter")(x))
    x = layers.Conv2D(3, 1, kernel_initializer=keras.initializers.Constant(np.eye(3)[None, None]), name="output")(x)
    return Network(keras.Model(images, x), ModelSpec("test", ("a",), (48, 80), (3, 5), 1, stride=16))


def test_a_network_that_is_widened_and_narrowed_again_gives_what_it_gave(records):
    keras.utils.set_random_seed(0)
    first, wide, narrow = block(4), block(9), block(4)
    inherit(first.model, wide, records, 0)
    inherit(wide.model, narrow, records, 0)
    for later in (wide, narrow):
        np.testing.assert_allclose(later.model(IMAGES), first.model(IMAGES), atol=1e-4)


def test_new_first_layers_learn_to_stand_in_for_the_old(records, monkeypatch):
    monkeypatch.setattr(stitching, "STEPS", 300)
    keras.utils.set_random_seed(0)
    old, new = block(4), block(4, stem="other")
    assert {"other_0", "other_1"} < set(inherit(old.model, new, records, 0))
    images = np.stack([preprocess(record.path, old.spec)[0] for record in records]) / np.float32(255)
    wanted = np.asarray(old.model(images))
    assert np.square(np.asarray(new.model(images)) - wanted).mean() < 0.1 * wanted.var(axis=(0, 1, 2)).mean()


def test_the_backbone_loads_from_a_folder_with_its_normalisation_folded(tmp_path, monkeypatch):
    from safetensors.numpy import save_file

    kernel, image = (np.random.default_rng(seed).random((1, 3, 3, 3), np.float32) for seed in (0, 1))
    norm = {"weight": 3, "bias": 1, "running_mean": 2, "running_var": 4}
    tensors = {"conv_stem.weight": kernel, **{f"bn1.{key}": np.float32([value]) for key, value in norm.items()}}
    save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="does not hold MobileNetV2"):
        starting_network(Settings(weights="none", backbone=tmp_path, size="32"), Dataset(class_names=("a",)))
    monkeypatch.setattr(mobilenet_v2, "build", layers.Conv2D(1, 3, name="backbone_conv_stem"))
    stem = mobilenet_v2.imagenet_model((3, 3), str(tmp_path))
    normalised = ((image - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).transpose(0, 3, 1, 2)
    assert np.asarray(stem(image)).item() == pytest.approx(((normalised * kernel).sum() - 2) / 2 * 3 + 1, abs=1e-4)


def test_the_architecture_pages_backbone_is_one_file_and_one_line(tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs/architecture.md").read_text(encoding="utf-8")
    file, line = re.findall(r"```py\n(.*?)```", page, re.DOTALL)[:2]
    Path("plain.py").write_text(file)
    monkeypatch.setattr(backbones, "__path__", [*backbones.__path__, str(tmp_path)])
    (preset,) = eval(line, vars(presets))
    monkeypatch.setitem(presets.PRESETS, "plain", preset)
    network = starting_network(Settings(model="plain", size=64), Dataset(class_names=("a",)))
    network.save(Path("plain.keras"))
    assert Network.load(Path("plain.keras")).model.output_shape == (None, 4, 4, 6)
