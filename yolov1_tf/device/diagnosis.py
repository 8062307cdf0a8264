"""The known ways in which an installation goes wrong, each with its cause and its fix."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from yolov1_edge.pyav import INSTALL_AV
from yolov1_tf.device.installation import Installation

_NEW_ENVIRONMENT = "Run `python3 -m venv --system-site-packages ~/yolov1-env`, activate it, and install there."
_OLDEST_NUMPY = (1, 21, 2)  # For tflite-runtime.


class Finding(NamedTuple):
    level: str  # "error": something cannot run. "warning": it runs, but badly. "note": nothing to do now.
    cause: str
    fix: str


def diagnose(system: Installation) -> list[Finding]:
    findings = list(_runtime(system))
    if "detection" in system.failing and not any(finding.level == "error" for finding in findings):
        cause = f"The shipped model does not run: {system.failing['detection']}"
        fix = f"Start again in a new virtual environment, with a recent pip: {_install_runtime(system)}"
        findings.append(Finding("error", cause, fix))
    return [*findings, *_environment(system), *_cameras_and_video(system), *_jetson(system)]


def _runtime(system: Installation) -> Iterator[Finding]:
    litert, older = (system.versions.get(name) for name in ("ai-edge-litert", "tflite-runtime"))
    if not litert and not older:
        yield Finding("error", "No TFLite runtime is installed.", _install_runtime(system))
    elif _numpy(system) < _OLDEST_NUMPY:
        cause = f"numpy {system.versions['numpy']} is too old for the runtime. An old pip leaves it in place."
        yield Finding("error", cause, "pip install 'numpy>=1.23.2,<2'")
    if litert and _numbers(litert) >= (2, 1, 1) and _old_glibc(system):
        cause = f"LiteRT {litert} needs glibc 2.34, and this system has {system.glibc}."
        yield Finding("error", cause, _install_runtime(system))
    if older and not litert:
        if _numpy(system) >= (2,):
            yield Finding("error", "tflite-runtime does not work with numpy 2.", "pip install 'numpy<2'")
        cause = "tflite-runtime runs int8 models without its XNNPACK library, so they are far slower than under LiteRT."
        if _takes_litert(system):
            yield Finding("warning", cause, _install_runtime(system))
        else:
            fix = "A float model may be faster here. Convert one with --fp32, and time both with `yolov1 bench`."
            yield Finding("note", cause, fix)
    if system.bits == 32 and system.processor.machine == "aarch64":
        cause = "This Python is 32-bit, but the kernel is 64-bit, so an installer may choose packages that cannot load."
        yield Finding("error" if litert else "note", cause, f"pip uninstall ai-edge-litert; {_install_runtime(system)}")


def _environment(system: Installation) -> Iterator[Finding]:
    if system.pip_refuses:
        yield Finding("note", "The system manages this Python, so pip will not install into it.", _NEW_ENVIRONMENT)
    if "asimd" in system.processor.features and "asimddp" not in system.processor.features:
        cause = "This processor, like the Pi 4's, has no int8 dot product, so int8 gains less than on a Pi 5."
        yield Finding("note", cause, "If edge-s is too slow, try edge-n. `yolov1 bench edge-n edge-s` times both.")


def _cameras_and_video(system: Installation) -> Iterator[Finding]:
    is_pi = system.processor.name.startswith("Raspberry Pi")
    broken = [name for name in ("picamera2", "cv2") if name in system.failing]
    if broken and (is_pi or system.jetson) and _numpy(system) >= (2,) and system.python < (3, 13):
        cause = f"pip has replaced the system's own numpy with numpy 2, so {' and '.join(broken)} cannot load."
        fix = f"pip uninstall numpy ml_dtypes opencv-python opencv-python-headless; {_install_runtime(system)}"
        yield Finding("error", cause, fix)
    elif "picamera2" in broken:
        cause = f"picamera2 does not load ({system.failing['picamera2']})."
        yield Finding("error", cause, "pip uninstall picamera2; sudo apt install --reinstall python3-picamera2")
    elif "cv2" not in system.working:
        state = f"does not load ({system.failing['cv2']})" if broken else "is not installed"
        fix = "pip install '.[video]'"
        if is_pi or system.jetson:  # Only the system's has GStreamer.
            fix = f"Run `sudo apt install python3-opencv`. If it is there already: {_NEW_ENVIRONMENT}"
        yield Finding("warning" if broken else "note", f"OpenCV {state}. USB and CSI cameras need it.", fix)
    if "picamera2" not in system.working and "picamera2" not in broken:
        if system.apt_picamera2:
            yield Finding("warning", "picamera2 comes from apt, and this environment cannot see it.", _NEW_ENVIRONMENT)
        elif is_pi:
            yield Finding("note", "The Pi's own camera needs picamera2.", "sudo apt install python3-picamera2")
    if "av" not in system.working:
        cause = "Video files, streams and recordings need PyAV, which is missing or too old."
        yield Finding("warning" if "av" in system.failing else "note", cause, INSTALL_AV)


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
        return "pip install '.[litert]'" + (" 'ai-edge-litert<2.1.1'" if _old_glibc(system) else "")
    if system.python <= (3, 11):
        return "pip install '.[tflite]'"
    return "No runtime is built for a 32-bit Python this new. Use the 64-bit OS, or 32-bit Bookworm."


def _takes_litert(system: Installation) -> bool:
    return system.bits == 64 and system.python >= (3, 9)


def _old_glibc(system: Installation) -> bool:
    return bool(system.glibc) and _numbers(system.glibc) < (2, 34)


def _numpy(system: Installation) -> tuple[int, ...]:
    return _numbers(system.versions.get("numpy", "")) or _OLDEST_NUMPY


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))
