"""Against MediaMTX, a real RTSP server, with H.264 from PyAV."""

import itertools
import shutil
import socket
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from cameras import CAT, free_port

from yolov1_edge import Detector, InputError

av = pytest.importorskip("av")
pytestmark = pytest.mark.skipif(not shutil.which("mediamtx"), reason="needs mediamtx on PATH")

CONFIGURATION = """
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: false
hls: false
webrtc: false
srt: false
authInternalUsers:
  - {{user: admin, pass: "s3@cr#t", permissions: [{{action: read}}]}}
  - {{user: any, permissions: [{{action: publish}}]}}
paths: {{camera: }}
"""


@contextmanager
def rtsp_camera(port):
    Path("server.yml").write_text(CONFIGURATION.format(port=port))
    stop, publishing = threading.Event(), threading.Event()

    def publish():
        with av.open(f"rtsp://127.0.0.1:{port}/camera", "w", "rtsp", {"rtsp_transport": "tcp"}) as output:
            stream = output.add_stream("libx264", 25, {"tune": "zerolatency", "preset": "ultrafast", "g": "5"})
            stream.height, stream.width = CAT.shape[:2]
            while not stop.wait(0.04):
                output.mux(stream.encode(av.VideoFrame.from_ndarray(CAT, "rgb24")))
                publishing.set()

    with subprocess.Popen(["mediamtx", "server.yml"], stdout=subprocess.DEVNULL) as server:
        publisher = threading.Thread(target=publish)
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.05)
            publisher.start()
            assert publishing.wait(20)
            yield
        finally:
            stop.set()
            publisher.join()
            server.kill()


def test_detection_goes_on_after_the_server_restarts():
    port, detector = free_port(), Detector(threads=1)
    with closing(detector.stream(f"rtsp://admin:s3@cr#t@127.0.0.1:{port}/camera")) as results:
        with rtsp_camera(port):
            frame, found = next(results)
            with pytest.raises(InputError, match=rf"^rtsp://127.0.0.1:{port}/camera gives no frames"):
                next(detector.stream(f"rtsp://admin:wrong@127.0.0.1:{port}/camera"))
        assert (frame.source, found.class_name[0]) == (f"rtsp://127.0.0.1:{port}/camera", "cat")
        with rtsp_camera(port):
            restarted = time.monotonic()
            frame, found = list(itertools.islice(results, 10))[-1]
    assert frame.arrived > restarted
    assert found.class_name[0] == "cat"
