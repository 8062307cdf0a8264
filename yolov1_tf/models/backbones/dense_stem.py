"""MobileNetV2's later blocks behind a stem of plain convolutions.

MobileNetV2's first four blocks work on large maps with few channels, which wastes a processor's wide instructions.
Plain convolutions reach the same stride in half the multiply-adds, and in much less than half the time.
"""

from __future__ import annotations

import keras

from yolov1_tf.models.backbones import mobilenet_v2
from yolov1_tf.models.backbones.mobilenet_v2 import convolution

_FILTERS = (16, 32, 96)
_REPLACED_BLOCKS = 4

imagenet_model = mobilenet_v2.imagenet_model  # Training teaches the stem to stand in for that model's first blocks.


def build(images: keras.KerasTensor, expansion: int, last_block: int, last_layer: int) -> list[keras.KerasTensor]:
    """Return the features at strides 16 and 32. See `mobilenet_v2.apply_blocks` for the options."""
    x = images
    for index, filters in enumerate(_FILTERS):
        x = convolution(x, f"stem_{index}", filters, size=3, stride=2)
    x = convolution(x, "stem_project", mobilenet_v2.BLOCKS[_REPLACED_BLOCKS - 1].channels, linear=True)
    return mobilenet_v2.apply_blocks(x, mobilenet_v2.BLOCKS[_REPLACED_BLOCKS:], expansion, last_block, last_layer)
