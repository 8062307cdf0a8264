"""A Keras model together with its spec, and the .keras file that holds both."""

from __future__ import annotations

import json
import zipfile
from pathlib import Path
from typing import Any, Callable, NamedTuple, Sequence

import keras
import numpy as np

from yolov1_edge.atomic import replacing
from yolov1_edge.backends import Backend
from yolov1_edge.errors import InputError
from yolov1_edge.spec import MAX_SPEC_BYTES, ModelSpec
from yolov1_tf.models import framework, locally_connected
from yolov1_tf.models.presets import CLASSIFIER

OUTPUT_LAYER = "output"
# Every network here is a flat graph of these. A file with anything else is refused before Keras builds it.
LAYER_TYPES = frozenset(
    {
        "InputLayer",
        "Conv2D",
        "DepthwiseConv2D",
        "Dense",
        "BatchNormalization",
        "ReLU",
        "LeakyReLU",
        "Add",
        "Concatenate",
        "ZeroPadding2D",
        "Cropping2D",
        "MaxPooling2D",
        "UpSampling2D",
        "GlobalAveragePooling2D",
        "Flatten",
        "Reshape",
        "Dropout",
        "LocallyConnected",
    }
)


class Network(NamedTuple):
    """`model` maps (batch, height, width, 3) RGB in 0..1 to the (batch, rows, columns, channels) grid of `spec`."""

    model: keras.Model
    spec: ModelSpec

    @property
    def is_convolutional(self) -> bool:
        """Whether it takes any input size. The spec's stride cannot tell: some files of 0.3.0 and before give 0."""
        return isinstance(self.model.get_layer(OUTPUT_LAYER), keras.layers.Conv2D)

    def has_folded_norm(self, layer: keras.Layer) -> bool:
        """Say whether a layer is a pretrained backbone's, with its batch norm folded into its weights.

        In a convolutional network every other convolution is followed by batch norm, and so has no bias.
        """
        return self.is_convolutional and getattr(layer, "use_bias", False) and layer.name != OUTPUT_LAYER

    def save(self, path: Path) -> None:
        with replacing(path) as draft:
            self.model.save(draft)
            self.spec.append_to(draft)

    @classmethod
    def load(cls, path: Path, classifier_ok: bool = False) -> Network:
        spec = ModelSpec.read(path)
        if spec.architecture == CLASSIFIER and not classifier_ok:
            raise InputError(f"{path} is a pretrained classifier. Make a detector of it: yolov1 train --weights {path}")
        model = load_model(path)
        expected = (*spec.input_hw, 3), (*spec.grid_hw, spec.channels)
        if spec.architecture != CLASSIFIER and (model.input_shape[1:], model.output_shape[1:]) != expected:
            raise InputError(f"The network in {path} does not match its description. Copy it again.")
        return cls(model, spec)


def load_model(path: Path) -> keras.Model:
    """Load a .keras file without running or importing anything that it names."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("config.json") as member:
            config = json.loads(member.read(MAX_SPEC_BYTES), object_hook=_only_our_modules)
        foreign = {layer["class_name"] for layer in config["config"]["layers"]} - LAYER_TYPES
        if foreign:
            raise ValueError(f"it has a {min(foreign)} layer")
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except (zipfile.BadZipFile, ValueError, TypeError, KeyError, OSError, RecursionError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"{path} is not a usable model ({reason}). Copy it again, or use another.") from error


def _only_our_modules(entry: dict[str, Any]) -> dict[str, Any]:
    module = str(entry.get("module") or "keras")
    if module.partition(".")[0] != "keras" and module != locally_connected.__name__:
        raise ValueError(f"it refers to the module {module}")
    return entry


class KerasBackend:
    """Runs a Keras model behind a `Detector`, so that it is scored through the device's own code."""

    name = "keras"
    output_quantization = (1.0, 0)
    batch_size = 8
    twin: Callable[[], Backend] | None = None

    def __init__(self, network: Network) -> None:
        self.model, self.spec = network
        self.smallest_batch = 1
        self._predict = self.model.predict_on_batch
        if keras.backend.backend() == "tensorflow":  # predict_on_batch builds an iterator on every call.
            import tensorflow as tf

            self._predict = tf.function(self.model, [tf.TensorSpec(self.model.input_shape)], autograph=False)
            # On a batch of one, oneDNN without AVX-512 falls back to 1×1 convolutions that are 300 times slower.
            instructions = np.show_config("dicts")["SIMD Extensions"].get("found", ())
            if framework.is_x86() and {"AVX512F", "X86_V4"}.isdisjoint(instructions):
                self.smallest_batch = 2

    def run(self, pixels: Sequence[np.ndarray]) -> np.ndarray:
        images = np.stack([*pixels, *pixels][: max(self.smallest_batch, len(pixels))]) * np.float32(1 / 255)
        return np.asarray(self._predict(images))[: len(pixels)]
