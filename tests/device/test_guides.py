"""The Pi's and the Jetson's install commands, run as the guides give them, with real dependency resolution.

Each system is stood in for by its version of Python and pip, and by wheels of the packages that it comes with.
These tests download packages, so they run only from `make test-guides`.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cameras import CAT, write_video

ROOT = Path(__file__).resolve().parents[2]
BOOKWORM = "numpy==1.24.2 pillow==9.4.0 opencv-python-headless==4.6.0.66"
# The guide, its extra for this system, Python, pip, and the system's own packages.
SYSTEMS = {
    "bookworm": ("raspberry-pi", "litert", "3.11", "23.0.1", BOOKWORM),
    "32-bit": ("raspberry-pi", "tflite", "3.11", "23.0.1", BOOKWORM),
    "trixie": (
        "raspberry-pi",
        "litert",
        "3.13",
        "25.1.1",
        "numpy==2.2.4 pillow==11.1.0 opencv-python-headless==4.10.0.84 av==14.2.0",
    ),
    "jetpack5": ("jetson", "tflite", "3.8", "20.0.2", "numpy==1.17.4 pillow==7.0.0 opencv-python-headless==4.5.4.60"),
    "jetpack6": ("jetson", "litert", "3.10", "22.0.2", "numpy==1.21.5 pillow==9.0.1 opencv-python-headless==4.8.0.76"),
    "jetpack7": ("jetson", "litert", "3.12", "24.0", "numpy==1.26.4 pillow==10.2.0 opencv-python-headless==4.8.0.76"),
}
# These lean the most on Pillow, OpenCV and PyAV, so they run again over each system's versions.
PIXEL_TESTS = [Path(__file__).with_name(f"test_{name}.py") for name in ("images", "outputs", "video")]
# The shell that the guide's commands meet. Its environments see the stand-in packages in place of this machine's.
BOARD = """
set -e
sudo() {{ :; }}
python3() {{
    test "$1 $2 $3" = "-m venv --system-site-packages"
    PYENV_VERSION={python} python{python} -m venv --without-pip "$4"
    "{tests_python}" -m pip --python "$4/bin/python" install --quiet pip=={pip}
    printf '%s\\n' "$PWD/../system" 'import platform; platform.machine = lambda: "aarch64"' \\
        >"$4/lib/python{python}/site-packages/board.pth"
}}
"""


def run(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTEST_ADDOPTS")}
    environment["PIP_NO_COMPILE"] = "0"  # pip reads this one backwards: it saves the time of compiling.
    child = subprocess.run(command, capture_output=True, text=True, env=environment, **options)
    assert child.returncode == 0, child.stdout + child.stderr
    return child.stdout


@pytest.mark.install
@pytest.mark.parametrize("system", SYSTEMS)
def test_the_install_leaves_the_camera_s_packages_working(system, tmp_path):
    page, extra, python, pip, packages = SYSTEMS[system]
    wheels = ("--no-deps", "--only-binary=:all:", "--ignore-requires-python", f"--python-version={python}")
    run(sys.executable, "-m", "pip", "install", "--target=system", *wheels, *packages.split())
    for name in ("edge", "yolov1_tf"):
        shutil.copytree(ROOT / name, f"clone/{name}", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "clone")
    commands = re.search(r"```sh\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    commands = commands.replace("~/", f"{tmp_path}/").replace("[litert]", f"[{extra}]")
    report = run(
        "bash", "-c", BOARD.format(python=python, pip=pip, tests_python=sys.executable) + commands, cwd="clone"
    )

    kept = dict(package.split("==") for package in packages.split())
    assert f"cv2: {kept['opencv-python-headless'].rpartition('.')[0]} " in report
    if system not in ("jetpack5", "jetpack6"):  # Their numpy is too old for any runtime, and gets a newer numpy 1.
        assert f"numpy: {kept['numpy']}\n" in report
    write_video(Path("cat.mp4"), [CAT] * 2)
    for source in ("cat.mp4", "out/cat.mp4"):
        lines = run("yolov1-env/bin/yolov1", "detect", source, "--json", "--save", "out").splitlines()
        assert [json.loads(line)["detections"][0]["class"] for line in lines] == ["cat", "cat"]
    run("yolov1-env/bin/pip", "install", "pytest")
    run("yolov1-env/bin/python", "-m", "pytest", "-p", "no:cacheprovider", "--basetemp=scratch", *PIXEL_TESTS)
