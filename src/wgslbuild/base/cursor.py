"""Reading a JSON or TOML document while checking its shape. Every fault is reported, with its line.

root = Cursor.root(JsonDocument(text, file))
root.format_version(1)
root.is_object(known=("format", "name", "sizes"))
name = root.required("name").text()
sizes = [size.whole(least=1) for size in root["sizes"].items()]
root.faults.raise_faults()
"""

import math
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any, Self, TypeVar

from wgslbuild.base.diagnostics import Diagnostic, suggest
from wgslbuild.base.document import Document, describe
from wgslbuild.base.jsontext import JsonPath

T = TypeVar("T")

IDENTIFIER = "[A-Za-z_][A-Za-z0-9_]*"
STABLE_ID = "[A-Za-z0-9][A-Za-z0-9_]*"
_PATTERN_NAMES = {
    IDENTIFIER: "letters, digits and '_', not starting with a digit",
    STABLE_ID: "letters, digits and '_', not starting with '_'",
}
_ABSENT: Any = object()


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= 1.7976931348623157e308


def is_whole(value: Any) -> bool:
    return is_number(value) and value == math.floor(value)


def misspelling(keys: Iterable[str], wanted: str) -> str | None:
    """The one of `keys` that looks like an attempt at `wanted`."""
    import difflib

    names = {key.casefold(): key for key in keys}
    nearest = difflib.get_close_matches(wanted.casefold(), names, n=1, cutoff=0.75)
    return names[nearest[0]] if nearest else None


class Faults(list[Diagnostic]):
    """The errors that the cursors of one document have recorded."""

    def __init__(self, document: Document) -> None:
        self.document = document

    def raise_faults(self) -> None:
        if self:
            raise self.document.error.of(dict.fromkeys(self))


