"""The paper's networks, up to their output layer."""

from __future__ import annotations

import keras

from yolov1_tf.models.darknet.layers import Layer, apply_layers

# A squared error's curvature grows with the squared length of the dense layer's input. Thousands of features
# of size 1 make SGD diverge at the paper's rates, so each network's last convolution starts with this gain.
QUIET = 0.05


def conv(size: int, filters: int, stride: int = 1, gain: float = 1.0) -> Layer:
    return Layer("conv", filters, size, stride, size // 2, batch_norm=True, gain=gain)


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
_ADDED = (conv(3, 1024), conv(3, 1024, stride=2), conv(3, 1024), conv(3, 1024, gain=QUIET))

BODIES = {
    "extractor": EXTRACTOR,
    "paper": (*EXTRACTOR, *_ADDED, Layer("dense", 4096), DROPOUT),
    "darknet": (*EXTRACTOR, *_ADDED, Layer("local", 256, size=3, padding=1), DROPOUT),
    "fast": (
        *(layer for filters in (16, 32, 64, 128, 256, 512) for layer in (conv(3, filters), POOL)),
        *(conv(3, 1024), conv(3, 256, gain=QUIET)),
    ),
}


def build(images: keras.KerasTensor, body: str, batch_norm: bool) -> list[keras.KerasTensor]:
    layers = [layer._replace(batch_norm=layer.batch_norm and batch_norm) for layer in BODIES[body]]
    return [apply_layers(images, layers)]
