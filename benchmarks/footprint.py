"""Start-up time, memory over a long stream, and the age of frames behind a slow consumer. Linux only.

python benchmarks/footprint.py --frames 100000
"""

from __future__ import annotations

import argparse
import compileall
import io
import itertools
import re
import statistics
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Callable, Iterator

from PIL import Image
from results import save_results

import yolov1_edge
import yolov1_tf
from yolov1_edge import Detector
from yolov1_edge.backends.tflite import import_runtime
from yolov1_tf.datasets.photo import PHOTO

DETECT = [sys.executable, "-m", "yolov1_tf", "detect"]
_SHADES = 32


@contextmanager
def camera(jpeg: Callable[[int], bytes], rate: float) -> Iterator[str]:
    """Serve MJPEG on loopback, and yield its address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n")
            with suppress(OSError):
                for body in map(jpeg, itertools.count()):
                    self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(body))
                    self.wfile.write(body + b"\r\n")
                    time.sleep(1 / rate)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def encoded(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG")
    return buffer.getvalue()


def startup() -> dict[str, float]:
    for package in (yolov1_edge, yolov1_tf):  # As pip does when it installs.
        compileall.compile_dir(package.__path__[0], quiet=1)
    bare = [sys.executable, "-c", f"import numpy, PIL.Image, {import_runtime()[1].__name__}"]
    times: list[list[float]] = [[], []]
    for _ in range(15):
        for command, samples in zip((bare, [*DETECT, str(PHOTO)]), times):
            began = time.perf_counter()
            subprocess.run(command, capture_output=True, check=True)
            samples.append(time.perf_counter() - began)
    imports, whole = (1000 * statistics.median(samples) for samples in times)
    print(f"Bare import {imports:.0f} ms; start to exit with one result {whole:.0f} ms: {whole / imports:.2f}x")
    return {"bare_import_ms": imports, "one_result_ms": whole}


def memory(model: str, frames: int) -> dict[int, float]:
    megabytes = {}
    still = encoded(Image.open(PHOTO).resize((160, 120)))
    with camera(lambda _: still, 1000) as address:
        command = [*DETECT, address, "--model", model, "--threads", "1", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
            assert child.stdout
            for count, _ in enumerate(itertools.islice(child.stdout, frames), 1):
                if count == 1000 or count % max(1, frames // 5) == 0:
                    resident = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())[0]
                    megabytes[count] = int(resident) * 1024 / 1e6
                    print(f"After {count} frames: {megabytes[count]:.1f} MB", flush=True)
            child.terminate()
            child.stdout.read()
    return megabytes


def age(model: str, seconds: int = 30) -> dict[str, dict[str, float]]:
    """A frame's shade tells when it was sent, so the socket's and the decoder's queues are measured too."""
    shades = [encoded(Image.new("L", (640, 480), 8 * shade + 4).convert("RGB")) for shade in range(_SHADES)]
    sent: list[float] = []

    def jpeg(number: int) -> bytes:
        sent.append(time.monotonic())
        return shades[number % _SHADES]

    ages = []
    with camera(jpeg, 30) as address, closing(Detector(model).stream(address)) as results:
        for frame, _ in itertools.islice(results, 5 * seconds):
            assert frame.number is not None and frame.pixels[0, 0, 0] // 8 == frame.number % _SHADES
            ages.append(1000 * (time.monotonic() - sent[frame.number]))
            time.sleep(0.2)
    halves = {"first half": ages[5 : len(ages) // 2], "second half": ages[len(ages) // 2 :]}
    figures = {name: {"median": statistics.median(half), "most": max(half)} for name, half in halves.items()}
    print("Milliseconds from sending to boxes, at 30 frames a second in and 5 out:")
    for name, each in figures.items():
        print(f"  {name}: median {each['median']:.0f}, at most {each['most']:.0f}")
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="edge-s", help="for the streams (default: %(default)s)")
    parser.add_argument("--frames", type=int, default=100_000, help="0 skips the streams, which need PyAV")
    args = parser.parse_args()
    figures: dict[str, object] = {"start_up": startup(), "model": args.model}
    if args.frames:
        figures.update(age_ms=age(args.model), megabytes_after_frames=memory(args.model, args.frames))
    save_results("footprint", figures)


if __name__ == "__main__":
    main()
