"""The paper's head, in which every cell is predicted from the features of the whole image."""

from __future__ import annotations

from typing import Sequence

import keras

from yolov1_tf.models.darknet.layers import flattened


def build(features: Sequence[keras.KerasTensor]) -> keras.KerasTensor:
    return flattened(features[-1])