class Cursor:
    """A place in a document. It is false if the document has no value there.

    Reading a value that is absent or faulty gives a default, so that reading goes on.
    """

    __slots__ = ("_aside", "faults", "path", "value")

    def __init__(self, value: Any, path: JsonPath, faults: Faults, aside: str = "") -> None:
        self.value = value
        self.path = path
        self.faults = faults
        self._aside = aside

    @classmethod
    def root(cls, document: Document) -> Self:
        return cls(document.data, (), Faults(document))

    def holding(self, value: Any, aside: str = "") -> Self:
        """A cursor at the same place with another value. `aside` is added to its errors."""
        return type(self)(value, self.path, self.faults, aside)

    def __bool__(self) -> bool:
        return self.value is not _ABSENT

    def __getitem__(self, key: str) -> Self:
        value = self.value.get(key, _ABSENT) if type(self.value) is dict else _ABSENT
        return type(self)(value, (*self.path, key), self.faults, self._aside)

    def optional(self, key: str) -> Self:
        """Returns `self[key]`, but `null` counts as absent."""
        member = self[key]
        if member.value is None:
            member.value = _ABSENT
        return member

    def required(self, key: str) -> Self:
        """Returns `self[key]`, and records an error if the key is missing."""
        if self.is_object() and key not in self.value:
            near = misspelling(self.value, key)
            self.fault(f"has no '{key}'", near and f"rename '{near}' to '{key}'")
        return self[key]

    @property
    def line(self) -> int | None:
        return self.faults.document.place(self.path)[0]

    def diagnostic(self, key: str | None, problem: str, hint: str | None = None) -> Diagnostic:
        """An error about a member, or about this value if `key` is `None`. It is not recorded."""
        document, path = self.faults.document, self.path if key is None else (*self.path, key)
        code = document.error.default_code
        return document.diagnostic("error", code, path, problem + self._aside, hint)

    def fault(self, problem: str, hint: str | None = None) -> None:
        """Record an error. `problem` continues a sentence that starts with this value's path."""
        self.faults.append(self.diagnostic(None, problem, hint))

    def check(self, holds: bool, wanted: str, hint: str | None = None) -> bool:
        """Whether the value is there and is what `wanted` says. A wrong one is a fault."""
        if self.value is _ABSENT:
            return False
        if not holds:
            is_object = type(self.value) is dict
            given = self.faults.document.object_word if is_object else describe(self.value)
            self.fault(f"must be {wanted}, not {given}", hint)
        return holds

    def format_version(self, newest: int, default: int | None = None) -> int:
        """The file's `format`. Raises if it is too new, since the rest may mean something else."""
        at = self.required("format") if default is None else self["format"]
        version = at.whole(least=1) or default or 0
        if version > newest:
            message = f"the file has format {version}, and this wgslbuild reads format {newest}"
            self.faults.append(
                replace(at.diagnostic(None, "", "upgrade wgslbuild"), message=message)
            )
        self.faults.raise_faults()
        return version

    def is_object(
        self, known: Collection[str] | None = None, required: Iterable[str] = (), what: str = "key"
    ) -> bool:
        """Checks that the value is an object.

        With `known`, any other key is a fault: "is not a known `what`".
        """
        if not self.check(type(self.value) is dict, self.faults.document.object_word):
            return False
        for key in required:
            if key not in self.value:
                self.fault(f"has no '{key}'")
        if known is not None:
            for key in self.value:
                if key not in known:
                    self[key].fault(f"is not a known {what}", suggest(key, known))
        return True

    def entries(self, pattern: str | None = None) -> dict[str, Self]:
        """An object's members. With `pattern`, each key must match it."""
        members = {key: self[key] for key in self.value} if self.is_object() else {}
        for key, member in members.items():
            if pattern and not re.fullmatch(pattern, key):
                member.fault(f"must have a name of {_PATTERN_NAMES[pattern]}")
        return members

    def items(self, *, may_be_empty: bool = False) -> list[Self]:
        hint = "put it in [ ]" if type(self.value) is str else None
        if not self.check(type(self.value) is list, "a list", hint):
            return []
        if not self.value and not may_be_empty:
            self.fault("must not be an empty list")
        return [
            type(self)(item, (*self.path, index), self.faults, self._aside)
            for index, item in enumerate(self.value)
        ]

    def one_or_many(self) -> list[Self]:
        """A list's items. Any other value counts as a list of one."""
        if type(self.value) is list:
            return self.items(may_be_empty=True)
        return [self] if self else []

    def _or(self, default: T, holds: bool, wanted: str, hint: str | None = None) -> Any | T:
        return self.value if self.check(holds, wanted, hint) else default

    def text(self) -> str | None:
        return self._or(None, type(self.value) is str, "a string")

    def texts(self) -> tuple[str, ...]:
        """A list of strings. One string counts as a list of one."""
        return tuple(item.value for item in self.one_or_many() if item.text() is not None)

    def name(self, pattern: str = "(?s).+", wanted: str | None = None) -> str | None:
        holds = type(self.value) is str and bool(re.fullmatch(pattern, self.value))
        wanted = wanted or f"a string of {_PATTERN_NAMES.get(pattern, 'at least one character')}"
        return self._or(None, holds, wanted)

    def boolean(self, default: bool = False) -> bool:
        return bool(self._or(default, type(self.value) is bool, "true or false"))

    def number(self) -> float | None:
        return self._or(None, is_number(self.value), "a finite number")

    def constant(self) -> bool | float | None:
        """The value of a pipeline constant."""
        holds = type(self.value) is bool or is_number(self.value)
        return self._or(None, holds, "a finite number or a boolean")

    def whole(self, least: int = 0, most: float = math.inf) -> int | None:
        if is_whole(self.value) and least <= self.value <= most:
            return int(self.value)
        upper = "up" if most == math.inf else f"to {most:,}"
        return self._or(None, False, f"a whole number from {least} {upper}")

    def choice(self, options: Collection[str], wanted: str | None = None) -> str | None:
        if not self or (type(self.value) is str and self.value in options):
            return self.value if self else None
        hint = suggest(self.value, options) if type(self.value) is str else None
        return self._or(None, False, wanted or f"one of {', '.join(options)}", hint)
