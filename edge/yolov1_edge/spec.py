"""What a model file says about itself."""

from __future__ import annotations

import json
import zipfile
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path

from yolov1_edge import checksum
from yolov1_edge.errors import InputError
from yolov1_edge.layout import CellLayout

FORMAT_VERSION = 3
SPEC_NAME = "yolov1.json"
MAX_SPEC_BYTES = 8 << 20
MIN_TILE = 32
RESIZE_MODES = ("stretch", "letterbox")
CODINGS = ("linear", "logit")


@dataclass(frozen=True)
class ModelSpec:
    """Everything needed to feed a network and to read its output.

    The input is RGB in 0..1. The output is (rows, columns, channels), and layout.py says what each channel means.
    """

    architecture: str
    class_names: tuple[str, ...]
    input_hw: tuple[int, int]
    grid_hw: tuple[int, int]
    boxes_per_cell: int
    classes_per_box: bool = False
    # A convolutional grid's cell size in pixels; its last cells may overhang the input. 0 divides the input evenly.
    stride: int = 0
    resize: str = "stretch"
    # "linear" takes confidence and classes as they come; "logit" applies a sigmoid and a softmax.
    coding: str = "linear"
    # Each channel's value is output × scale + offset, so that int8 gives every channel its own 256 steps.
    output_scale: tuple[float, ...] = ()
    output_offset: tuple[float, ...] = ()
    # Format 1 has none of what follows, and reads as these defaults.
    conf: float | None = None  # The threshold with the best F1 on validation data.
    conversion: str = ""  # How a converted file was made, in words.
    # Each layer's share of the error that int8 adds to the output, largest first.
    layer_errors: tuple[tuple[str, float], ...] = ()
    # Formats 1 and 2 have none of what follows.
    # Which images it was trained on, as text that gives away no picture or path. It can be very long.
    seen: str = field(default="", repr=False)
    tile: int = 0  # The width of the tiles that it was trained on, in the image's own pixels; 0 is whole images.
    voting: bool = False  # Whether NMS averages each kept box with those that it suppresses.
    standalone: bool = False  # Whether the file decodes and suppresses boxes by itself.
    hidden_classes: int = 0  # Class channels after the named ones, which share the softmax but are never reported.
    # For each class, the mean of what the output layer reads at its objects. Only `train --keep` uses them.
    class_features: tuple[tuple[float, ...], ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        sizes = (*self.input_hw, *self.grid_hw, self.boxes_per_cell, self.stride + 1)
        if len(sizes) != 6 or not all(isinstance(size, int) and size > 0 for size in sizes):
            raise InputError(f"Input size, grid and boxes per cell must be positive whole numbers: {sizes[:-1]}.")
        if not self.class_names or not all(isinstance(name, str) for name in self.class_names):
            raise InputError("A model needs at least one class, and class names must be text.")
        if type(self.hidden_classes) is not int or self.hidden_classes < 0:
            raise InputError(f"Expected a whole number of hidden classes, not {self.hidden_classes}.")
        if self.resize not in RESIZE_MODES or self.coding not in CODINGS:
            raise InputError(f"Expected resize in {RESIZE_MODES} and coding in {CODINGS}.")
        if {len(self.output_scale), len(self.output_offset)} not in ({0}, {self.channels}):
            raise InputError(f"Expected an output scale and offset for each of {self.channels} channels.")
        if not 0 <= (self.conf or 0) <= 1:
            raise InputError(f"Expected a threshold between 0 and 1, not {self.conf}.")
        if type(self.tile) is not int or (self.tile and self.tile < MIN_TILE):
            raise InputError(f"Expected a tile width of 0, or of {MIN_TILE} pixels or more, not {self.tile}.")
        if len(set(map(len, self.class_features))) > 1:
            raise InputError("Expected the same number of features for every class.")
        object.__setattr__(self, "class_features", tuple(tuple(map(float, row)) for row in self.class_features))
        object.__setattr__(self, "layer_errors", tuple((str(name), float(share)) for name, share in self.layer_errors))

    @property
    def class_sets(self) -> int:
        """How many class distributions a cell predicts."""
        return self.boxes_per_cell if self.classes_per_box else 1

    @property
    def cells_across_wh(self) -> tuple[float, float]:
        """The input's width and height, in cells."""
        if self.stride:
            return self.input_hw[1] / self.stride, self.input_hw[0] / self.stride
        return self.grid_hw[1], self.grid_hw[0]

    @property
    def layout(self) -> CellLayout:
        return CellLayout(self.boxes_per_cell, len(self.class_names) + self.hidden_classes, self.class_sets)

    @property
    def channels(self) -> int:
        return self.layout.channels

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str | bytes, source: Path) -> ModelSpec:
        try:
            fields = dict(json.loads(text))
            version = fields.pop("format_version")
            if version <= FORMAT_VERSION:
                fields.update({key: tuple(item) for key, item in fields.items() if isinstance(item, list)})
                return cls(**fields)
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise InputError(f"{source} has a damaged description ({error}). Convert or copy it again.") from error
        raise InputError(
            f"{source} has format {version}; this release reads up to {FORMAT_VERSION}. Upgrade yolov1-tf."
        )

    @classmethod
    def read(cls, path: Path) -> ModelSpec:
        """Read the spec of a .keras file, which is a ZIP archive, or of a .tflite file, which ends in one.

        The whole file is checked against its checksum first.
        """
        checksum.verify(path)
        try:
            with zipfile.ZipFile(path) as archive, archive.open(SPEC_NAME) as member:
                text = member.read(MAX_SPEC_BYTES)
        except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, ValueError, RuntimeError) as error:
            raise InputError(
                f"{path} is not a complete yolov1 model. Copy it again, or make one with `yolov1 train` "
                "and `yolov1 convert`."
            ) from error
        return cls.from_json(text, path)

    def append_to(self, path: Path) -> None:
        """Finish a .keras or .tflite file with this spec and a checksum. Nothing may change the file afterwards."""
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr(zipfile.ZipInfo(SPEC_NAME), self.to_json())
            archive.comment = checksum.BLANK.encode()
        checksum.seal(path)
