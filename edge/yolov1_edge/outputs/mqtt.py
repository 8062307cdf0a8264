"""Events as MQTT messages."""

from __future__ import annotations

import json
import re
import time
from contextlib import closing
from typing import Any
from urllib.parse import SplitResult, quote, unquote

from yolov1_edge.errors import InputError, missing_extra
from yolov1_edge.outputs import outbox
from yolov1_edge.outputs.outbox import Letter, Outbox, Refused, SnapshotRefused, Undelivered, receiver_address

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
        with closing(_connect(paho, parts)) as broker:
            if letter.snapshot:  # It goes first, so that whatever the event sets off already has it.
                try:
                    broker.publish(f"{prefix}/snapshots/{ending}", letter.snapshot)
                except Undelivered as error:  # A broker may also hang up on a message that is too large for it.
                    raise SnapshotRefused(error) from None
            broker.publish(f"{prefix}/events/{ending}", json.dumps(letter.record).encode())

    return Outbox(name, send)


def topic_level(text: str) -> str:
    """Escape, as in a URL, whatever has a meaning in a topic or is not allowed in one."""
    return "".join(
        quote(letter, safe="", errors="replace") if letter in "/+#%" or not letter.isprintable() else letter
        for letter in text[:200]
    )


class _NoAnswer(Undelivered):
    """The broker has hung up or stays silent, as one that is older than MQTT 5 may."""


def _connect(paho: Any, parts: SplitResult) -> _Connection:
    """Prefer MQTT 5. In the older 3.1.1, a broker gives a receipt even for a message that it throws away."""
    try:
        return _Connection(paho, parts, paho.MQTTv5)
    except _NoAnswer:
        return _Connection(paho, parts, paho.MQTTv311)


class _Connection:
    """Each call waits for the broker's answer. Events are rare, so no connection is kept between them."""

    def __init__(self, paho: Any, parts: SplitResult, protocol: int) -> None:
        client = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=protocol, reconnect_on_failure=False)
        client.connect_timeout = outbox.TIMEOUT_SECONDS
        if parts.scheme == "mqtts":
            client.tls_set()
        if parts.username is not None:
            client.username_pw_set(unquote(parts.username), parts.password and unquote(parts.password))
        answers: list[Any] = []
        client.on_connect = client.on_publish = lambda _client, _data, _what, answer, _more: answers.append(answer)
        self._client, self._answers = client, answers

        port = parts.port or (8883 if parts.scheme == "mqtts" else 1883)
        client.connect(parts.hostname, port, keepalive=10)  # The keepalive also limits the wait for a TLS handshake.
        try:
            self._expect_yes(Undelivered)
        except Undelivered:
            self.close()
            raise

    def publish(self, topic: str, payload: bytes) -> None:
        self._client.publish(topic, payload, qos=1)
        self._expect_yes(Refused)

    def close(self) -> None:
        self._client.disconnect()

    def _expect_yes(self, refusal: type[Undelivered]) -> None:
        deadline = time.monotonic() + outbox.TIMEOUT_SECONDS
        while not self._answers:
            try:
                failed = self._client.loop(0.2)
            except Exception:  # Before 2.2, paho raises all kinds of errors on an answer that it does not expect.
                raise _NoAnswer("the broker's answer cannot be read") from None
            if not self._answers and (failed or time.monotonic() > deadline):
                raise _NoAnswer("the broker does not answer")
        answer = self._answers.pop()
        if answer.is_failure:
            raise (_NoAnswer if answer == "Unsupported protocol version" else refusal)(f"the broker says '{answer}'")
