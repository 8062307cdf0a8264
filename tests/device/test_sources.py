import itertools
import os
import re
import shutil
import subprocess
import sys
import threading
import time
import types
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from cameras import CAT, jpeg, mjpeg_camera, shade, take, write_video

from yolov1_edge import InputError, Sources
from yolov1_edge.sources import capture, pi_camera
from yolov1_edge.sources.live import Camera, newest_frames
from yolov1_tf.datasets.photo import PHOTO


def test_a_folder_gives_its_images_or_else_its_videos():
    write_video("clip.avi", [CAT] * 2)
    assert [frame.source for frame in Sources(".")] == ["clip.avi"] * 2
    shutil.copy(PHOTO, "cat.jpg")
    assert [frame.source for frame in Sources(".")] == ["cat.jpg"]
    assert [frame.source for frame in Sources("*.avi")] == ["clip.avi"] * 2


def test_numbers_in_names_are_in_order_of_value():
    names = ["frame2.jpg", "frame10.jpg", "day2/a.jpg", "day10/a.jpg"]
    for name in names:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    assert Sources(".").recordings == Sources("**/*.jpg").recordings == [Path(name) for name in names]


def test_a_folder_that_cannot_be_listed_is_named(yolov1, monkeypatch):
    def guarded(folder, scandir=os.scandir):
        if str(folder).endswith("locked"):
            raise PermissionError(13, "Permission denied", folder)
        return scandir(folder)

    Path("in/locked").mkdir(parents=True)
    shutil.copy(PHOTO, "in")
    monkeypatch.setattr(os, "scandir", guarded)
    assert "in/locked, which cannot be opened (Permission denied)" in yolov1("detect", "in").err


def test_a_slow_consumer_always_gets_the_newest_frame():
    turns, delivered = threading.Semaphore(1), threading.Semaphore(0)

    def connect():
        for number in itertools.count():
            while not turns.acquire(timeout=0.01) and not finished:
                pass
            yield np.full((1, 1, 3), number % 256, np.uint8)
            delivered.release()

    finished = False
    with closing(newest_frames([Camera("test", connect)])) as frames:
        seen = [next(frames)]
        delivered.acquire()
        for _ in range(3):
            for _ in range(10):  # The camera makes ten frames while the consumer works on one.
                turns.release()
                delivered.acquire()
            seen.append(next(frames))
        finished = True
    assert [(frame.number, frame.dropped, frame.pixels[0, 0, 0]) for frame in seen] == [
        (10 * turn, 9 * turn, 10 * turn) for turn in range(4)
    ]


def test_cameras_take_turns():
    def connect():
        while True:
            time.sleep(0.002)
            yield CAT

    names = []
    with closing(newest_frames([Camera("a", connect), Camera("b", connect)])) as frames:
        for frame in itertools.islice(frames, 10):
            names.append(frame.source)
            time.sleep(0.05)
    assert 3 <= names.count("a") <= 7


def test_an_http_stream_reconnects(caplog, monkeypatch):
    monkeypatch.setattr("yolov1_edge.sources.live.log.parent.propagate", True)
    with mjpeg_camera(shade, frames_a_connection=5) as address:
        frames = take(Sources(f"{address}/video"), 8)
    assert frames[-1].pixels[9, 9, 0] > 60  # Later than the first connection's last.
    assert frames[-1].number - frames[-1].dropped == 7
    assert "Reconnecting" in caplog.text
    assert "is back" in caplog.text


def test_a_camera_that_drops_after_one_frame_is_reconnected():
    with mjpeg_camera(frames_a_connection=1) as address:
        assert len(take(Sources(f"{address}/video.jpg"), 2)) == 2


def test_frames_follow_a_change_of_resolution():
    with mjpeg_camera(lambda number: CAT if number >= 3 else shade(0)) as address:
        assert take(Sources(f"{address}/video"), 5)[-1].pixels.shape == CAT.shape


def test_a_recording_or_a_still_on_a_server_is_read_once():
    video = write_video(Path("a.avi"), [shade(number) for number in range(15)])
    with mjpeg_camera(files={"/a.avi": video.read_bytes(), "/a.jpg": jpeg(CAT)}) as address:
        assert [frame.number for frame in Sources(f"{address}/a.avi")] == list(range(15))
        assert len(list(Sources(f"{address}/a.jpg"))) == 1


def sensor(*modes):
    return [{"size": size, "crop_limits": crop, "bit_depth": depth} for depth in (8, 10) for size, crop in modes]


# The sizes and fields of view of the Camera Modules 2 and 3.
MODULE_2 = sensor(
    ((640, 480), (1000, 752, 1280, 960)),
    ((1640, 1232), (0, 0, 3280, 2464)),
    ((1920, 1080), (680, 692, 1920, 1080)),
    ((3280, 2464), (0, 0, 3280, 2464)),
)
MODULE_3 = sensor(
    ((1536, 864), (768, 432, 3072, 1728)), ((2304, 1296), (0, 0, 4608, 2592)), ((4608, 2592), (0, 0, 4608, 2592))
)


