import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from yolov1_tf.datasets.download import ARCHIVES

GOOD = "VOCdevkit/VOC2012/Annotations/a.xml"


@pytest.fixture
def fetch(tmp_path, monkeypatch, yolov1):
    """Serve an archive with one entry on loopback, and download it."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()

    def run(name, kind=tarfile.REGTYPE, checksum=None):
        entry = tarfile.TarInfo(name)
        entry.type, entry.size, entry.linkname = kind, 2 * (kind == tarfile.REGTYPE), "../.."
        with tarfile.open("voc.tar", "w") as archive:
            archive.addfile(entry, io.BytesIO(b"ok"))
        checksum = checksum or hashlib.md5(Path("voc.tar").read_bytes()).hexdigest()
        monkeypatch.setitem(ARCHIVES, "voc2012", {"voc2012/voc.tar": checksum})
        return yolov1(
            "data", "download", "voc2012", "--out", "out", "--mirror", f"http://127.0.0.1:{server.server_port}"
        )

    yield run
    server.shutdown()
    server.server_close()


def test_download_unpacks_and_never_overwrites(fetch):
    assert fetch(GOOD).status == 0
    assert Path("out", GOOD).read_text() == "ok"
    assert "already exists" in fetch(GOOD).err


@pytest.mark.parametrize(
    ("entry", "message"),
    [((GOOD, tarfile.REGTYPE, "0"), "checksum"), (("../escaped",), "unsafe"), ((GOOD, tarfile.SYMTYPE), "unsafe")],
)
def test_a_bad_archive_leaves_nothing(fetch, entry, message):
    assert message in fetch(*entry).err
    assert list(Path("out/VOCdevkit").iterdir()) == []
