"""A place in a JSON document, for reading it while collecting every fault with its path."""

import math
import re
from collections.abc import Collection, Iterable
from typing import Any, TypeVar

from wgslbuild.base.diagnostics import suggest
from wgslbuild.base.jsontext import JsonPath
from wgslbuild.hub.manifest.model import Formula
from wgslbuild.project.jsonshape import JsonDocument, ShapeChecker, describe

T = TypeVar("T")

IDENTIFIER = "[A-Za-z_][A-Za-z0-9_]*"
STABLE_ID = "[A-Za-z0-9][A-Za-z0-9_]*"
_PATTERN_NAMES = {
    IDENTIFIER: "letters, digits and '_', not starting with a digit",
    STABLE_ID: "letters, digits and '_', not starting with '_'",
}
FORBIDDEN_KEYS = frozenset(
    [
        "constructor",
        "toString",
        "toLocaleString",
        "valueOf",
        "hasOwnProperty",
        "isPrototypeOf",
        "propertyIsEnumerable",
        "__proto__",
        "__defineGetter__",
        "__defineSetter__",
        "__lookupGetter__",
        "__lookupSetter__",
    ]
)
_ABSENT: Any = object()
_UNDER_A_FAULT: Any = object()


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= 1.7976931348623157e308


def is_whole(value: Any) -> bool:
    return is_number(value) and value == math.floor(value)


class Cursor:
    """Reading a value that is absent or faulty gives the default, so that reading goes on."""

    def __init__(self, value: Any, path: JsonPath, faults: ShapeChecker, aside: str = "") -> None:
        self.value = value
        self.path = path
        self.faults = faults
        self._aside = aside

    @classmethod
    def root(cls, document: JsonDocument) -> "Cursor":
        return cls(document.data, (), ShapeChecker(document))

    def holding(self, value: Any, aside: str = "") -> "Cursor":
        """The same place with another value. `aside` is added to each fault under it."""
        return Cursor(value, self.path, self.faults, aside)

    def __bool__(self) -> bool:
        return self.value is not _ABSENT and self.value is not _UNDER_A_FAULT

    def __getitem__(self, key: str) -> "Cursor":
        found = self.value.get(key, _ABSENT) if type(self.value) is dict else _UNDER_A_FAULT
        return Cursor(found, (*self.path, key), self.faults, self._aside)

    def fault(self, problem: str, hint: str | None = None) -> None:
        self.faults.fault(self.path, problem + self._aside, hint)

    def check(self, holds: bool, wanted: str, hint: str | None = None) -> bool:
        """Whether the value is there and is what `wanted` says. A wrong one is a fault."""
        if self and not holds:
            self.fault(f"must be {wanted}, not {describe(self.value)}", hint)
        return bool(self) and holds

    def is_object(self, known: Collection[str] | None = None, required: Iterable[str] = ()) -> bool:
        """With `known`, any other key is a fault."""
        if not self.check(type(self.value) is dict, "an object"):
            return False
        for key in required:
            if key not in self.value:
                self.fault(f"has no '{key}'")
        for key in self.value:
            if known is not None and key not in known:
                self[key].fault("is not a known key", suggest(key, known))
        return True

    def entries(self, pattern: str | None = None) -> dict[str, "Cursor"]:
        found = {key: self[key] for key in self.value} if self.is_object() else {}
        for key, entry in found.items():
            if pattern and not re.fullmatch(pattern, key):
                entry.fault(f"must have a name of {_PATTERN_NAMES[pattern]}")
        return found

    def items(self, *, may_be_empty: bool = False) -> list["Cursor"]:
        hint = "put it in [ ]" if type(self.value) is str else None
        if not self.check(type(self.value) is list, "a list", hint):
            return []
        if not self.value and not may_be_empty:
            self.fault("must not be an empty list")
        return [
            Cursor(item, (*self.path, index), self.faults, self._aside)
            for index, item in enumerate(self.value)
        ]

    def _or(self, default: T, holds: bool, wanted: str, hint: str | None = None) -> Any | T:
        return self.value if self.check(holds, wanted, hint) else default

    def text(self) -> str | None:
        return self._or(None, type(self.value) is str, "a string")

    def name(self, pattern: str = "(?s).+", wanted: str | None = None) -> str | None:
        holds = type(self.value) is str and bool(re.fullmatch(pattern, self.value))
        wanted = wanted or f"a string of {_PATTERN_NAMES.get(pattern, 'at least one character')}"
        return self._or(None, holds, wanted)

    def boolean(self, default: bool = False) -> bool:
        return bool(self._or(default, type(self.value) is bool, "true or false"))

    def number(self) -> float | None:
        return self._or(None, is_number(self.value), "a finite number")

    def whole(self, least: int = 0) -> int | None:
        holds = is_whole(self.value) and self.value >= least
        return int(self.value) if self.check(holds, f"a whole number from {least} up") else None

    def choice(self, options: Collection[str], wanted: str | None = None) -> str | None:
        if not self or (type(self.value) is str and self.value in options):
            return self.value if self else None
        hint = suggest(self.value, options) if type(self.value) is str else None
        return self._or(None, False, wanted or f"one of {', '.join(options)}", hint)

    def formula(self, *, lists: bool = False) -> Formula:
        """An expression or a literal; with `lists`, also a list of them."""
        is_list = lists and type(self.value) is list
        for part in self.items(may_be_empty=True) if is_list else [self]:
            holds = type(part.value) in (str, bool) or is_number(part.value)
            part.check(holds, "an expression, a number or a boolean")
        return Formula(self.value if self else None, self.path)

    def clauses(self) -> tuple[Formula, ...]:
        return tuple(
            Formula(item.value, item.path)
            for item in self.items()
            if item.name(wanted="an expression in a string")
        )


def report_repeats(named: Iterable[tuple[str | None, Cursor]], what: str) -> None:
    seen = set()
    for name, place in named:
        if name is not None and name in seen:
            place.fault(f"repeats the {what} '{name}'")
        seen.add(name)


def without_comments(at: Cursor) -> Any:
    """The value with no `$comment` keys. Keys that JavaScript objects inherit are faults."""
    if type(at.value) is list:
        if not any(type(item) in (list, dict) for item in at.value):
            return at.value
        return [without_comments(item) for item in at.items()]
    if type(at.value) is not dict:
        return at.value
    kept = {}
    for key, value in at.value.items():
        if key in FORBIDDEN_KEYS:
            at[key].fault("is a forbidden key: every JavaScript object has it")
        elif key == "$comment":
            at[key].text()
        else:
            kept[key] = without_comments(at[key]) if type(value) in (list, dict) else value
    return kept
