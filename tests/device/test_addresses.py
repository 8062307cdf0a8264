import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
from cameras import PASSWORD, mjpeg_camera

from yolov1_edge import Detector, InputError, Sources
from yolov1_edge.addresses import resolve, shown, with_escaped_login, without_secrets
from yolov1_tf.datasets.photo import PHOTO


@pytest.mark.parametrize("mistake", ["none", "password", "scheme", "no scheme", "usage"])
def test_a_password_reaches_no_output(mistake):
    with mjpeg_camera() as address:
        source = {
            "password": [address.replace("pw@", "pw2@")],
            "scheme": [address.replace("http", "htp")],
            "no scheme": [address.partition("//")[2]],
            "usage": ["a.jpg", "--conf", address],
        }.get(mistake, [f"{address}/video?user=admin&password=P@s3cr&psw=s3cr"])
        options = ["--json", "--frames", "2", "--save", "out", "--labels", "labels"]
        command = [sys.executable, "-m", "yolov1_tf", "detect", *source, *options]
        child = subprocess.run(command, capture_output=True, text=True)
    assert child.returncode == {"none": 0, "usage": 2}.get(mistake, 1)
    everything = child.stdout + child.stderr + " ".join(map(str, Path().rglob("*")))
    assert "127.0.0.1" in everything
    assert PASSWORD[:4] not in everything
    assert "Traceback" not in everything
    if mistake == "none":
        line = json.loads(child.stdout.splitlines()[-1])
        assert line["detections"][0]["class"] == "cat"
        assert line["age_ms"] > 0
        assert line["frame"] - line["dropped"] == 1


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("rtsp://me:p@s s/#@cam.local:554/main", "rtsp://cam.local:554/main"),
        ("rtsp://me:pw@10.0.0.2/Streaming/Channels/101", "rtsp://10.0.0.2/Streaming/Channels/101"),
        ("rtsp://me@mail.example:pw@[::1]:8554/h264Preview_01_main", "rtsp://[::1]:8554/h264Preview_01_main"),
        ("rtsp:/me:pw@cam/main", "rtsp://cam/main"),
        ("me:pw@cam/main", "cam/main"),
        ("http://cam/video.mjpg?password=P@ssw0rd", "http://cam/video.mjpg?***"),
        ("http://cam:81/video?password=P@ssw0rd", "http://***"),
        ("http://cam.local:81/video?jwt=a&b@c.d", "http://cam.local:81/video?***"),
        ("rtsp://cam/user=me_password=x_channel=1", "rtsp://cam/***"),
        ("rtmp://cam/live/a1b2c3", "rtmp://cam/live/***"),
        ("rtsp://admin:12/34@cam", "rtsp://***"),
        ("rtsp://admin:forgot-the-host", "rtsp://***"),
        ('rtspsrc location=rtsp://cam user-pw="a ! b" ! video/x-raw,width=4', "rtspsrc ! video/x-raw"),
        ("uridecodebin uri=rtsp://me:pw@cam", "uridecodebin"),
        ("rtsp//me:pw@cam/main", "rtsp//***"),
        ("cam.local/video?psw=x", "cam.local/video?***"),
        ("photos/cat@2x.png", "photos/cat@2x.png"),
        (r"C:\photos\cat@2x.png", r"C:\photos\cat@2x.png"),
    ],
)
def test_only_what_is_safe_is_shown(typed, name):
    assert shown(typed) == name


def test_no_piece_of_a_secret_is_shown_and_the_right_host_is_called():
    choose = random.Random(0)
    forms = ["me:{1}@{0}/main", "{0}/video?psw={1}", "me:pw@{0}/video?a=1&key={1}", "{0}/user=me_pw={1}"]
    for _ in range(3000):
        secret = "z" + "".join(choose.choices(["z", "zz", *"@/?#&=:;_ !"], k=choose.randint(1, 7))) + "z"
        host = choose.choice(["cam", "cam:554", "cam.local", "10.0.0.2:81"])
        address = "rtsp://" + choose.choice(forms).format(host, secret)
        assert "z" not in shown(address), address
        if "=" not in secret:
            assert with_escaped_login(address).split("/")[2].rpartition("@")[2] == host, address


def test_an_address_in_another_library_s_error_is_hidden():
    assert without_secrets("Cannot open 'rtsp://me:pw@cam/a?k=v' now") == "Cannot open 'rtsp://cam/***' now"


@pytest.mark.parametrize(
    "arguments",
    [
        ["bench", "{}"],
        ["bench", "--image", "{}"],
        ["explain", "{}"],
        ["info", "{}"],
        ["data", "check", "{}"],
        ["eval", "edge-s", "--data={}"],
        ["detect", str(PHOTO), "--save", "{}"],
        ["detect", str(PHOTO), "--threads={}"],
        ["info", "edge-s", "{}"],
        ["{}"],
    ],
)
def test_no_command_echoes_an_address_s_secrets(yolov1, arguments):
    status, out, err = yolov1(*(each.format("http://me:s3 cr\\3t@127.0.0.1:1/a?jwt=s3cr3t") for each in arguments))
    assert status in (1, 2)
    assert "http://127.0.0.1:1/***" in err
    assert "3t" not in out + err
    assert not list(Path().iterdir())


def test_python_calls_echo_no_secret_either():
    for call in (Detector, Detector()):
        with pytest.raises(InputError, match=r"^http://127.0.0.1:1/\*\*\* "):
            call("http://me:pw@127.0.0.1:1/a")


def test_addresses_come_from_a_variable_or_a_file(monkeypatch):
    monkeypatch.setenv("CAMERA", "rtsp://me:pw@127.0.0.1/main")
    Path("cameras").write_bytes(b'\xef\xbb\xbf# The yard\r\n\r\n "rtsp://127.0.0.1/key1" \r\nrtsp://127.0.0.1/key2')
    assert resolve("@cameras") == ["rtsp://127.0.0.1/key1", "rtsp://127.0.0.1/key2"]
    names = [camera.name for camera in Sources("env:CAMERA", "@cameras").cameras]
    assert names == ["rtsp://127.0.0.1/main", "rtsp://127.0.0.1/***", "rtsp://127.0.0.1/*** #2"]
    monkeypatch.setenv("CAMERA", "only-the-password")
    for source in ("env:CAMERA", "env:NOT_SET", "@missing"):
        with pytest.raises(InputError, match=source.lstrip("@")) as refusal:
            Sources(source)
        assert "only-the" not in str(refusal.value)
