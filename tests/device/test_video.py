"""Reading video files, and saving drawings and recordings."""

import io
import json
import logging
import shutil
import signal
import struct
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from cameras import CAT, mjpeg_camera, shade, write_video

from yolov1_edge import Detections, Detector, Frame, InputError, Sources
from yolov1_edge.outputs.annotated import annotated
from yolov1_edge.outputs.video import VideoWriter
from yolov1_tf.datasets.photo import PHOTO

av = pytest.importorskip("av")
VIDEOS = Path(__file__).with_name("videos")
FOUND = Detections(np.array([[32.0, 60, 96, 240]]), np.array([0.9]), np.array([0]), ("a",), (320, 240))


@pytest.fixture
def logged(monkeypatch):
    text = io.StringIO()
    monkeypatch.setattr(logging.getLogger("yolov1_edge"), "handlers", [logging.StreamHandler(text)])
    return text


def times(path):
    return [round(frame.seconds, 3) for frame in Sources(path)]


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


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_a_video_that_lacks_only_its_end_is_an_error(suffix):
    pictures = np.random.default_rng(0).integers(0, 256, (100, 32, 32, 3), np.uint8)
    path = write_video(Path(f"a.{suffix}"), pictures, **({"movflags": "faststart"} if suffix == "mp4" else {}))
    assert len(times(path)) == 100
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 92 // 100])
    with pytest.raises(InputError, match="ends at frame"):
        times(path)


@pytest.mark.parametrize("name", ["lost-at-60.mp4", "lost-at-185.mp4"])
def test_a_damaged_frame_is_counted_and_the_rest_are_read(logged, name):
    assert len(times(VIDEOS / name)) == 199  # As many as ffmpeg gives.
    assert f"{name} is damaged: 1 of its frames" in logged.getvalue()


@pytest.mark.parametrize("lost", [0, 17, 18, 19])
def test_damage_at_either_end_costs_no_frame_that_can_be_decoded(lost):
    path = write_video(Path("a.mp4"), [np.roll(CAT[:48, :64], number, 1) for number in range(20)], codec="libx264")
    with av.open(str(path)) as container:
        start, size = [(packet.pos, packet.size) for packet in container.demux() if packet.size][lost]
    content = path.read_bytes()
    path.write_bytes(content[:start] + bytes(size) + content[start + size :])
    if lost:
        assert len(times(path)) == 19
    else:  # Every other frame builds on the first.
        with pytest.raises(InputError, match="not a readable video"):
            times(path)


@pytest.mark.parametrize(("name", "copy"), [("cam.264", "a.264"), ("cam.h265", "a.h265"), ("cam.264", "a.unheard-of")])
def test_raw_streams_are_videos_whatever_their_suffix(name, copy):
    assert times(shutil.copy(VIDEOS / name, copy)) == [number / 25 for number in range(10)]


def test_a_raw_stream_keeps_the_rate_that_its_encoder_declared():
    assert times(write_video(Path("a.h264"), [shade(0)] * 4, 10, "libx264")) == [0, 0.1, 0.2, 0.3]


def test_a_title_that_is_not_utf_8_does_no_harm():
    path = write_video(Path("a.mp4"), [CAT])
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"Caf\xe9"))
    assert times(path) == [0]


def test_text_is_not_taken_for_a_video(yolov1):
    Path("notes.txt").write_text("A line of text.\n" * 100)
    assert "notes.txt is not a readable image" in yolov1("detect", "notes.txt").err


@pytest.mark.parametrize(("turns", "matrix"), [(1, (0, -1, 1, 0)), (2, (-1, 0, 0, -1)), (3, (0, 1, -1, 0))])
def test_a_portrait_video_is_upright(turns, matrix):
    """A phone stores its frames on their side, and says so in the track's header. (0, 1, -1, 0) turns clockwise."""
    content = bytearray(write_video(Path("a.mp4"), [CAT]).read_bytes())
    a, b, c, d = (entry << 16 for entry in matrix)
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, a, b, 0, c, d)
    Path("a.mp4").write_bytes(content)
    (frame,) = Sources("a.mp4")
    assert np.abs(frame.pixels.astype(int) - np.rot90(CAT, turns)).mean() < 4


def test_deep_grey_video_is_not_black():
    levels = np.full((16, 16), 8000, np.uint16)
    levels[8:] = 8100
    with av.open("a.mkv", "w") as container:
        stream = container.add_stream("ffv1", 9)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = 16, 16, "gray16le"
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(levels, "gray16le")), *stream.encode()])
    (frame,) = Sources("a.mkv")
    assert frame.pixels[[0, 15], 0].tolist() == [[0] * 3, [255] * 3]


