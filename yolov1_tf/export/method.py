"""How a model is to be converted. It needs no framework, so that a wrong option is refused at once."""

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
DEFAULT_MAX_DROP = 2.0  # Points of mAP, out of 100.


@dataclass(frozen=True)
class Method:
    precision: str
    qat: bool = False
    prune: float = 0.0  # The share of the large layers' weights to zero.
    steps: int | None = None  # The length of each fine-tuning.
    standalone: bool = False
    size_wh: tuple[int, int] | None = None  # Another input size than the model's own.
    max_drop: float = DEFAULT_MAX_DROP

    def __post_init__(self) -> None:
        if self.precision not in PRECISIONS:
            raise unknown_name("precision", self.precision, PRECISIONS)
        if self.qat and self.precision != "int8":
            raise InputError("--qat prepares a model for int8, so it needs --int8.")
        if not 0 <= self.prune <= MAX_SPARSITY:
            raise InputError(f"--prune takes a share from 0 to {MAX_SPARSITY}, not {self.prune:g}.")
        if self.steps is not None and (self.steps < 1 or not self.tunes):
            raise InputError("--steps sets the length of --qat or --prune. Give one of them, and at least 1 step.")
        if self.standalone and self.precision == "onnx":
            raise InputError("--standalone writes a TFLite file, so it cannot be used with --onnx.")
        if not 0 <= self.max_drop <= 100:
            raise InputError(f"--max-drop takes points of mAP from 0 to 100, not {self.max_drop:g}.")

    @property
    def words(self) -> list[str]:
        """What sets the file apart, for its name and its description."""
        words = [self.precision]
        if self.qat:
            words.append("qat")
        if self.prune:
            words.append(f"pruned{100 * self.prune:g}")
        if self.size_wh:
            words.append("{}x{}".format(*self.size_wh))
        if self.standalone:
            words.append("standalone")
        return words

    @property
    def tunes(self) -> bool:
        return self.qat or bool(self.prune)

    @property
    def needs_examples(self) -> bool:
        return self.precision == "int8" or self.tunes

    def __str__(self) -> str:
        return " ".join(self.words)
