"""The last layer of every detector, which predicts the grid."""

from __future__ import annotations

import keras
from keras import layers

from yolov1_edge.spec import ModelSpec
from yolov1_tf.models.network import OUTPUT_LAYER


def output_grid(features: keras.KerasTensor, spec: ModelSpec) -> keras.KerasTensor:
    """Predict each cell from its own features, or as the paper does, all cells from one flat vector."""
    if spec.stride:
        return layers.Conv2D(spec.channels, 1, name=OUTPUT_LAYER)(features)
    rows, columns = spec.grid_hw
    flat_grid = layers.Dense(rows * columns * spec.channels, name=OUTPUT_LAYER)(features)
    return layers.Reshape((rows, columns, spec.channels), name=f"{OUTPUT_LAYER}_grid")(flat_grid)
