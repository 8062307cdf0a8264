"""Every model that can be named, as one record each. Reading these starts no framework."""

from __future__ import annotations

import importlib
import math
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, Mapping

from yolov1_edge.errors import InputError
from yolov1_edge.spec import ModelSpec

DEFAULT_GRID = 7
CLASSIFIER = "classifier"  # The architecture in the spec of what `yolov1 pretrain` makes.


@dataclass(frozen=True)
class Part:
    """A backbone or a head: its module under `yolov1_tf.models`, and the options for that module's `build`."""

    module_name: str
    options: Mapping[str, Any]

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(f"yolov1_tf.models.{self.module_name}")

    def build(self, *inputs: Any) -> Any:
        return self.module.build(*inputs, **self.options)


def backbone(name: str, **options: Any) -> Part:
    return Part(f"backbones.{name}", options)


def head(name: str, **options: Any) -> Part:
    return Part(f"heads.{name}", options)


@dataclass(frozen=True)
class Preset:
    """A model's layers, its size and how it likes to be trained. The defaults are those of the edge models."""

    name: str
    backbone: Part
    head: Part
    input_hw: tuple[int, int]
    boxes_per_cell: int = 1
    stride: int = 16  # A cell's size in pixels. A dense head has 0, and a grid of any size.
    voting: bool = True  # See `ModelSpec.voting`.
    recipe: str = "edge"
    weights: str | None = None  # The shipped model that training starts from.
    images_at_once: int | None = None  # The most images whose activations fit in memory together; None is any batch.
    # Under the paper's recipe, a convolutional head adds up every cell's gradient in a few weights, and diverges.
    gradient_clip: float | None = 3.0
    tuning_rate: float = 1.0  # A factor on the rates of QAT and pruning.

    def spec(self, class_names: tuple[str, ...]) -> ModelSpec:
        """Describe this model at its own size."""
        grid_hw = grid_for(self.input_hw, self.stride) if self.stride else (DEFAULT_GRID, DEFAULT_GRID)
        return ModelSpec(
            self.name, class_names, self.input_hw, grid_hw, self.boxes_per_cell, stride=self.stride, voting=self.voting
        )

    def without_batch_norm(self) -> Preset:
        """Turn off the backbone's batch norm, if it has such an option."""
        if "batch_norm" not in self.backbone.options:
            return self
        return replace(self, backbone=replace(self.backbone, options={**self.backbone.options, "batch_norm": False}))


def _paper_family(name: str, boxes_per_cell: int) -> Preset:
    """At 448 pixels these need over 200 MB an image, so they accumulate gradients, as darknet does."""
    return Preset(
        name,
        backbone("darknet", body=name, batch_norm=True),
        head("dense"),
        input_hw=(448, 448),
        boxes_per_cell=boxes_per_cell,
        stride=0,
        voting=False,
        recipe="paper",
        images_at_once=8,
        gradient_clip=None,
        tuning_rate=0.1,
    )


_NARROW = backbone("dense_stem", expansion=4, last_block=512, last_layer=256), head("convolutional", expansion=1)
_WIDE = backbone("dense_stem", expansion=6, last_block=768, last_layer=384), head("convolutional", expansion=2)

PRESETS = {
    preset.name: preset
    for preset in (
        Preset("edge-n", *_NARROW, input_hw=(176, 224), weights="edge-n:float"),
        Preset("edge-s", *_WIDE, input_hw=(288, 352), weights="edge-s:float"),
        Preset("edge-m", *_WIDE, input_hw=(384, 512), weights="edge-m:float"),
        _paper_family("paper", boxes_per_cell=2),
        _paper_family("darknet", boxes_per_cell=3),
        _paper_family("fast", boxes_per_cell=2),
    )
}


def preset_of(architecture: str) -> Preset:
    """Return a model file's preset. An imported network and the pretrained classifier count as the paper's."""
    return PRESETS.get(architecture, PRESETS["paper"])


def grid_for(input_hw: tuple[int, int], stride: int) -> tuple[int, int]:
    """Return a convolutional head's rows and columns. The last cells may overhang the input."""
    return math.ceil(input_hw[0] / stride), math.ceil(input_hw[1] / stride)


def with_size(spec: ModelSpec, input_hw: tuple[int, int] | None, grid: int | None = None) -> ModelSpec:
    """Return `spec` with another input size, and for a dense head with another grid. None keeps what it has."""
    input_hw = input_hw or spec.input_hw
    if not spec.stride:
        return replace(spec, input_hw=input_hw, grid_hw=(grid, grid) if grid else spec.grid_hw)
    if grid:
        raise InputError(f"{spec.architecture} has a cell every {spec.stride} pixels. Set its grid through --size.")
    return replace(spec, input_hw=input_hw, grid_hw=grid_for(input_hw, spec.stride))
