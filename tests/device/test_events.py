import base64
import gc
import json
import queue
import shutil
import socket
import subprocess
import sys
import threading
import time
import tracemalloc
from contextlib import contextmanager, suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from cameras import PASSWORD, free_port, write_video
from scenes import box, cat_frames, detections, play, walk

from yolov1_edge import Frame, InputError, Sources, files
from yolov1_edge.images import read_image
from yolov1_edge.outputs import clips as clipping
from yolov1_edge.outputs import outbox
from yolov1_edge.outputs.clips import clips
from yolov1_edge.outputs.events import event_file
from yolov1_edge.outputs.mqtt import mqtt
from yolov1_edge.outputs.outbox import Outbox, Undelivered
from yolov1_edge.outputs.webhook import webhook
from yolov1_edge.tracking import Counter, Event, Line, Tracker, Zone

PIXELS = np.zeros((32, 64, 3), np.uint8)
FRAME = Frame("camera 0", PIXELS, 0)
QUIET = play([[]])[0]


def happening(id_=1, class_name="cat"):
    return replace(QUIET, events=(Event("appeared", id_, class_name, 0.9, [1, 2, 3, 4]),))


def wait_for(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(autouse=True)
def messages(monkeypatch):
    """The outbox's and the clips' warnings. Retries come quickly."""
    said = []
    monkeypatch.setattr(outbox, "RETRY_SECONDS", (0.02, 0.02))
    for module in (outbox, clipping):
        monkeypatch.setattr(module.log, "warning", lambda text, *values: said.append(text % values))
    return said


@contextmanager
def web_server(statuses=()):
    """Yield a host and port, and the requests that arrive. They get these statuses, and then 200."""
    requests, statuses = [], iter(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append((self.path, self.headers["Authorization"], body))
            self.send_response(next(statuses, 200))
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", requests
        server.shutdown()


@contextmanager
def broker(port, settings=""):
    """Run mosquitto, and yield a queue of all that is published to it."""
    paho = pytest.importorskip("paho.mqtt.client")
    program = shutil.which("mosquitto") or shutil.which("/usr/sbin/mosquitto") or pytest.skip("needs mosquitto")
    subprocess.run(["mosquitto_passwd", "-c", "-b", "logins", "admin", PASSWORD], check=True, capture_output=True)
    # As root, mosquitto would change to a user who cannot read this folder. Others ignore that line.
    Path("broker.conf").write_text(f"listener {port} 127.0.0.1\npassword_file logins\nuser root\n{settings}\n")
    published = queue.Queue()
    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.username_pw_set("admin", PASSWORD)
    client.on_connect = lambda *_: client.subscribe("#")
    client.on_subscribe = lambda *_: published.put("ready")
    client.on_message = lambda _client, _data, message: published.put((message.topic, message.payload))

    def connects():
        with suppress(OSError):
            return client.connect("127.0.0.1", port) == 0

    with subprocess.Popen([program, "-c", "broker.conf"], stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(connects)
            client.loop_start()
            assert published.get(timeout=10) == "ready"
            yield published
        finally:
            client.disconnect()
            client.loop_stop()
            server.terminate()


def test_one_command_sends_a_crossing_everywhere(yolov1, monkeypatch):
    write_video(Path("garden.avi"), cat_frames(), rate=5)
    with web_server() as (host, requests):
        monkeypatch.setenv("HOOK", f"http://admin:{PASSWORD}@{host}/hook?key=é")
        outputs = "--events", "out/events.jsonl", "--clips", "clips", "--webhook", "env:HOOK", "--on", "crossed"
        status, out, _ = yolov1("detect", "garden.avi", "--classes", "pet=cat+dog", "--line", "a=.5,1,.5,0", *outputs)
    (event,) = map(json.loads, Path("out/events.jsonl").read_text().splitlines())
    ((path, login, body),) = requests
    assert status == 0
    assert out.count("pet #1 crossed a going in") == 1
    expected = {"event": "crossed", "id": 1, "class": "pet", "line": "a", "direction": "in", "source": "garden.avi"}
    assert event.items() >= {**expected, "counts": {"a": {"in": 1, "out": 0}}}.items()
    assert read_image(base64.b64decode(body.pop("snapshot"))).size_wh == (640, 300)
    assert body == {**event, "lost": 0}
    assert (path, base64.b64decode(login[6:]).decode()) == ("/hook?key=%C3%A9", f"admin:{PASSWORD}")
    assert len(list(Sources(*Path("clips").glob("garden-*s-pet.mp4")))) == 14


def test_an_event_file_is_added_to_and_no_other_file_is():
    Path("events.jsonl").write_text('{"event": "cut off by a pow')
    for id_ in (1, 2):
        with event_file("events.jsonl") as write:
            write(FRAME, happening(id_))
    assert [json.loads(line)["id"] for line in Path("events.jsonl").read_text().splitlines()[1:]] == [1, 2]
    Path("notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not a file of events"), event_file("notes.txt"):
        pass
    assert Path("notes.txt").read_text() == "mine"


def test_a_webhook_s_failures_are_retried_in_order_and_its_refusals_counted(messages):
    with web_server([503, 429, 200, 302, 404]) as (host, requests), webhook(f"http://me:secret@{host}/secret") as send:
        for id_ in (1, 2, 3, 4):
            send(FRAME, happening(id_))
        wait_for(lambda: send.sent == 2)
    assert [(body["id"], body["lost"]) for _, _, body in requests] == [(1, 0)] * 3 + [(2, 0), (3, 1), (4, 2)]
    assert messages[-1] == f"2 of 4 events did not reach http://{host}."
    assert "secret" not in str(messages)


@pytest.mark.parametrize(("scheme", "output"), [("http", webhook), ("mqtt", mqtt)])
def test_a_receiver_that_never_answers_is_given_up(scheme, output, monkeypatch):
    if output is mqtt:
        pytest.importorskip("paho.mqtt")
    monkeypatch.setattr(outbox, "TIMEOUT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent, output(
        f"{scheme}://127.0.0.1:{silent.getsockname()[1]}"
    ) as send:
        send(FRAME, happening())
    assert (send.sent, send.lost, send._thread.is_alive()) == (0, 1, False)


def test_a_stuck_receiver_holds_nothing_up_and_the_oldest_events_go_first(monkeypatch):
    monkeypatch.setattr(outbox, "MAX_EVENTS", 4)
    monkeypatch.setattr(outbox, "MAX_SNAPSHOTS", 2)
    received, unstuck = [], threading.Event()
    with Outbox("it", lambda letter: (received.append(letter), unstuck.wait(10))) as send:
        send(FRAME, happening(1))
        wait_for(lambda: received)
        for id_ in range(2, 11):
            send(FRAME, happening(id_))
        assert (len(received), send.lost) == (1, 5)
        unstuck.set()
    summary = [(letter.record["id"], bool(letter.snapshot)) for letter in received]
    assert summary == [(1, True), (7, False), (8, False), (9, True), (10, True)]


def test_memory_is_flat_while_tracks_come_and_go_and_the_receiver_is_down(monkeypatch):
    def down(letter):
        raise Undelivered("down")

    monkeypatch.setattr(outbox, "MAX_EVENTS", 10)
    tracker = Tracker(0.3)
    counter = Counter([Line("a", (0.2, 0), (0.2, 1)), Zone("b", [(0, 0), (0.2, 0), (0.2, 1), (0, 1)])])
    frames, sizes = [detections(boxes) for boxes in walk(140, 260, step=30) + [[]] * 4], []
    tracemalloc.start()
    with Outbox("it", down) as send:
        for number in range(1800):
            found = counter.update(tracker.update(frames[number % 9], number / 2))
            send(FRAME, found)
            if number % 900 == 899:
                gc.collect()
                sys._clear_type_cache()  # Python's own, which takes long to fill.
                sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert (found.counts["a"]["out"], send.lost) == (200, 800)
    assert sizes[1] - sizes[0] < 10_000  # The last 100 tracks would need more if each left 100 bytes.


def test_mqtt_events_and_snapshots_arrive_and_a_class_name_is_one_level(messages):
    port = free_port()
    with broker(port) as published:
        with mqtt(f"mqtt://admin:wrong-secret@127.0.0.1:{port}") as refused:
            refused(FRAME, happening())
        with mqtt(f"mqtt://admin:{PASSWORD}@127.0.0.1:{port}/home/door") as send:
            send(FRAME._replace(arrived=0.0), happening(7, "c++/#é\0"))
        (picture_topic, picture), (event_topic, event) = published.get(timeout=10), published.get(timeout=10)
    assert event_topic == "home/door/events/camera-0/appeared/c%2B%2B%2F%23é%00"
    assert picture_topic == event_topic.replace("events", "snapshots")
    assert (json.loads(event)["class"], read_image(picture).size_wh) == ("c++/#é\0", (64, 32))
    assert (refused.lost, send.sent) == (1, 1)
    assert "Not authorized" in messages[0]
    assert "secret" not in str(messages)


@pytest.mark.parametrize("limit", ["max_packet_size 500", "message_size_limit 500"])
def test_an_event_goes_without_a_snapshot_that_is_too_large_for_the_broker(limit, messages):
    port = free_port()
    with broker(port, limit) as published:
        with mqtt(f"mqtt://admin:{PASSWORD}@127.0.0.1:{port}") as send:
            send(FRAME, happening())
        assert published.get(timeout=10)[0] == "yolov1/events/camera 0/appeared/cat"
    assert (send.sent, send.lost, send.lost_snapshots) == (1, 0, 1)
    assert messages[-1] == f"1 snapshots did not reach mqtt://127.0.0.1:{port}."


def test_an_event_goes_without_a_snapshot_that_is_too_large_for_the_webhook():
    with web_server([413]) as (host, requests), webhook(f"http://{host}") as send:
        send(FRAME, happening())
    assert ([bool(body["snapshot"]) for _, _, body in requests], send.sent) == ([True, False], 1)


def test_events_on_a_topic_that_the_broker_forbids_are_counted_as_lost(messages):
    port = free_port()
    Path("rules").write_text("user admin\ntopic read #\n")
    with broker(port, "acl_file rules"), mqtt(f"mqtt://admin:{PASSWORD}@127.0.0.1:{port}") as send:
        send(FRAME, happening())
    assert (send.sent, send.lost) == (0, 1)
    assert "refuses events (the broker says 'Not authorized')" in messages[1]


@pytest.mark.parametrize("refusal", [b"", bytes([0x20, 2, 0, 1])], ids=["hangs up", "says so"])
def test_a_broker_that_knows_no_mqtt_5_is_spoken_to_in_the_older_version(refusal):
    pytest.importorskip("paho.mqtt")
    versions = []

    def serve():
        for _ in range(2):
            with server.accept()[0] as connection:
                versions.append(connection.recv(4096)[8])
                if versions[-1] == 5:
                    connection.sendall(refusal)
                    continue
                connection.sendall(bytes([0x20, 2, 0, 0]))
                for number in (1, 2):  # The receipts for the snapshot and for the event.
                    connection.recv(4096)
                    connection.sendall(bytes([0x40, 2, 0, number]))

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        with mqtt(f"mqtt://127.0.0.1:{server.getsockname()[1]}") as send:
            send(FRAME, happening())
    assert (versions, send.sent, send.lost_snapshots) == ([5, 4], 1, 0)


def test_mqtt_events_wait_for_a_broker_that_starts_later(messages):
    pytest.importorskip("paho.mqtt")
    port = free_port()
    with mqtt(f"mqtt://admin:{PASSWORD}@127.0.0.1:{port}") as send:
        send(FRAME, happening())
        wait_for(lambda: messages)
        with broker(port):
            wait_for(lambda: send.sent)
    assert send.lost == 0


@pytest.mark.parametrize(
    ("output", "address"),
    [
        (webhook, "localhost/secret"),
        (webhook, "mqtt://me:secret@localhost"),
        (webhook, "http://me:secret@localhost:99999"),
        (webhook, "http://local host/secret"),
        (webhook, "http://"),
        (mqtt, "mqtt://me:secret@localhost/home/#"),
        (mqtt, "mqtt://me:secret@localhost/+/door"),
    ],
)
def test_bad_addresses_are_refused_without_being_quoted(output, address):
    with pytest.raises(InputError) as refusal:
        output(address)
    assert "secret" not in str(refusal.value)


def record(results, arrived=None):
    """Save the clips of ten frames a second, and return each one's name and its length in frames."""
    pytest.importorskip("av")
    with clips("clips") as write:
        for number, found in enumerate(results):
            write(Frame("a.mp4", PIXELS, number, number / 10, arrived=arrived), found)
    return {path.name: len(list(Sources(path))) for path in Path("clips").iterdir()}


def test_clips_run_from_three_seconds_before_to_three_after_and_near_events_share_one():
    results = [QUIET] * 300
    results[50], results[70], results[200] = happening(1), happening(2), happening(3, "../" + "猫" * 200)
    assert record(results) == {"a-00005s-cat.mp4": 81, f"a-00020s-{'猫' * 33}.mp4": 61}


def test_a_clip_follows_its_object_but_not_for_ever():
    (frames,) = record(play([[box(100)]] * 500)).values()
    assert frames == pytest.approx(10 * (30 + 3), abs=2)


def test_large_frames_are_remembered_at_a_lower_rate(monkeypatch):
    monkeypatch.setattr(clipping, "MEMORY_BYTES", 12 * PIXELS.nbytes)
    assert record([QUIET] * 60 + [happening()]) == {"a-00006s-cat.mp4": 11}


def test_a_full_disk_loses_the_clip_and_detection_goes_on(monkeypatch, messages):
    monkeypatch.setattr(files.shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(10**10, 10**10, 0))
    assert record([happening(), QUIET, QUIET], arrived=0.0) == {}
    assert ["nearly full" in message for message in messages] == [True]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_an_event_that_finds_no_room_is_an_error_that_names_the_file():
    with pytest.raises(InputError, match=r"/dev/full \(No space"), event_file("/dev/full") as write:
        write(FRAME, happening())
