"""Training settings: one definition for the flags, the YAML file and the Python API."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Mapping, Sequence

import yaml

from yolov1_edge.detector import DEFAULT_MODEL
from yolov1_edge.errors import InputError, unknown_name
from yolov1_edge.spec import RESIZE_MODES
from yolov1_tf.models.presets import PRESETS
from yolov1_tf.parsing.text_files import read_yaml
from yolov1_tf.parsing.values import Parser, input_size, number, one_of, switch, text, texts, width_and_height

FOLDER_SETTINGS = ("data", "background", "unlabelled")  # Each takes several folders.


def _setting(default: Any, parse: Parser, explanation: str) -> Any:
    return field(default=default, metadata={"parse": parse, "help": explanation})


def _names(value: Any) -> tuple[str, ...]:
    names = texts(value) if isinstance(value, (list, tuple)) else text(value).split(",")
    return tuple(dict.fromkeys(name.strip() for name in names if name.strip()))


def _shares(value: Any) -> tuple[float, ...]:
    parts = value if isinstance(value, (list, tuple)) else str(value).split(",")
    return tuple(map(number(float, 0.01, 100), parts))


@dataclass(frozen=True)
class Settings:
    """What to train and how. None leaves the choice to the starting weights, the model or the recipe."""

    data: Sequence[str] = _setting((), texts, "a data set's folder or data.yaml; several add up")
    background: Sequence[str] = _setting((), texts, "a folder of photos with nothing to find; several add up")
    split: str | None = _setting(None, text, "the split to train on (default: train)")
    val_split: str | None = _setting(
        None, text, "the split to validate on (default: val, else a held-out slice); none turns validation off"
    )
    model: str | None = _setting(
        None, lambda name: one_of(*PRESETS)(name), f"{', '.join(PRESETS)} (default: as --weights, else edge-s)"
    )
    recipe: str | None = _setting(None, one_of("edge", "paper"), "edge or paper: loss, augmentation and schedule")
    weights: str | None = _setting(
        None, text, "a model, run or pretrained file to start from, or none (default: the shipped edge model)"
    )
    keep: Sequence[str] = _setting((), _names, "classes of the starting model to go on finding, such as person,car")
    backbone: str | None = _setting(None, text, "with --weights none: the ImageNet weights' Hub name or folder")
    teacher: str | None = _setting(None, text, "a stronger model or run, trained on the same classes, to learn from")
    unlabelled: Sequence[str] = _setting((), texts, "a folder of photos for the teacher to label; several add up")
    size: str | None = _setting(
        None, input_size, "input size, N or WIDTHxHEIGHT (default: the model's own; edge-s grows for small objects)"
    )
    tile: int | None = _setting(
        None, number(int, 0, 2**15), "train on tiles this many pixels wide; 0 is whole images (default: by object size)"
    )
    resize: str | None = _setting(None, one_of(*RESIZE_MODES), "stretch (default) or letterbox")
    grid: int | None = _setting(None, number(int, 1, 64), "S, for the models with a dense head (default: 7)")
    boxes: int | None = _setting(None, number(int, 1, 16), "B, the boxes that a cell predicts")
    classes_per_box: bool | None = _setting(None, switch, "give each box its own classes, so a cell finds B objects")
    assignment: str = _setting(
        "distinct", one_of("distinct", "overlap"), "paper recipe with --classes-per-box: distinct (default) or overlap"
    )
    rescore: bool = _setting(True, switch, "paper recipe: train confidence to the IoU (default) rather than to 1")
    batch_norm: bool | None = _setting(None, switch, "the paper model: batch norm after each convolution (default)")
    epochs: int | None = _setting(None, number(int, 1), "the schedule's length in passes over the data")
    minutes: float | None = _setting(None, number(float, 0.01), "fit the run into this time; the earlier limit wins")
    batch_size: int | None = _setting(None, number(int, 2), "images in an update (default: edge 8, paper 64)")
    micro_batch: int | None = _setting(
        None, number(int, 2), "images in memory at once; gradients accumulate up to the batch size"
    )
    learning_rate: float | None = _setting(None, number(float, 1e-9), "the peak rate (default: edge 0.002, paper 0.01)")
    optimizer: str | None = _setting(
        None, one_of("adam", "muon", "sgd"), "adam, muon or sgd (default: adam in the edge recipe, sgd in the paper's)"
    )
    precision: str | None = _setting(
        None, one_of("float32", "bfloat16", "float16"), "of the arithmetic in training (default: the fastest here)"
    )
    freeze: int = _setting(8, number(int, 0, 32), "keep an edge backbone fixed down to this stride (default: 8)")
    augment: bool = _setting(True, switch, "augment the training images (default)")
    flip: bool = _setting(True, switch, "mirror images at random (default); turn off for text or arrows")
    mosaic: float = _setting(0.0, number(float, 0, 1), "the share of images that are tiled with three others")
    balance: bool = _setting(False, switch, "show images with rare classes up to four times as often")
    shares: Sequence[float] = _setting(
        (), _shares, "how often each --data, --background and --unlabelled folder comes up, in that order, such as 3,1"
    )
    min_size: float = _setting(
        0.0, number(float, 0, 1), "treat objects under this share of the image's side as difficult in training"
    )
    patience: int | None = _setting(None, number(int, 1), "stop after this many validations without a better mAP")
    seed: int = _setting(0, number(int, 0, 2**31), "seeds the weights, order, augmentation and held-out slice")
    tensorboard: bool = _setting(False, switch, "write TensorBoard logs into the run folder")

    def __post_init__(self) -> None:
        for entry in fields(self):
            value = getattr(self, entry.name)
            try:
                object.__setattr__(self, entry.name, entry.default if value is None else entry.metadata["parse"](value))
            except InputError as error:
                shown = f" '{value}'" if isinstance(value, (str, int, float)) else ""
                raise InputError(f"Bad {entry.name}{shown}: {error}.") from None
        if self.shares and self.data and len(self.shares) != len(self.folders):
            raise InputError(f"There are {len(self.shares)} shares for {len(self.folders)} folders. Give one for each.")

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Settings:
        known = [entry.name for entry in fields(cls)]
        for key in values:
            if key not in known:
                raise unknown_name("setting", key, known)
        return cls(**values)

    def to_yaml(self) -> str:
        chosen = {key: value for key, value in asdict(self).items() if value not in (None, ())}
        return yaml.safe_dump(chosen, sort_keys=False, allow_unicode=True)

    def with_absolute_paths(self) -> Settings:
        """Let the run be resumed and converted from any working folder."""

        def absolute(name: str | None) -> str | None:
            return os.path.abspath(name) if name and name != "none" and os.path.exists(name) else name

        def all_absolute(folders: Sequence[str]) -> list[str]:
            return [os.path.abspath(os.path.expanduser(folder)) for folder in folders]

        return replace(
            self,
            data=all_absolute(self.data),
            background=all_absolute(self.background),
            unlabelled=all_absolute(self.unlabelled),
            weights=absolute(self.weights),
            backbone=absolute(self.backbone),
            teacher=absolute(self.teacher),
        )

    @property
    def folders(self) -> tuple[str, ...]:
        """Every source of images, in the order of `shares`."""
        return (*self.data, *self.background, *self.unlabelled)

    @property
    def starting_weights(self) -> str | None:
        """The model that training starts from, if any."""
        if self.weights is None and not self.backbone:
            return PRESETS[self.model or DEFAULT_MODEL].weights
        return None if self.weights == "none" else self.weights

    @property
    def input_hw(self) -> tuple[int, int] | None:
        return None if self.size is None else width_and_height(self.size)[::-1]


def read_options(path: Path) -> dict[str, Any]:
    """Return the checked settings that a YAML file gives. Its folders may be relative to the file."""
    options = {key.replace("-", "_"): value for key, value in read_yaml(path).items() if value not in ("", "null", "~")}
    try:
        settings = Settings.from_mapping(options)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    for key in FOLDER_SETTINGS:
        if folders := getattr(settings, key):
            options[key] = [str(path.parent / name) if (path.parent / name).exists() else name for name in folders]
    return options