def test_videos_are_saved_whole_and_overwrite_nothing(yolov1):
    Path("more").mkdir()
    inputs = [write_video(Path(name), [CAT] * 3) for name in ("clip.mp4", "more/clip.mp4")]
    original = inputs[0].read_bytes()
    status, _, err = yolov1("detect", *inputs, "--save", ".", "--labels", "labels")
    assert status == 0
    assert "Not reading" not in err
    assert inputs[0].read_bytes() == original
    assert sorted(path.name for path in Path().iterdir()) == ["clip-2.mp4", "clip-3.mp4", "clip.mp4", "labels", "more"]
    frames = list(Sources("clip-3.mp4"))
    assert (len(frames), frames[0].rate) == (3, 10)
    assert np.abs(frames[0].pixels.astype(int) - CAT).max() > 100  # The box.
    np.testing.assert_allclose(frames[0].pixels.mean(axis=(0, 1)), CAT.mean(axis=(0, 1)), atol=8)
    assert len(list(Path("labels").rglob("clip-*.txt"))) == len(list(Path("labels").rglob("clip-*.jpg"))) == 6


def test_a_saved_video_keeps_each_frame_s_time():
    fast = write_video(Path("fast.mkv"), [shade(number) for number in range(30)], 119.953, "libx264")
    for path in (fast, VIDEOS / "vfr.mp4"):
        with annotated(Path("out")) as write:
            for frame in Sources(path):
                write(frame, FOUND)
        assert times(f"out/{path.stem}.mp4") == times(path)
    assert (len(times(path)), times(path)[49]) == (60, 1.96)


def test_a_saved_video_is_what_browsers_play():
    with VideoWriter(Path("a.mp4")) as video:
        video.write(CAT[:99, :101], 5.0)
        video.write(CAT[..., ::-1].copy()[..., ::-1], 5.1)
    with av.open("a.mp4") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == ("h264", "yuv420p", 102, 100)
    np.testing.assert_allclose(list(Sources("a.mp4"))[1].pixels.mean(axis=(0, 1)), CAT.mean(axis=(0, 1)), atol=3)
    with pytest.raises(InputError, match=r"Cannot write a\.mp4"):
        VideoWriter(Path("a.mp4")).write(CAT, 0)


def test_a_recording_that_is_never_closed_loses_about_a_second():
    with VideoWriter(Path("a.mp4")) as video:
        for number in range(50):
            video.write(shade(number), number / 10)
        shutil.copy("a.mp4", "power-cut.mp4")
    assert len(times("power-cut.mp4")) >= 40


def test_a_camera_s_recording_plays_in_real_time_and_starts_anew_after_a_gap():
    with annotated(Path("out")) as write:
        for number, seconds in enumerate([0, 0.01, 0.5, 1, 60, 60.21]):
            write(Frame("camera 0", CAT, number, seconds, arrived=seconds), FOUND)
    assert [times(f"out/{name}.mp4") for name in ("camera-0", "camera-0-2")] == [[0, 0.5, 1], [0, 0.21]]


def test_a_full_disk_pauses_a_camera_s_recording_and_deletes_nothing(logged, monkeypatch):
    monkeypatch.setattr("yolov1_edge.outputs.video._SYNC_SECONDS", -1)
    free = iter([9e9, 9e9, 1e8, 1e8, *[9e9] * 4])  # It is full after the second frame, and still after one pause.
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(total=32e9, free=next(free, 0)))
    with annotated(Path("out")) as write:
        for number, seconds in enumerate([0, 1, 2, 70, 71, 140, 141]):
            write(Frame("camera 0", CAT, number, seconds, arrived=seconds), FOUND)
    assert [times(path) for path in sorted(Path("out").iterdir())] == [[0, 1], [0, 1]]
    assert (logged.getvalue().count("nearly full"), logged.getvalue().count("room again")) == (1, 1)
    with pytest.raises(InputError, match="nearly full"), annotated(Path("more")) as write:
        write(Frame("a.mp4", CAT, 0, rate=10), FOUND)
    assert not list(Path("more").iterdir())


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_stopped_service_or_a_dropped_login_closes_its_recording(name):
    def hear_hang_ups():  # The tests themselves may run under nohup.
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    with mjpeg_camera() as address:
        command = [sys.executable, "-m", "yolov1_tf", "detect", address, "--json", "--save", "out"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=hear_hang_ups) as child:
            for _ in range(3):
                child.stdout.readline()
            child.send_signal(getattr(signal, name))
            child.communicate()
    assert child.returncode == 0
    # Under emulation the frames come so slowly that each may start a new file.
    assert {frame.pixels.shape for frame in Sources("out")} == {CAT.shape}


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.mp4"])
def test_saving_among_the_sources_does_not_read_earlier_drawings(yolov1, name):
    folder = Path("in")
    folder.mkdir()
    if name == "a.mp4":
        write_video(folder / name, [CAT])
    else:
        shutil.copy(PHOTO, folder / name)
    for as_a_shell_lists_it in (False, False, True):
        sources = list(folder.iterdir()) if as_a_shell_lists_it else [folder]
        (line,) = yolov1("detect", *sources, "--save", folder.resolve(), "--json").out.splitlines()
        assert json.loads(line)["source"] == str(folder / name)
    assert len(Sources(folder).recordings) == 4
