"""MobileNetV2 (Sandler et al., 2018) with timm's ImageNet weights.

Its batch norm is folded into the convolutions as the weights are loaded. That trains a third faster on a CPU,
and small batches cannot disturb the statistics.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple, Sequence

import keras
import numpy as np
from keras import layers

from yolov1_edge.errors import InputError

HUB_NAME = "timm/mobilenetv2_100.ra_in1k"
_PREFIX = "backbone_"  # The rest of a layer's name is timm's.
_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
# Channels, blocks and first stride of each stage.
_STAGES = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))


class Block(NamedTuple):
    """An inverted residual block: it widens its input, filters each channel, and narrows again to `channels`."""

    name: str
    channels: int
    stride: int


BLOCKS = [
    Block(f"blocks_{stage}_{index}", channels, stride if index == 0 else 1)
    for stage, (channels, count, stride) in enumerate(_STAGES)
    for index in range(count)
]


def build(images: keras.KerasTensor) -> list[keras.KerasTensor]:
    """Return the features at strides 16 and 32."""
    first = BLOCKS[0]  # It alone does not widen its input.
    x = convolution(images, "conv_stem", 32, size=3, stride=2)
    x = convolution(x, f"{first.name}_conv_dw", None, size=3)
    x = convolution(x, f"{first.name}_conv_pw", first.channels, linear=True)
    return apply_blocks(x, BLOCKS[1:], expansion=6, last_block=960, last_layer=1280)


def apply_blocks(
    x: keras.KerasTensor, blocks: Sequence[Block], expansion: int, last_block: int, last_layer: int
) -> list[keras.KerasTensor]:
    """Return the features before the last halving, and after the last layer.

    Inside, a block is `expansion` times as wide as its input, except that the last is `last_block` channels wide.
    """
    for block in blocks:
        block_input = x
        if block.stride == 2:
            before_halving = x
        width = last_block if block is blocks[-1] else expansion * x.shape[-1]
        x = convolution(x, f"{block.name}_conv_pw", width)
        x = convolution(x, f"{block.name}_conv_dw", None, size=3, stride=block.stride)
        x = convolution(x, f"{block.name}_conv_pwl", block.channels, linear=True)
        if x.shape == block_input.shape and block.stride == 1:
            x = layers.Add(name=f"{_PREFIX}{block.name}_add")([block_input, x])
    return [before_halving, convolution(x, "conv_head", last_layer)]


def convolution(
    x: keras.KerasTensor, name: str, filters: int | None, size: int = 1, stride: int = 1, linear: bool = False
) -> keras.KerasTensor:
    """Apply a convolution, depthwise if `filters` is None."""
    if stride > 1:  # The weights expect padding on both sides; Keras's "same" would pad one.
        x = layers.ZeroPadding2D(size // 2, name=f"{_PREFIX}{name}_pad")(x)
    options = {
        "strides": stride,
        "padding": "valid" if stride > 1 else "same",
        "activation": None if linear else "relu6",
        "name": _PREFIX + name,
    }
    return (layers.Conv2D(filters, size, **options) if filters else layers.DepthwiseConv2D(size, **options))(x)


def imagenet_model(input_hw: tuple[int, int], source: str | None) -> keras.Model:
    """Return the pretrained backbone, from a Hugging Face Hub name, a folder with model.safetensors, or such a file."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    images = keras.Input((*input_hw, 3), name="images")
    model, path = keras.Model(images, build(images)), _locate(source or HUB_NAME)
    try:
        tensors = load_file(path)
        for layer in model.layers:
            if layer.weights:
                layer.set_weights(_folded(tensors, layer.name[len(_PREFIX) :]))
    except (SafetensorError, OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} does not hold MobileNetV2 weights ({error}). Use those of {HUB_NAME}.") from error
    return model


def _locate(source: str) -> Path:
    path = Path(source)
    if path.exists():
        return path / "model.safetensors" if path.is_dir() else path
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(source, "model.safetensors"))
    except Exception as error:  # The hub's errors share no base class.
        raise InputError(
            f"Cannot get the backbone '{source}' from the Hugging Face Hub ({type(error).__name__}). "
            "Check the name and the connection, or give --backbone a folder with its model.safetensors."
        ) from error


def _folded(tensors: dict[str, np.ndarray], layer_name: str) -> list[np.ndarray]:
    convolution = re.sub(r"blocks_(\d)_(\d)_", r"blocks.\1.\2.", layer_name)
    block, dot, kind = convolution.rpartition(".")
    order = ["conv_dw", "conv_pw"] if block == "blocks.0.0" else ["conv_pw", "conv_dw", "conv_pwl"]
    norm = f"{block}{dot}bn{(order if block else ['conv_stem', 'conv_head']).index(kind) + 1}"
    scale = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + 1e-5)
    kernel = tensors[f"{convolution}.weight"].transpose(2, 3, 1, 0) * scale
    bias = tensors[f"{norm}.bias"] - tensors[f"{norm}.running_mean"] * scale
    if kind == "conv_stem":
        # ImageNet's normalisation goes into the stem. Its one-pixel border is then black rather than the mean
        # colour, in training and on the device alike.
        kernel = kernel / _DEVIATION[:, None]
        bias = bias - (kernel * _MEAN[:, None]).sum(axis=(0, 1, 2))
    return [kernel.swapaxes(2, 3) if kind == "conv_dw" else kernel, bias]
