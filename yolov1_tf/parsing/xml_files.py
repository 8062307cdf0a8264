"""Reading users' XML files within stated limits."""

from __future__ import annotations

import json
import re
from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from yolov1_edge.errors import InputError
from yolov1_tf.parsing.text_files import MAX_ANNOTATION_BYTES, MAX_NESTING, read_bytes, read_loosely

_DECLARED_ENCODING = re.compile(rb"<\?xml[^>]*encoding\s*=\s*[\"']([\w.-]+)")


def root_tag(path: Path) -> str:
    """Return the name of a file's first element, without reading all of it."""
    match = re.search(r"<(\w+)", read_loosely(path, 4096))
    return match.group(1) if match else ""


def _nests_too_deeply(root: Element) -> bool:
    if len(list(filter(len, root.iter()))) <= MAX_NESTING:  # Too few elements have children, which is quick to see.
        return False
    level = [root]
    for _ in range(MAX_NESTING + 1):
        level = [child for parent in level for child in parent if len(child)]
    return bool(level)


class Document:
    """A parsed XML file. Line numbers take a slower second pass, made only when a message needs one."""

    def __init__(self, path: Path, limit: int = MAX_ANNOTATION_BYTES) -> None:
        self.path = path
        content = read_bytes(path, limit).lstrip()
        declared = _DECLARED_ENCODING.match(content)  # Expat cannot decode GBK or Shift JIS by itself.
        try:
            self._text = content.decode(declared.group(1).decode() if declared else json.detect_encoding(content))
            if "<!ENTITY" in self._text:
                raise InputError(f"{path} declares an XML entity, which is never expanded. Remove it.")
            self.root = ElementTree.fromstring(self._text)
        except (ElementTree.ParseError, UnicodeError, LookupError) as error:
            raise InputError(f"{path} is not valid XML ({error}). Correct it, or export it again as UTF-8.") from error
        if _nests_too_deeply(self.root):
            raise InputError(f"{path} nests over {MAX_NESTING} levels deep. Export it again.")

    def place(self, element: Element) -> str:
        return f"{self.path}:{self._lines[element]}"

    @cached_property
    def _lines(self) -> dict[Element, int]:
        parser, lines = expat.ParserCreate(), []
        parser.StartElementHandler = lambda *_: lines.append(parser.CurrentLineNumber)
        parser.Parse(self._text, True)
        return dict(zip(self.root.iter(), lines))
