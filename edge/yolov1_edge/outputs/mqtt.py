"""Events as MQTT messages."""

from __future__ import annotations

import json
import re
import time
from typing import Any, Callable
from urllib.parse import SplitResult, quote, unquote

from yolov1_edge.errors import InputError, missing_extra
from yolov1_edge.outputs import outbox
from yolov1_edge.outputs.outbox import Letter, Outbox, Undelivered, receiver_address

DEFAULT_PREFIX = "yolov1"


def mqtt(address: str) -> Outbox:
    """Publish each event as JSON to PREFIX/events/SOURCE/EVENT/CLASS, and its JPEG to PREFIX/snapshots/ likewise.

    PREFIX is the path of the address, as in mqtt://user:password@broker/home/door.
    """
    parts, name = receiver_address(address, "mqtt")
    prefix = unquote(parts.path).strip("/") or DEFAULT_PREFIX
    if re.search(r"[+#]", prefix) or not prefix.isprintable():
        raise InputError(f"The path after {name} begins each topic, so it cannot hold the wildcards + and #.")
    try:
        from paho.mqtt import client as paho
    except ImportError:
        raise missing_extra("paho-mqtt, which MQTT needs,", "mqtt") from None

    def send(letter: Letter) -> None:
        ending = "/".join(map(topic_level, (letter.sequence, letter.record["event"], letter.record["class"])))
        # The picture goes first, so that whatever the event sets off already has it.
        messages = {f"{prefix}/snapshots/{ending}": letter.snapshot} if letter.snapshot else {}
        messages[f"{prefix}/events/{ending}"] = json.dumps(letter.record).encode()
        _publish(paho, parts, messages)

    return Outbox(name, send)


def topic_level(text: str) -> str:
    """Escape, as in a URL, whatever has a meaning in a topic or is not allowed in one."""
    return "".join(
        quote(letter, safe="", errors="replace") if letter in "/+#%" or not letter.isprintable() else letter
        for letter in text[:200]
    )


def _publish(paho: Any, parts: SplitResult, messages: dict[str, bytes]) -> None:
    """Connect, publish and wait for the broker's receipts. Events are rare, so no connection is kept between them."""
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
    client.connect_timeout = outbox.TIMEOUT_SECONDS
    if parts.scheme == "mqtts":
        client.tls_set()
    if parts.username is not None:
        client.username_pw_set(unquote(parts.username), parts.password and unquote(parts.password))
    answers = []
    client.on_connect = lambda _client, _data, _flags, answer, _properties: answers.append(answer)

    def wait_until(done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + outbox.TIMEOUT_SECONDS
        while not done():
            failed = client.loop(0.2)
            if answers and answers[0].is_failure:
                raise Undelivered(f"the broker says '{answers[0]}'")
            if failed or time.monotonic() > deadline:
                raise Undelivered("the broker does not answer")

    port = parts.port or (8883 if parts.scheme == "mqtts" else 1883)
    client.connect(parts.hostname, port, keepalive=10)  # The keepalive also limits the wait for a TLS handshake.
    try:
        wait_until(client.is_connected)
        receipts = [client.publish(topic, payload, qos=1) for topic, payload in messages.items()]
        wait_until(lambda: all(receipt.rc == 0 and receipt.is_published() for receipt in receipts))
    finally:
        client.disconnect()
