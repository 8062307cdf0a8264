"""MobileNetV2 (Sandler et al., 2018) with timm's ImageNet weights.

Its batch norm is folded into the convolutions as the weights are loaded. That trains a third faster on a CPU,
and small batches cannot disturb the statistics.
"""

from __future__ import annotations

import re
from pathlib import Path

import keras
import numpy as np
from keras import layers

from yolov1_edge.errors import InputError

HUB_NAME = "timm/mobilenetv2_100.ra_in1k"
# Channels, blocks and first stride of each stage.
STAGES = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
PREFIX = "backbone_"
_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def mobilenet_v2(images: keras.KerasTensor) -> tuple[keras.KerasTensor, keras.KerasTensor]:
    """Return the features at strides 16 and 32. Layers are named after timm's."""
    x = _convolution(images, "conv_stem", 32, size=3, stride=2)
    outputs = []
    for stage, (channels, blocks, stride) in enumerate(STAGES):
        for block in range(blocks):
            name, skip = f"blocks_{stage}_{block}", x
            if stage:
                x = _convolution(x, f"{name}_conv_pw", 6 * x.shape[-1])
            x = _convolution(x, f"{name}_conv_dw", None, size=3, stride=1 if block else stride)
            x = _convolution(x, f"{name}_conv_pwl" if stage else f"{name}_conv_pw", channels, linear=True)
            if block:
                x = layers.Add(name=f"{PREFIX}{name}_add")([skip, x])
        outputs.append(x)
    return outputs[4], _convolution(x, "conv_head", 1280)


def _convolution(
    x: keras.KerasTensor, name: str, filters: int | None, size: int = 1, stride: int = 1, linear: bool = False
) -> keras.KerasTensor:
    """Apply a convolution, depthwise if `filters` is None."""
    if stride > 1:  # The weights expect padding on both sides; Keras's "same" would pad one.
        x = layers.ZeroPadding2D(size // 2, name=f"{PREFIX}{name}_pad")(x)
    options = {
        "strides": stride,
        "padding": "valid" if stride > 1 else "same",
        "activation": None if linear else "relu6",
        "name": PREFIX + name,
    }
    return (layers.Conv2D(filters, size, **options) if filters else layers.DepthwiseConv2D(size, **options))(x)


def load_imagenet_weights(model: keras.Model, source: str = HUB_NAME) -> None:
    """Fill the backbone from a Hugging Face Hub name, a folder with model.safetensors, or such a file."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    path = _locate(source)
    try:
        tensors = load_file(path)
        for layer in model.layers:
            if layer.name.startswith(PREFIX) and layer.weights:
                layer.set_weights(_folded(tensors, layer.name[len(PREFIX) :]))
    except (SafetensorError, OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} does not hold MobileNetV2 weights ({error}). Use those of {HUB_NAME}.") from error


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
