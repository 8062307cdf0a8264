import itertools
import json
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
from cameras import CAT, PASSWORD, jpeg, mjpeg_camera, write_video

from yolov1_edge import Detector, InputError, Sources
from yolov1_edge.sources import capture
from yolov1_edge.sources.addresses import without_secrets
from yolov1_edge.sources.live import Camera, newest_frames
from yolov1_tf.datasets.photo import PHOTO


def shade(number):
    return np.full((48, 64, 3), (number % 25 * 10, 0, 200), np.uint8)


def take(frames, count):
    with closing(iter(frames)) as iterator:
        return list(itertools.islice(iterator, count))


def test_a_video_gives_every_frame_in_order_as_rgb():
    write_video("a-b.avi", [shade(number) for number in range(20)])
    results = list(Detector().stream("a-b.avi"))
    assert [(frame.number, round(frame.seconds, 2)) for frame, _ in results] == [(n, n / 10) for n in range(20)]
    for frame, found in results:
        np.testing.assert_allclose(frame.pixels[9, 9], shade(frame.number)[0, 0], atol=5)
        assert (found.size_wh, frame.age) == ((64, 48), None)


def test_bad_videos_are_named_and_the_rest_are_done(yolov1):
    content = write_video(Path("whole.avi"), [CAT] * 12).read_bytes()
    Path("cut.avi").write_bytes(content[: len(content) // 2])
    Path("text.mp4").write_text("no")
    status, out, err = yolov1("detect", "cut.avi", "text.mp4", "gone.mp4", PHOTO, "--json")
    assert status == 1
    assert "cut.avi ends at frame" in err
    assert "text.mp4 is not a readable video" in err
    assert "gone.mp4" in err
    assert json.loads(out.splitlines()[-1])["source"] == str(PHOTO)
    with pytest.raises(InputError, match=r"cut\.avi ends"):
        list(Sources("cut.avi"))


def test_a_folder_gives_its_images_or_else_its_videos():
    write_video("clip.avi", [CAT] * 2)
    assert [frame.source for frame in Sources(".")] == ["clip.avi"] * 2
    shutil.copy(PHOTO, "cat.jpg")
    assert [frame.source for frame in Sources(".")] == ["cat.jpg"]
    assert [frame.source for frame in Sources("*.avi")] == ["clip.avi"] * 2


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


def test_a_recording_or_a_still_on_a_server_is_read_once():
    video = write_video(Path("a.avi"), [shade(number) for number in range(15)])
    with mjpeg_camera(files={"/a.avi": video.read_bytes(), "/a.jpg": jpeg(CAT)}) as address:
        assert [frame.number for frame in Sources(f"{address}/a.avi")] == list(range(15))
        assert len(list(Sources(f"{address}/a.jpg"))) == 1


@pytest.mark.parametrize("mistake", ["none", "password", "scheme", "no scheme", "usage"])
def test_a_password_reaches_no_output(mistake):
    with mjpeg_camera() as address:
        source = {
            "password": [address.replace("pw@", "pw2@")],
            "scheme": [address.replace("http", "htp")],
            "no scheme": [address.partition("//")[2]],
            "usage": ["a.jpg", "--conf", address],
        }.get(mistake, [f"{address}/video?user=admin&password=s3cr"])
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
    ("address", "shown"),
    [
        ("rtsp://me:p@s s/#@cam.local:554/main", "rtsp://cam.local:554/main"),
        ("rtsp:/me:pw@cam/main", "cam/main"),
        ("http://cam/v?channel=2&loginpas=x&token=y", "http://cam/v?channel=2&loginpas=***&token=***"),
        ("rtsp://cam/user=me_password=x_channel=1", "rtsp://cam/user=me_password=***"),
        (
            'rtspsrc location=rtsp://cam user-pw="a b" ! decodebin',
            "rtspsrc location=rtsp://cam user-pw=*** ! decodebin",
        ),
        ("photos/cat@2x.png", "photos/cat@2x.png"),
        (r"C:\photos\cat@2x.png", r"C:\photos\cat@2x.png"),
    ],
)
def test_secrets_are_removed(address, shown):
    assert without_secrets(address).endswith(shown)


def test_the_pi_camera_is_asked_for_rgb_and_reopened_after_a_timeout(monkeypatch):
    calls = []

    class Picamera2:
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
        {"main": main},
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
    calls.clear()
    with pytest.raises(InputError, match="camera 7 gives no frames"):
        take(Sources(7), 1)


def test_a_gstreamer_pipeline_gives_rgb_or_says_what_is_missing():
    pytest.importorskip("cv2")
    sources = Sources("videotestsrc is-live=true pattern=red ! video/x-raw,width=64,height=48")
    if capture.has_gstreamer():
        np.testing.assert_allclose(take(sources, 2)[1].pixels[9, 9], (255, 0, 0), atol=4)
    else:
        with pytest.raises(InputError, match="no GStreamer"):
            take(sources, 1)


def test_without_opencv_a_video_names_the_extra():
    script = "import sys; sys.modules['cv2'] = None; from yolov1_tf.cli import main; sys.exit(main(sys.argv[1:]))"
    child = subprocess.run([sys.executable, "-c", script, "detect", "a.mp4", PHOTO], capture_output=True, text=True)
    assert child.returncode == 1
    assert "'.[video]'" in child.stderr
    assert "cat" in child.stdout
