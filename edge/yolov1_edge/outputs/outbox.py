"""Sending events from another thread, so that a slow or dead receiver never holds up detection."""

from __future__ import annotations

import logging
import re
import threading
from collections import deque
from dataclasses import dataclass
from typing import Any, Callable
from urllib.parse import SplitResult, urlsplit

from yolov1_edge.addresses import resolve, safe_name, with_escaped_login
from yolov1_edge.errors import InputError
from yolov1_edge.outputs import drawn_jpeg
from yolov1_edge.outputs.events import event_records, sequence_stem
from yolov1_edge.sources.frame import Frame
from yolov1_edge.tracking import Tracked

log = logging.getLogger(__name__)

MAX_EVENTS = 1000
MAX_SNAPSHOTS = 100  # Pictures take nearly all the memory, so only the newest events keep theirs.
TIMEOUT_SECONDS = 5.0
RETRY_SECONDS = (0.25, 30.0)  # The pause after a failure doubles from the first to the second.
CLOSING_SECONDS = 30.0
_SNAPSHOT_SIDE = 640


class Undelivered(Exception):
    """The receiver did not take an event. The text says why, and holds no part of the address."""


class Refused(Undelivered):
    """The receiver will never take this event, so it is not sent again."""


class SnapshotRefused(Undelivered):
    """The receiver did not take the picture, so the event is sent again without it."""


@dataclass
class Letter:
    record: dict[str, Any]
    sequence: str  # The name of the camera or video, fit for a file name.
    snapshot: bytes | None  # A JPEG.


class Outbox:
    """An output that hands each event to `send`, in order, and tries again until the receiver takes it.

    Use it in a `with` block. `sent` and `lost` count the events.
    """

    def __init__(self, receiver: str, send: Callable[[Letter], None]) -> None:
        self.receiver, self._send = receiver, send
        self.sent = self.lost = self.lost_snapshots = 0
        self._waiting: deque[Letter] = deque()
        self._sending = self._has_refused_snapshot = False
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._trouble = ""  # Why the last attempt failed, so that one cause is reported once.
        self._thread = threading.Thread(target=self._deliver, daemon=True)

    def __enter__(self) -> Outbox:
        self._thread.start()
        return self

    def __call__(self, frame: Frame, found: Tracked) -> None:
        if not found.events:
            return
        sequence, jpeg = sequence_stem(frame), drawn_jpeg(frame, found, _SNAPSHOT_SIDE)
        with self._changed:
            for record in event_records(frame, found):
                self._waiting.append(Letter(record, sequence, jpeg))
                self._make_room()
            self._changed.notify()

    def __exit__(self, *_: object) -> None:
        """Send what is still waiting, for as long as the receiver takes it."""
        with self._changed:
            self._closing.set()
            self._changed.notify()
        try:
            self._thread.join(CLOSING_SECONDS)
        finally:
            with self._changed:
                self.lost += len(self._waiting) + self._sending
                self._waiting.clear()
            if self.lost:
                log.warning("%d of %d events did not reach %s.", self.lost, self.lost + self.sent, self.receiver)
            if self.lost_snapshots and self.sent:
                log.warning("%d snapshots did not reach %s.", self.lost_snapshots, self.receiver)

    def _make_room(self) -> None:
        if len(self._waiting) > MAX_SNAPSHOTS and self._waiting[-MAX_SNAPSHOTS - 1].snapshot:
            self._waiting[-MAX_SNAPSHOTS - 1].snapshot = None
            self.lost_snapshots += 1
        if len(self._waiting) > MAX_EVENTS:
            self._waiting.popleft()
            self.lost += 1
            if self.lost % MAX_EVENTS == 1:
                log.warning("Dropping the oldest events for %s; %d are lost so far.", self.receiver, self.lost)

    def _deliver(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closing.is_set())
                if not self._waiting:
                    return
                letter, self._sending = self._waiting.popleft(), True
            pause = RETRY_SECONDS[0]
            while not self._attempt(letter):
                if self._closing.is_set():
                    return
                self._closing.wait(pause)
                pause = min(2 * pause, RETRY_SECONDS[1])

    def _attempt(self, letter: Letter) -> bool:
        """Try once, and say whether the letter is done with."""
        letter.record["lost"] = self.lost
        try:
            self._send(letter)
        except SnapshotRefused as error:
            with self._changed:
                letter.snapshot = None
                self.lost_snapshots += 1
            if not self._has_refused_snapshot:
                log.warning("%s did not take a snapshot (%s). Such events go without one.", self.receiver, error)
            self._has_refused_snapshot = True
            return self._attempt(letter)
        except Refused as error:
            self._report(f"{self.receiver} refuses events ({error}). Check the address, and what its login may do.")
            delivered = False
        except (Undelivered, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            self._report(f"Cannot send events to {self.receiver} ({cause}). They will wait, and be sent again.")
            return False
        else:
            if self._trouble:
                log.warning("%s is taking events again.", self.receiver)
            delivered, self._trouble = True, ""
        with self._changed:
            self.sent, self.lost, self._sending = self.sent + delivered, self.lost + (not delivered), False
        return True

    def _report(self, trouble: str) -> None:
        if trouble != self._trouble:
            log.warning("%s", trouble)
        self._trouble = trouble


def receiver_address(text: str, scheme: str) -> tuple[SplitResult, str]:
    """Check an address, which `env:NAME` or `@FILE` may stand for. Returns its parts, and a name to show."""
    address, *others = resolve(text)
    try:
        parts = urlsplit(with_escaped_login(address), allow_fragments=scheme == "http")
        host = (parts.hostname or "").encode("idna")
        usable = parts.scheme in (scheme, f"{scheme}s") and parts.port != 0 and re.fullmatch(rb"[\w.:-]+", host)
    except ValueError:
        usable = False
    if others or not usable:
        raise InputError(f"Events need one address of the form {scheme}://HOST:PORT/PATH, or {scheme}s:// for TLS.")
    return parts, safe_name(address, with_path=False)
