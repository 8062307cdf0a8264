"""Fetching PASCAL VOC from its makers."""

from __future__ import annotations

import hashlib
import http.client
import shutil
import tarfile
import tempfile
import urllib.request
from pathlib import Path, PurePosixPath
from typing import IO

from tqdm import tqdm

from yolov1_edge.errors import InputError

HOME = "https://thor.robots.ox.ac.uk/pascal/VOC"
# Each archive's path under HOME, and its MD5 sum.
ARCHIVES = {
    "voc2007": {
        "voc2007/VOCtrainval_06-Nov-2007.tar": "c52e279531787c972589f7e41ab4ae64",
        "voc2007/VOCtest_06-Nov-2007.tar": "b6e924de25625d8de591ea690078ad9f",
    },
    "voc2012": {"voc2012/VOCtrainval_11-May-2012.tar": "6cd6e144f989b92b3379bac3b3de84fd"},
}
MAX_ARCHIVE_BYTES = 4 << 30


def download(name: str, folder: Path, mirror: str | None = None) -> Path:
    """Unpack the data set as `folder`/VOCdevkit/VOCyear, which appears only once it is whole.

    `mirror` is the URL of a folder that holds the archives.
    """
    year = PurePosixPath("VOCdevkit", name.upper())
    target = folder / year
    if target.exists():
        raise InputError(f"{target} already exists. Use it with --data, or choose another --out.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as staging:
        for path, checksum in ARCHIVES[name].items():
            url = f"{mirror.rstrip('/')}/{PurePosixPath(path).name}" if mirror else f"{HOME}/{path}"
            with tempfile.TemporaryFile(dir=staging) as archive:
                _fetch(url, checksum, archive)
                _unpack(archive, Path(staging), url)
        Path(staging, year).rename(target)
    return target


def _fetch(url: str, checksum: str, archive: IO[bytes]) -> None:
    digest = hashlib.md5()
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            length = int(response.headers.get("Content-Length", 0)) or None
            with tqdm(desc=url.rpartition("/")[2], total=length, unit="B", unit_scale=True, disable=None) as progress:
                while archive.tell() <= MAX_ARCHIVE_BYTES and (chunk := response.read(1 << 20)):
                    digest.update(chunk)
                    progress.update(archive.write(chunk))
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise InputError(f"Cannot download {url} ({error}). Try again, or give a --mirror.") from error
    if digest.hexdigest() != checksum:
        raise InputError(f"{url} does not have the expected checksum. Try again, or give another --mirror.")
    archive.seek(0)


def _unpack(archive: IO[bytes], folder: Path, url: str) -> None:
    """Copy out plain files only, so that no link or path can reach outside `folder`."""
    with tarfile.open(fileobj=archive) as members:
        for member in members:
            path = folder / member.name
            if not (member.isfile() or member.isdir()) or folder.resolve() not in (path / "x").resolve().parents:
                raise InputError(f"{url} holds the unsafe entry '{member.name}'. Use another --mirror.")
            content = members.extractfile(member)
            if content:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file)
