"""How a model is to be converted. This is apart from `export`, so that the command can check it without TensorFlow."""

from __future__ import annotations

from dataclasses import dataclass

from yolov1_edge.errors import InputError, unknown_name

PRECISIONS = {
    "int8": "TFLite, fully integer",
    "fp16": "TFLite, half-precision weights",
    "fp32": "TFLite, full precision",
    "onnx": "ONNX at full precision, for a Jetson's GPU",
}
MAX_SPARSITY = 0.95
QAT_STEPS, PRUNING_STEPS = 200, 600


@dataclass(frozen=True)
class Method:
    """`prune` is the share of the large layers' weights to zero, and `steps` the length of each fine-tuning."""

    precision: str
    qat: bool = False
    prune: float = 0.0
    steps: int | None = None

    def __post_init__(self) -> None:
        if self.precision not in PRECISIONS:
            raise unknown_name("precision", self.precision, PRECISIONS)
        if self.qat and self.precision != "int8":
            raise InputError("--qat goes with --int8.")
        if not 0 <= self.prune <= MAX_SPARSITY:
            raise InputError(f"--prune takes a share from 0 to {MAX_SPARSITY}, not {self.prune:g}.")
        if self.steps is not None and (self.steps < 1 or not self.tunes):
            raise InputError("--steps takes a number from 1, and goes with --qat or --prune.")

    @property
    def words(self) -> list[str]:
        return [self.precision, *["qat"] * self.qat, *[f"pruned{100 * self.prune:g}"] * bool(self.prune)]

    @property
    def tunes(self) -> bool:
        return self.qat or bool(self.prune)
