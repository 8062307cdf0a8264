"""Stream addresses, and keeping their passwords out of everything that is printed or saved."""

from __future__ import annotations

import re
from urllib.parse import quote

# People type passwords with @, / and # unescaped, so a login reaches to the last @.
_LOGIN = re.compile(r"(?<=://).*@|(?<![^\s'\"])[^\s/\\:'\"]+:(?![/\\])\S*@|(?<=:/)[^\s/]*:\S*@")
_SECRET_FIELD = re.compile(
    r"((?:pass(?:word|wd|phrase)?|pwd?|pas|token|key|secret|auth|sig(?:nature)?)=|[?&]p=)(?:\"[^\"]*\"|[^&\s]*)", re.I
)
_TYPED_PASSWORD = re.compile(r"(\w+://[^:/]+:)(?!\d+/)(.*)(@[^@]*)")


def has_login(text: str) -> bool:
    return bool(_LOGIN.search(text))


def without_secrets(text: str) -> str:
    """Drop `user:password@`, and mask the values of fields such as `password=` and `token=`."""
    return _SECRET_FIELD.sub(r"\1***", _LOGIN.sub("", text))


def with_escaped_password(url: str) -> str:
    match = _TYPED_PASSWORD.fullmatch(url)
    return match[1] + quote(match[2], safe="%") + match[3] if match else url
