"""Teaching a network's new first layers to give what another network's did, so that its later layers still work."""

from __future__ import annotations

import keras
import numpy as np
from keras import layers
from tqdm import trange

from yolov1_tf.models.reshaping import producer

STEPS = 5000
CROP = 96  # Early layers see only a few dozen pixels, so small crops teach as much as whole images.
_BATCH = 8
_RATE = 0.01


def stitch(source: keras.Model, target: keras.Model, first_shared: str, crops: np.ndarray, seed: int) -> float:
    """Train the layers of `target` before the layer `first_shared`. Returns the share of variance left unexplained.

    Those layers are a chain of convolutions and padding. `crops` are (count, CROP, CROP, 3) uint8, which is also the
    input size of `source`.
    """
    old_layers = keras.Model(source.inputs[0], source.get_layer(first_shared).input)
    batches = np.array_split(crops, max(1, len(crops) // 32))
    wanted = np.concatenate([old_layers.predict_on_batch(batch / np.float32(255)) for batch in batches])
    mean, deviation = wanted.mean(axis=(0, 1, 2)), wanted.std()
    wanted = (wanted - mean) / deviation

    stem = _layers_before(target.get_layer(first_shared))
    trainee = _with_batch_norm(stem)
    rates = keras.optimizers.schedules.CosineDecay(0.0, STEPS, warmup_target=_RATE, warmup_steps=30)
    trainee.compile(keras.optimizers.Adam(rates, beta_2=0.99), "mse", jit_compile=False)
    generator = np.random.default_rng(seed)
    for _ in trange(STEPS, desc="Fitting the first layers", disable=None, leave=False):
        chosen = generator.integers(len(crops), size=_BATCH)
        trainee.train_on_batch(crops[chosen] / np.float32(255), wanted[chosen])

    *inner, last = (layer for layer in stem if layer.weights)
    for layer in inner:
        kernel, bias = trainee.get_layer(layer.name).get_weights()
        norm = trainee.get_layer(f"{layer.name}_norm")
        gamma, beta, moving_mean, moving_variance = norm.get_weights()
        scale = gamma / np.sqrt(moving_variance + norm.epsilon)
        layer.set_weights([kernel * scale, (bias - moving_mean) * scale + beta])
    kernel, bias = trainee.get_layer(last.name).get_weights()
    last.set_weights([kernel * deviation, bias * deviation + mean])
    return float(np.square(trainee.predict_on_batch(batches[0] / np.float32(255)) - wanted[: len(batches[0])]).mean())


def _layers_before(layer: keras.Layer) -> list[keras.Layer]:
    before = producer(layer.input)
    return [] if isinstance(before, layers.InputLayer) else [*_layers_before(before), before]


def _with_batch_norm(stem: list[keras.Layer]) -> keras.Model:
    """Copy the stem with batch norm before each ReLU, which learns faster from random weights."""
    x = images = keras.Input((CROP, CROP, 3))
    for layer in stem:
        config = layer.get_config()
        if config.get("activation") == "relu6":
            x = type(layer).from_config({**config, "activation": None})(x)
            x = layers.ReLU(6.0)(layers.BatchNormalization(momentum=0.9, name=f"{layer.name}_norm")(x))
        else:
            x = type(layer).from_config(config)(x)
    return keras.Model(images, x)
