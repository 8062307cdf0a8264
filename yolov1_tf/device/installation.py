"""The facts about an installation that decide whether detection works, and how fast."""

from __future__ import annotations

import importlib.util
import platform
import struct
import subprocess
import sys
import sysconfig
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from yolov1_tf.device.processor import Processor, this_processor

_DISTRIBUTIONS = ("numpy", "pillow", "ai-edge-litert", "tflite-runtime")
_APT_PACKAGES = Path("/usr/lib/python3/dist-packages")
# Each runs in a process of its own, because a wrong wheel can crash Python.
_PROBES = {
    "detection": "from yolov1_edge import Detector; from yolov1_tf.datasets.photo import PHOTO;"
    "found = Detector()(PHOTO);"
    "assert 'cat' in found.class_name, 'the shipped model misses its cat'; print(found.backend)",
    "cv2": "import cv2; has = cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER);"
    "print(cv2.__version__, 'with' if has else 'without', 'GStreamer')",
    "av": "from yolov1_edge.pyav import import_av; print(import_av().__version__)",
    "onnxruntime": "import onnxruntime as runtime; print(runtime.__version__, *runtime.get_available_providers())",
    "picamera2": "import picamera2; print('loads')",
}


@dataclass(frozen=True)
class Installation:
    processor: Processor
    python: tuple[int, int]
    bits: int = 64  # Of this Python's pointers, whatever the kernel says.
    glibc: str = ""
    versions: dict[str, str] = field(default_factory=dict)  # Of the distributions that are installed.
    working: dict[str, str] = field(default_factory=dict)  # What each probe that passed printed.
    failing: dict[str, str] = field(default_factory=dict)  # The last words of each that failed.
    pip_refuses: bool = False  # The system manages this Python, and it is no virtual environment.
    apt_picamera2: bool = False
    jetson: bool = False


def this_installation() -> Installation:
    working, failing = {}, {}
    for name, script in _PROBES.items():
        if name == "detection" or importlib.util.find_spec(name):
            child = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, errors="replace")
            if child.returncode:
                failing[name] = (child.stderr.strip() or f"exit status {child.returncode}").splitlines()[-1]
            else:
                working[name] = child.stdout.strip()
    managed = Path(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED").exists()
    return Installation(
        this_processor(),
        (sys.version_info.major, sys.version_info.minor),
        8 * struct.calcsize("P"),
        platform.libc_ver()[1],
        {name: version for name in _DISTRIBUTIONS for version in _versions(name)},
        working,
        failing,
        pip_refuses=managed and sys.prefix == sys.base_prefix,
        apt_picamera2=(_APT_PACKAGES / "picamera2").is_dir(),
        jetson=Path("/etc/nv_tegra_release").exists(),
    )


def _versions(name: str) -> list[str]:
    try:
        return [metadata.version(name)]
    except metadata.PackageNotFoundError:
        return []