@pytest.mark.parametrize(
    ("modes", "asked", "mode", "size"),
    [
        (MODULE_2, None, (1640, 1232), (640, 480)),
        (MODULE_2, (1920, 1080), (3280, 2464), (1920, 1080)),
        (MODULE_3, None, (2304, 1296), (640, 360)),
        ([{"format": "MJPEG"}], None, None, (640, 480)),
    ],
)
def test_the_pi_camera_sees_its_whole_view(modes, asked, mode, size):
    streams = pi_camera._streams(modes, asked)
    assert (streams.get("sensor", {}).get("output_size"), streams["main"]["size"]) == (mode, size)


def test_a_jetson_s_camera_sees_its_whole_view(monkeypatch):
    monkeypatch.setattr(capture, "_VIDEO_DEVICES", Path())
    Path("video1").mkdir()
    Path("video1/name").write_text("vi-output, imx219 9-0010\n")
    sizes = re.findall(r"width=(\d+),height=(\d+)", capture.jetson_pipeline(1, None))
    assert sizes == [("1640", "1232"), ("640", "480")]
    assert "width=1920,height=1080" in capture.jetson_pipeline(0, None)


def test_the_pi_camera_is_asked_for_rgb_and_reopened_after_a_timeout(monkeypatch):
    calls = []

    class Picamera2:
        sensor_modes = MODULE_2

        def __init__(self, number):
            calls.append(("open", number))
            self.left = 3

        def __enter__(self):
            return self

        def __exit__(self, *_):
            calls.append("close")

        def __getattr__(self, name):
            return lambda *_, **options: calls.append(options or name)

        def capture_array(self, name, wait):
            time.sleep(0.01)
            self.left -= 1
            if self.left < 0:
                raise TimeoutError
            return CAT

    monkeypatch.setitem(sys.modules, "picamera2", types.SimpleNamespace(Picamera2=Picamera2))
    frames = take(Sources("picamera:1", camera_size=(320, 240)), 4)
    assert frames[-1].pixels is CAT
    main = {"format": "BGR888", "size": (320, 240)}
    assert calls[:7] == [
        ("open", 1),
        {"main": main, "sensor": {"output_size": (1640, 1232), "bit_depth": 10}},
        "configure",
        "start",
        "cancel_all_and_flush",
        "close",
        ("open", 1),
    ]
    assert calls[-1] == "close"


def test_a_usb_camera_is_opened_by_number_at_the_size_asked(monkeypatch):
    cv2, calls = pytest.importorskip("cv2"), []

    class Capture:
        def __init__(self, *arguments):
            calls.append(arguments)

        def set(self, *arguments):
            calls.append(arguments)

        def read(self):
            time.sleep(0.01)
            return calls[0][0] == 2, CAT[..., ::-1].copy()

        def release(self):
            calls.append("released")

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    np.testing.assert_array_equal(take(Sources("2", camera_size=(320, 240)), 1)[0].pixels, CAT)
    assert calls[-3:] == [(cv2.CAP_PROP_FRAME_WIDTH, 320), (cv2.CAP_PROP_FRAME_HEIGHT, 240), "released"]
    assert calls[0] == (2, cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY)
    calls.clear()
    with pytest.raises(InputError, match="camera 7 gives no frames"):
        take(Sources(7), 1)


def test_macos_is_asked_for_the_camera_on_the_main_thread(monkeypatch):
    cv2, threads = pytest.importorskip("cv2"), []

    def refused(*_):
        threads.append(threading.current_thread())
        return types.SimpleNamespace(isOpened=lambda: False, release=lambda: None)

    monkeypatch.setattr(cv2, "VideoCapture", refused)
    monkeypatch.setattr(capture, "sys", types.SimpleNamespace(platform="darwin"))
    with pytest.raises(InputError, match="permission"):
        take(Sources(0), 1)
    assert threads == [threading.main_thread()]


def test_a_gstreamer_pipeline_gives_rgb_or_says_what_is_missing():
    pytest.importorskip("cv2")
    sources = Sources("videotestsrc is-live=true pattern=red ! video/x-raw,width=64,height=48")
    if capture.has_gstreamer():
        np.testing.assert_allclose(take(sources, 2)[1].pixels[9, 9], (255, 0, 0), atol=4)
        with pytest.raises(InputError, match=r"^The pipeline filesrc ! queue does not start"):
            take(Sources("filesrc location=missing ! queue"), 1)
    else:
        with pytest.raises(InputError, match="no GStreamer"):
            take(sources, 1)


def test_without_pyav_a_video_says_what_to_install():
    script = "import sys; sys.modules['av'] = None; from yolov1_tf.cli import main; sys.exit(main(sys.argv[1:]))"
    child = subprocess.run([sys.executable, "-c", script, "detect", "a.mp4", PHOTO], capture_output=True, text=True)
    assert child.returncode == 1
    assert "pip install --upgrade av" in child.stderr
    assert "cat" in child.stdout
