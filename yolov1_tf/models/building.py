"""Building a preset's network."""

from __future__ import annotations

import keras

from yolov1_edge.spec import ModelSpec
from yolov1_tf.models.heads.output import output_grid
from yolov1_tf.models.network import Network
from yolov1_tf.models.presets import Preset


def build(preset: Preset, spec: ModelSpec) -> Network:
    """Return the preset's layers at the size and with the classes of `spec`, with random weights.

    A backbone's `build` maps images to a list of feature maps, finest first. A head's `build` maps that list to
    the one tensor from which the output layer predicts the grid.
    """
    images = keras.Input((*spec.input_hw, 3), name="images")
    features = preset.head.build(preset.backbone.build(images))
    return Network(keras.Model(images, output_grid(features, spec), name=preset.name), spec)
