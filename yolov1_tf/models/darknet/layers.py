"""The paper's networks, as lists of darknet's layers."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple, Sequence

import keras
from keras import layers

from yolov1_edge.spec import ModelSpec
from yolov1_tf.models.locally_connected import LocallyConnected
from yolov1_tf.models.network import OUTPUT_LAYER

LEAK = 0.1
_QUIET_START = 0.05
NORM_EPSILON = 1e-9  # Darknet has none under the root.


class Layer(NamedTuple):
    """`kind` is conv, local, dense, pool, dropout or rescale. `padding` is in pixels on every side."""

    kind: str
    units: int = 0
    size: int = 1
    stride: int = 1
    padding: int = 0
    batch_norm: bool = False
    activation: str = "leaky"
    rate: float = 0.0


def conv(size: int, filters: int, stride: int = 1) -> Layer:
    return Layer("conv", filters, size, stride, size // 2, batch_norm=True)


POOL = Layer("pool", size=2, stride=2)
DROPOUT = Layer("dropout", rate=0.5)

# Figure 3 of the paper. These first 20 convolutions are the ones pretrained on ImageNet.
EXTRACTOR = (
    *(conv(7, 64, stride=2), POOL),
    *(conv(3, 192), POOL),
    *(conv(1, 128), conv(3, 256), conv(1, 256), conv(3, 512), POOL),
    *(conv(1, 256), conv(3, 512)) * 4,
    *(conv(1, 512), conv(3, 1024), POOL),
    *(conv(1, 512), conv(3, 1024)) * 2,
)
_ADDED = (conv(3, 1024), conv(3, 1024, stride=2), conv(3, 1024), conv(3, 1024))

# Everything before the output layer.
BODIES = {
    "paper": (*EXTRACTOR, *_ADDED, Layer("dense", 4096), DROPOUT),
    "darknet": (*EXTRACTOR, *_ADDED, Layer("local", 256, size=3, padding=1), DROPOUT),
    "fast": (
        *(layer for filters in (16, 32, 64, 128, 256, 512) for layer in (conv(3, filters), POOL)),
        *(conv(3, 1024), conv(3, 256)),
    ),
}


def without_batch_norm(body: Sequence[Layer]) -> list[Layer]:
    return [layer._replace(batch_norm=False) for layer in body]


def darknet_model(body: Sequence[Layer], spec: ModelSpec) -> keras.Model:
    images = keras.Input((*spec.input_hw, 3), name="images")
    model = keras.Model(images, dense_head(apply_layers(images, body), spec), name=spec.architecture)
    # A squared error's curvature grows with the squared length of the dense layer's input. Thousands of features
    # of size 1 make SGD diverge at the paper's rates, so the last convolution starts quiet.
    for name, layer in [entry for entry in named_layers(body) if entry[1].kind == "conv"][-1:]:
        gain = model.get_layer(f"{name}_norm" if layer.batch_norm else name).weights[0]
        gain.assign(gain * _QUIET_START)
    return model


def classifier_model(body: Sequence[Layer], spec: ModelSpec) -> keras.Model:
    """Return a model that gives one logit a class."""
    images = keras.Input((*spec.input_hw, 3), name="images")
    pooled = layers.GlobalAveragePooling2D(name="average")(apply_layers(images, body))
    return keras.Model(images, layers.Dense(len(spec.class_names), name=OUTPUT_LAYER)(pooled), name="classifier")


def dense_head(x: keras.KerasTensor, spec: ModelSpec) -> keras.KerasTensor:
    """Predict the whole grid with one linear layer."""
    rows, columns = spec.grid_hw
    x = layers.Dense(rows * columns * spec.channels, name=OUTPUT_LAYER)(_flat(x))
    return layers.Reshape((rows, columns, spec.channels), name=f"{OUTPUT_LAYER}_grid")(x)


def named_layers(body: Sequence[Layer]) -> list[tuple[str, Layer]]:
    """Number each kind from 1, so that conv_1 to conv_20 are the same in the classifier and the detector."""
    counts: Counter[str] = Counter()
    named = []
    for layer in body:
        counts[layer.kind] += 1
        named.append((f"{layer.kind}_{counts[layer.kind]}", layer))
    return named


def apply_layers(x: keras.KerasTensor, body: Sequence[Layer]) -> keras.KerasTensor:
    for name, layer in named_layers(body):
        if layer.kind == "pool":
            x = layers.MaxPooling2D(layer.size, layer.stride, "same", name=name)(x)
        elif layer.kind == "dropout":
            x = layers.Dropout(layer.rate, name=name)(x)
        elif layer.kind == "rescale":  # 0..1 becomes -1..1.
            two, less_one = keras.initializers.Constant(2), keras.initializers.Constant(-1)
            x = layers.DepthwiseConv2D(
                1, depthwise_initializer=two, bias_initializer=less_one, trainable=False, name=name
            )(x)
        else:
            x = _weighted(x, layer, name)
    return x


def _weighted(x: keras.KerasTensor, layer: Layer, name: str) -> keras.KerasTensor:
    same = layer.kind == "conv" and layer.stride == 1 and 2 * layer.padding + 1 == layer.size
    same = same and min(x.shape[1:3]) >= layer.size  # On a map smaller than the kernel, oneDNN's "same" crawls.
    if layer.padding and not same:  # Darknet pads both sides; with a stride, Keras's "same" does not.
        x = layers.ZeroPadding2D(layer.padding, name=f"{name}_pad")(x)
    options = {"use_bias": not layer.batch_norm, "kernel_initializer": "he_uniform", "name": name}
    if layer.kind == "conv":
        x = layers.Conv2D(layer.units, layer.size, layer.stride, "same" if same else "valid", **options)(x)
    elif layer.kind == "dense":
        x = layers.Dense(layer.units, **options)(_flat(x))
    else:
        x = LocallyConnected(layer.units, layer.size, layer.stride, name=name)(x)
    if layer.batch_norm:
        x = layers.BatchNormalization(momentum=0.9, epsilon=NORM_EPSILON, name=f"{name}_norm")(x)
    if layer.activation == "leaky":
        return layers.LeakyReLU(LEAK, name=f"{name}_leaky")(x)
    return layers.ReLU(name=f"{name}_relu")(x) if layer.activation == "relu" else x


def _flat(x: keras.KerasTensor) -> keras.KerasTensor:
    return layers.Flatten(name="flatten")(x) if len(x.shape) > 2 else x
