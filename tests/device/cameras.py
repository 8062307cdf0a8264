"""Real servers on loopback, and files, for the tests of sources and outputs."""

import base64
import io
import itertools
import socket
import threading
import time
from contextlib import closing, contextmanager, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image

from yolov1_edge.images import read_image
from yolov1_tf.datasets.photo import PHOTO

CAT = np.asarray(Image.fromarray(read_image(PHOTO).pixels).resize((320, 240)))
PASSWORD = "s3cr@t/#pw"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def write_video(path, pictures, rate=10, codec="mpeg4", **options):
    av = pytest.importorskip("av")
    with av.open(str(path), "w", container_options=options) as container:
        stream = container.add_stream(codec, Fraction(str(rate)), options={"b": "2M"})
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def shade(number):
    return np.full((48, 64, 3), (number % 25 * 10, 0, 200), np.uint8)


def take(frames, count):
    with closing(iter(frames)) as iterator:
        return list(itertools.islice(iterator, count))


def jpeg(pixels):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG")
    return buffer.getvalue()


@contextmanager
def mjpeg_camera(picture=lambda number: CAT, frames_a_connection=10**9, files=None):
    """Yield the address, with a login, of a 50 Hz camera. `picture` gets a count that runs across connections."""
    pytest.importorskip("av")
    state = {"sent": 0, "open": True}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] != "Basic " + base64.b64encode(f"admin:{PASSWORD}".encode()).decode():
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="camera"')
                self.end_headers()
                return
            self.send_response(200)
            with suppress(OSError):
                if self.path in (files or {}):
                    self.send_header("Content-Length", len(files[self.path]))
                    self.end_headers()
                    self.wfile.write(files[self.path])
                    return
                self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
                self.end_headers()
                last = state["sent"] + frames_a_connection
                while state["open"] and state["sent"] < last:
                    body = jpeg(picture(state["sent"]))
                    self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(body))
                    self.wfile.write(body + b"\r\n")
                    state["sent"] += 1
                    time.sleep(0.02)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://admin:{PASSWORD}@127.0.0.1:{server.server_port}"
        finally:
            state["open"] = False
            server.shutdown()
