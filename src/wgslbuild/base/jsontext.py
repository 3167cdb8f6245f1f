"""JSON that users write: parsing with clear errors, and finding a value's place in the text."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from wgslbuild.base.bounds import MAX_JSON_DEPTH
from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.spans import Lines

JsonPath = tuple[str | int, ...]

_STRING_OR_CONSTANT = r'"[^"\\]*(?:\\.[^"\\]*)*"|NaN|-?Infinity'
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_CONTAINERS = (dict, list)
_scan = json.JSONDecoder().raw_decode


def parse_json(text: str, file: str) -> Any:
    """Parses standard JSON only. As in JavaScript, the last of two equal keys wins."""

    def refuse_constant(name: str) -> NoReturn:
        offset = next(m.start() for m in re.finditer(_STRING_OR_CONSTANT, text) if m[0] == name)
        raise json.JSONDecodeError(f"{name} is not a JSON value", text, offset)

    too_deep = InputError(f"the JSON nests deeper than {MAX_JSON_DEPTH} levels", file=file)
    try:
        value = json.loads(text, parse_constant=refuse_constant)
        if _SURROGATE_ESCAPE.search(text):
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise InputError(
            f"not valid JSON: {error.msg}",
            file=file,
            line=error.lineno,
            column=error.colno,
            hint=_syntax_hint(text, error.pos),
        ) from None
    except UnicodeEncodeError:
        raise InputError("a JSON string holds half of a surrogate pair", file=file) from None
    except ValueError:
        raise InputError("a JSON number has too many digits", file=file) from None
    except RecursionError:
        raise too_deep from None
    if _nests_too_deep(value):
        raise too_deep
    return value


def _syntax_hint(text: str, offset: int) -> str | None:
    if not text.strip():
        return "the file is empty"
    if text.startswith(("//", "/*"), offset):
        return "JSON has no comments: remove it"
    if text.startswith(("]", "}"), offset) and text[:offset].rstrip().endswith(","):
        return "remove the comma before the closing bracket"
    return None


def _nests_too_deep(value: Any) -> bool:
    level = [value] if type(value) in _CONTAINERS else []
    for _ in range(MAX_JSON_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) in _CONTAINERS
        ]
        if not level:
            return False
    return True


class JsonPlaces:
    """Where values are in valid JSON. Only the containers on the way to a value are scanned."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._members: dict[int, dict[str | int, int]] = {}
        self._lines: Lines | None = None

    def start(self, path: Sequence[str | int]) -> tuple[int, bool]:
        """The offset of the value at `path` and true, or of its nearest ancestor and false."""
        offset = _skip(self._text, 0)
        for step in path:
            if offset not in self._members:
                self._members[offset] = dict(_members(self._text, offset))
            if step not in self._members[offset]:
                return offset, False
            offset = self._members[offset][step]
        return offset, True

    def end(self, start: int) -> int:
        """The offset just past the value that begins at `start`."""
        return _scan(self._text, start)[1]

    def of(self, path: Sequence[str | int]) -> tuple[int, int]:
        """The line and column of the value at `path`, or of its nearest ancestor."""
        offset, _ = self.start(path)
        self._lines = self._lines or Lines.of(self._text)
        return self._lines.position(offset)


def _members(text: str, start: int) -> Iterator[tuple[str | int, int]]:
    """Where each member of the container at `start` begins. json's own scanner steps over them."""
    if not text.startswith(("{", "["), start):
        return
    offset = _skip(text, start + 1)
    for index in itertools.count():
        if text[offset] in "]}":
            return
        key = index
        if text[start] == "{":
            key, offset = _scan(text, offset)
            offset = _skip(text, offset)
        yield key, offset
        offset = _skip(text, _scan(text, offset)[1])


def _skip(text: str, offset: int) -> int:
    gap = _BETWEEN_VALUES.match(text, offset)
    return gap.end() if gap else offset


def format_path(path: Sequence[str | int]) -> str:
    """A path as messages print it: `$.operations["a b"].variants[0]`."""
    return "$" + "".join(
        f".{part}"
        if isinstance(part, str) and part.isidentifier()
        else f"[{json.dumps(part, ensure_ascii=False)}]"
        for part in path
    )
