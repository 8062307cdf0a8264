import subprocess
import sys
from pathlib import Path

import pytest

from yolov1_tf.cli import COMMANDS

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.parametrize("command", [*COMMANDS, "data check", "data list", "data download", "data export"])
def test_every_option_has_help(yolov1, command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")
    status, out, _ = yolov1(*command.split(), "--help")
    assert status == 0
    entries = out.partition("\n\n")[2].replace("\n" + " " * 20, "  ").splitlines()
    without_help = [entry for entry in entries if entry.startswith("  ") and "  " not in entry.strip()]
    assert [entry for entry in without_help if entry != "  ACTION" and not entry.endswith(".")] == []


def test_a_closed_pipe_ends_quietly(shapes):
    command = [sys.executable, "-m", "yolov1_tf", "detect", str(shapes)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.close()
        assert child.stderr.read() == b""


def test_the_bare_command_lists_the_others(yolov1):
    status, _, err = yolov1()
    assert status == 2
    assert [summary for summary in COMMANDS.values() if summary[:20] not in err] == []


def test_the_version_is_the_newest_in_the_changelog(yolov1):
    newest = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8").partition("## ")[2].split()[0]
    assert yolov1("--version")[:2] == (0, f"yolov1-tf {newest}\n")


@pytest.mark.parametrize("redirected", [True, False])
def test_detect_shows_a_bar_only_when_its_results_go_elsewhere(yolov1, shapes, monkeypatch, redirected):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: not redirected)
    assert ("0/2" in yolov1("detect", shapes, "--frames", 2).err) == redirected
