"""Events as HTTP requests."""

from __future__ import annotations

import base64
import json
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from string import punctuation
from urllib.parse import quote, unquote

from yolov1_edge.outputs import outbox
from yolov1_edge.outputs.outbox import Letter, Outbox, Refused, SnapshotRefused, Undelivered, receiver_address

_TOO_LARGE = 413
_TRY_LATER = (408, 429)  # Besides the server's own errors, from 500.


def webhook(address: str) -> Outbox:
    """POST each event as JSON, with a base64 JPEG as "snapshot". A login in the address becomes basic authentication.

    A redirect is not followed, since it could take the login and the pictures to another host.
    """
    parts, name = receiver_address(address, "http")
    connection_type = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    target = quote((parts.path or "/") + (parts.query and f"?{parts.query}"), safe=punctuation)
    headers = {"Content-Type": "application/json", "User-Agent": "yolov1-tf"}
    if parts.username is not None:
        login = unquote(f"{parts.username}:{parts.password or ''}")
        headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"

    def send(letter: Letter) -> None:
        snapshot = letter.snapshot and base64.b64encode(letter.snapshot).decode()
        body = json.dumps({**letter.record, "snapshot": snapshot}).encode()
        port = parts.port or connection_type.default_port
        try:
            with closing(connection_type(parts.hostname or "", port, timeout=outbox.TIMEOUT_SECONDS)) as connection:
                connection.request("POST", target, body, headers)
                status = connection.getresponse().status
        except HTTPException:  # Its text may quote the address.
            raise Undelivered("it gave no HTTP answer") from None
        if status == _TOO_LARGE and snapshot:
            raise SnapshotRefused(f"HTTP status {status}, too large")
        if status >= 300:
            raise (Undelivered if status >= 500 or status in _TRY_LATER else Refused)(f"HTTP status {status}")

    return Outbox(name, send)
