"""A live page for a device without a screen."""

from __future__ import annotations

import base64
import ipaddress
import json
import logging
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Iterator
from urllib.parse import urlsplit

from yolov1_edge.detections import Detections
from yolov1_edge.errors import InputError
from yolov1_edge.outputs import Output, drawn_jpeg
from yolov1_edge.sources.frame import Frame
from yolov1_edge.tracking import Tracked

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 16
_LONGEST_SIDE = 960
_FILES = {
    "/": ("preview.html", "text/html"),
    "/preview-watch.js": ("preview-watch.js", "text/javascript"),
    "/preview-draw.js": ("preview-draw.js", "text/javascript"),
}


@contextmanager
def preview(host: str = "127.0.0.1", port: int = 8000) -> Iterator[Output]:
    """Serve the latest result of each camera. Nothing is drawn while nobody watches."""
    try:
        server = _Server(host, port)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --listen.") from error
    log.info("Preview: http://%s:%d/", host, server.server_port)
    if not server.private:
        log.warning("Anyone who can reach this address can watch.")
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield server.show
        finally:
            server.shutdown()


class _Server(ThreadingHTTPServer):
    def __init__(self, host: str, port: int) -> None:
        super().__init__((host, port), _Handler)
        self.host, self.private = host, ipaddress.ip_address(self.socket.getsockname()[0]).is_loopback
        self._latest: dict[str, tuple[Frame, Detections]] = {}
        self._arrived = threading.Condition()
        self._slots = threading.Semaphore(MAX_CONNECTIONS)

    def show(self, frame: Frame, found: Detections) -> None:
        with self._arrived:
            self._latest["" if frame.arrived is None else frame.source] = frame, found
            self._arrived.notify_all()

    def panes(self) -> list[dict[str, Any]]:
        """Wait a moment for the next result, so that a page can ask again at once."""
        with self._arrived:
            self._arrived.wait(1)
            latest = list(self._latest.values())
        return [_pane(*result) for result in latest]

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._slots.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(OSError, ValueError):  # A closed tab, a malformed address, or an image since deleted.
                super().finish_request(request, client_address)
        finally:
            self._slots.release()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        # Any web site can point its own name at 127.0.0.1, and would then be allowed to read the camera.
        asked = urlsplit(f"//{self.headers.get('Host', '')}").hostname
        if self.server.private and asked not in ("localhost", "127.0.0.1", "::1", self.server.host):
            self.send_error(403, "Open this page as localhost")
        elif self.path in _FILES:
            name, kind = _FILES[self.path]
            self._send(f"{kind}; charset=utf-8", Path(__file__).with_name(name).read_bytes())
        elif self.path == "/latest":
            self._send("application/json", json.dumps(self.server.panes()).encode())
        else:
            self.send_error(404)

    def _send(self, kind: str, body: bytes) -> None:
        self.send_response(200)
        for header in (("Content-Type", kind), ("Content-Length", str(len(body))), ("Cache-Control", "no-store")):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        """Requests come many times a second, so none is logged."""


def _pane(frame: Frame, found: Detections) -> dict[str, Any]:
    return {
        **frame.to_dict(),
        "backend": found.backend,
        "objects": Counter(each.class_name for each in found),
        "totals": found.totals() if isinstance(found, Tracked) else [],
        "jpeg": base64.b64encode(drawn_jpeg(frame, found, _LONGEST_SIDE)).decode(),
    }
