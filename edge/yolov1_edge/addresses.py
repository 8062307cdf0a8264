"""Network addresses, and keeping their secrets out of everything that is printed or saved.

A camera may take a password or a key anywhere in its address. So nothing is shown unless it is known to be safe.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from yolov1_edge.errors import InputError

HIDDEN = "***"
_MAX_FILE_BYTES = 1 << 16
# "rtsp://", or the "rtsp:/" that is left of it in a Path. One letter is a Windows drive.
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]+):/+", re.IGNORECASE)
# An address whose scheme is missing or mistyped, known by its login or by its query.
_NO_SCHEME = re.compile(r"(?:\w+;?//)?[^\s/\\:]+:(?![/\\]).*@|\S*\?\w+=")
_ELEMENT_WITH_ADDRESS = re.compile(r"\w+\s+[\w-]+=.*:/")
_HOST = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::\d{1,5})?(?=[/?]|$)")
_FIELD = re.compile(r"(?:\?|/.*?[?&/_;])\w+=")
# The parts of a path that tell a recorder's streams apart, such as /Streaming/Channels/101 or /video.mjpg.
_PLAIN_PART = re.compile(
    r"(?:(?:axis|bin|cam(?:era)?|cgi|ch(?:annels?)?|feed|h26[45]|live|main|media|mjpe?g|preview|profile|realmonitor"
    r"|snapshot|stream(?:ing)?|sub|video|amp|flv|jpg|mp4|sdp)(?:\d{1,3})?[._-]?(?:\d{1,2}[._-])?)*|\d{1,3}",
    re.IGNORECASE,
)
_ADDRESS_IN_TEXT = re.compile(
    rf"(?<![^\s'\"=(])(?:{_SCHEME.pattern}|[^\s/\\:'\"=]+:(?![/\\])\S*@)\S*[^\s'\").,]", re.IGNORECASE
)


class _Parts(NamedTuple):
    scheme: str  # With its "://", or empty.
    login: str
    host: str  # With its port. It is empty if none was found.
    rest: str
    certain: bool  # Whether `host` cannot be a piece of a password.


def is_address(text: str) -> bool:
    """Tell whether `text` begins with a scheme, such as rtsp://, or has a login or a query."""
    return bool(_SCHEME.match(text.strip()) or _NO_SCHEME.match(text.strip()))


def is_pipeline(text: str) -> bool:
    return " ! " in text or bool(_ELEMENT_WITH_ADDRESS.match(text.strip()))


def safe_name(address: str, with_path: bool = True) -> str:
    """Return the scheme, the host and the port, and the path as far as it is made of the words that cameras use."""
    scheme, _, host, rest, certain = _split(address)
    if not certain:
        return scheme + HIDDEN
    if not with_path:
        return scheme + host
    path, mark, _ = rest.partition("?")
    name = scheme + host
    for part in path.split("/")[1:]:
        if len(part) > 32 or not _PLAIN_PART.fullmatch(part):
            return f"{name}/{HIDDEN}"
        name += f"/{part}"
    return name + (mark and f"?{HIDDEN}")


def pipeline_name(pipeline: str) -> str:
    """Return a GStreamer pipeline's elements without their settings."""
    unquoted = re.sub(r"\"[^\"]*\"|'[^']*'", "", pipeline)
    elements = (re.match(r"\s*([a-z][\w/-]*)(?=[\s,(]|$)", step) for step in unquoted.split(" ! "))
    return " ! ".join(element[1] if element else HIDDEN for element in elements)


def shown(typed: object) -> str:
    """Return something that a user typed, as a message may quote it."""
    text = str(typed)
    if os.path.exists(text):
        return text
    if is_pipeline(text):
        return pipeline_name(text)
    return safe_name(text) if is_address(text) else text


def without_secrets(text: str) -> str:
    """Replace each address in a sentence, such as another library's error, with its safe name."""
    return _ADDRESS_IN_TEXT.sub(lambda match: safe_name(match[0]), text)


def with_escaped_login(address: str) -> str:
    """Return the address as a library needs it. People type passwords with @, / and # as they are."""
    scheme, login, host, rest, _ = _split(address)
    user, colon, password = login.partition(":")
    escaped = quote(user, safe="%") + colon + quote(password, safe="%")
    return scheme + (escaped and f"{escaped}@") + host + rest


def resolve(text: str) -> list[str]:
    """Return the addresses in the variable that `env:NAME` names, or in the file that `@FILE` names, one on each line.

    Other text stands for itself. Every user of a machine can see a command line, so a password is safer in these.
    """
    if os.path.exists(text) or not re.fullmatch(r"env:\w+|@[^*?]+", text):
        return [text]
    if text.startswith("env:"):
        content = os.environ.get(text[4:], "")
    else:
        try:
            with Path(text[1:]).expanduser().open(encoding="utf-8-sig") as file:
                content = file.read(_MAX_FILE_BYTES)
        except (OSError, UnicodeError):
            raise InputError(f"Cannot read {shown(text[1:])}. Check that it exists and is UTF-8 text.") from None
    lines = [line.strip() for line in content.splitlines()]
    addresses = [re.sub(r"""^(["'])(.*)\1$""", r"\2", line) for line in lines if line and not line.startswith("#")]
    all_known = all(_SCHEME.match(address) or is_pipeline(address) for address in addresses)
    if not addresses or not all_known or len(content) >= _MAX_FILE_BYTES:
        raise InputError(f"{text} must hold one address on each line, such as rtsp://user:password@camera/stream.")
    return addresses


def _split(address: str) -> _Parts:
    """Any @ may end the login, or be part of a password before the host or after it. Take the likeliest reading."""
    address = address.strip()
    start = _SCHEME.match(address)
    scheme, text = (f"{start[1].lower()}://", address[start.end() :]) if start else ("", address)
    starts = [0, *(mark.end() for mark in re.finditer("@", text))]
    hosts = [host for host in (_HOST.match(text, position) for position in starts) if host]
    if not hosts:
        return _Parts(scheme, "", "", text, False)
    field = _FIELD.search(text, hosts[0].start())
    candidates = [host for host in hosts if not field or host.start() < field.end()]
    first = hosts[0]
    no_login = first.start() == 0 and ("." in first[0] or ":" not in first[0])  # "admin:12/3@camera" has one.
    host = first if no_login else candidates[-1]
    certain = no_login or "." in host[0] or (len(hosts) == 1 and "@" not in text[host.end() :])
    return _Parts(scheme, text[: max(0, host.start() - 1)], host[0], text[host.end() :], certain)
