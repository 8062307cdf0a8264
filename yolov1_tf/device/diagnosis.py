"""The known ways in which an installation goes wrong, each with its cause and its fix."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from yolov1_tf.device.installation import Installation

_NEW_ENVIRONMENT = "python3 -m venv --system-site-packages ~/yolov1-env, activate it, and install there"


class Finding(NamedTuple):
    level: str  # "error": something cannot run. "warning": it runs, but badly. "note": nothing to do now.
    cause: str
    fix: str


def diagnose(system: Installation) -> list[Finding]:
    findings = list(_runtime(system))
    if "detection" in system.failing and not any(finding.level == "error" for finding in findings):
        reason = system.failing["detection"]
        findings.append(Finding("error", f"The shipped model does not run: {reason}", _install_runtime(system)))
    return [*findings, *_environment(system), *_jetson(system)]


def _runtime(system: Installation) -> Iterator[Finding]:
    litert, older = (system.versions.get(name) for name in ("ai-edge-litert", "tflite-runtime"))
    if not litert and not older:
        yield Finding("error", "No TFLite runtime is installed.", _install_runtime(system))
    if litert and _numbers(litert) >= (2, 1, 1) and _old_glibc(system):
        cause = f"LiteRT {litert} needs glibc 2.34, whatever its wheel says, and this system has {system.glibc}."
        yield Finding("error", cause, _install_runtime(system))
    if older and not litert:
        if _numbers(system.versions.get("numpy", "1")) >= (2,):
            yield Finding("error", "tflite-runtime imports with numpy 2, and then fails.", "pip install 'numpy<2'")
        cause = "tflite-runtime does not hand int8 models to XNNPACK, so they run many times slower than under LiteRT."
        if _takes_litert(system):
            yield Finding("warning", cause, _install_runtime(system))
        else:
            yield Finding("note", cause, "A float file may be faster here: make one with --fp32, and bench both.")
    if system.bits == 32 and system.processor.machine == "aarch64":
        cause = "This Python is 32-bit, but the kernel reports aarch64, so installers may choose 64-bit wheels."
        yield Finding(
            "error" if litert else "note", cause, f"Remove ai-edge-litert if present. {_install_runtime(system)}"
        )


def _environment(system: Installation) -> Iterator[Finding]:
    if system.pip_refuses:
        yield Finding("note", "The system manages this Python, so pip will not install into it.", _NEW_ENVIRONMENT)
    if "picamera2" in system.failing:
        cause = f"picamera2 does not load ({system.failing['picamera2']}). It needs the system's own numpy."
        yield Finding("error", cause, "pip uninstall numpy opencv-python-headless; sudo apt install python3-opencv")
    elif system.apt_picamera2 and "picamera2" not in system.working:
        yield Finding("warning", "picamera2 comes from apt, and this environment cannot see it.", _NEW_ENVIRONMENT)
    elif system.processor.name.startswith("Raspberry Pi") and "picamera2" not in system.working:
        yield Finding("note", "The Pi's own camera needs picamera2.", "sudo apt install python3-picamera2")
    if "cv2" not in system.working:
        state = f"does not load ({system.failing['cv2']})" if "cv2" in system.failing else "is not installed"
        fix = "pip install '.[video]'"
        if system.jetson or system.processor.name.startswith("Raspberry Pi"):  # pip's would upgrade numpy.
            fix = "sudo apt install python3-opencv, in an environment made with --system-site-packages"
        level = "warning" if "cv2" in system.failing else "note"
        yield Finding(level, f"OpenCV {state}. Video, streams and USB cameras need it; images do not.", fix)
    if "asimd" in system.processor.features and "asimddp" not in system.processor.features:
        cause = "This processor, like the Pi 4's, has no int8 dot product, so int8 gains less than on a Pi 5."
        yield Finding("note", cause, "Compare edge-n and edge-s with `yolov1 bench`.")


def _jetson(system: Installation) -> Iterator[Finding]:
    if not system.jetson:
        return
    if not re.search("Tensorrt|CUDA", system.working.get("onnxruntime", "")):
        cause = "TFLite uses only a Jetson's CPU, and there is no onnxruntime with TensorRT or CUDA here."
        yield Finding("warning", cause, "Install NVIDIA's onnxruntime-gpu for this JetPack, and convert with --onnx.")
    if "without GStreamer" in system.working.get("cv2", ""):
        cause = "pip's OpenCV has no GStreamer, which the CSI camera needs, and it hides JetPack's."
        yield Finding("warning", cause, "pip uninstall opencv-python opencv-python-headless")


def _install_runtime(system: Installation) -> str:
    if _takes_litert(system):
        return "pip install 'ai-edge-litert<2.1.1'" if _old_glibc(system) else "pip install '.[litert]'"
    if system.python <= (3, 11):
        return "pip install '.[tflite]'"
    return "No runtime is built for a 32-bit Python this new. Use the 64-bit OS, or 32-bit Bookworm."


def _takes_litert(system: Installation) -> bool:
    return system.bits == 64 and system.python >= (3, 9)


def _old_glibc(system: Installation) -> bool:
    return bool(system.glibc) and _numbers(system.glibc) < (2, 34)


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))
