"""What Linux says about the processor and this process's memory. Other systems give less."""

from __future__ import annotations

import platform
import re
from pathlib import Path
from typing import NamedTuple

from yolov1_edge.parallel import core_count

# The instruction sets that decide how fast int8 runs, and whether bfloat16 speeds up training.
_FEATURES = (
    *("neon", "asimd", "asimdhp", "asimddp", "i8mm"),
    *("avx2", "avx512f", "avx_vnni", "avx512_vnni", "avx512_bf16", "amx_int8"),
)


class Processor(NamedTuple):
    name: str
    machine: str
    cores: int
    features: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.name}, {self.machine}, {self.cores} cores: {' '.join(self.features) or 'features unknown'}"


def this_processor() -> Processor:
    cpuinfo = _read("/proc/cpuinfo")
    board = _read("/proc/device-tree/model").strip("\0\n ")
    flags = _field(cpuinfo, "flags|Features").split()
    name = board or _field(cpuinfo, "model name") or platform.processor() or "unknown"
    return Processor(name, platform.machine(), core_count(), tuple(flag for flag in _FEATURES if flag in flags))


def memory_mb(peak: bool = False) -> float | None:
    """Return the resident memory. The peak from `resource` would not do: a process inherits its parent's."""
    amount = _field(_read("/proc/self/status"), "VmHWM" if peak else "VmRSS")
    return int(amount.split()[0]) * 1024 / 1e6 if amount else None


def _read(name: str) -> str:
    return Path(name).read_text(errors="replace") if Path(name).exists() else ""


def _field(text: str, key: str) -> str:
    match = re.search(rf"^(?:{key})\s*:\s*(.*)", text, re.MULTILINE)
    return match[1] if match else ""
