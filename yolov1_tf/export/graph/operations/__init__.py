"""The table of operations: for each kind of Keras layer, the node that stands for it in a folded graph.

To add one, write a subclass of `Node` in a file here, as `concatenate.py` does, and give it a line below.
"""

from __future__ import annotations

from yolov1_tf.export.graph.node import Node
from yolov1_tf.export.graph.operations import add, concatenate, dense, leaky_relu, local, shapes, windows

OPERATIONS: dict[str, type[Node]] = {
    "Add": add.Add,
    "Concatenate": concatenate.Concatenate,
    "Conv2D": windows.Convolution,
    "Cropping2D": shapes.Crop,
    "Dense": dense.Dense,
    "DepthwiseConv2D": windows.DepthwiseConvolution,
    "Flatten": shapes.Reshape,
    "LeakyReLU": leaky_relu.LeakyRelu,
    "LocallyConnected": local.LocallyConnected,
    "MaxPooling2D": windows.MaxPool,
    "Reshape": shapes.Reshape,
    "UpSampling2D": shapes.Upsample,
    "ZeroPadding2D": shapes.Pad,
}
