"""The shape-checking cursor, extended for a package's JSON: formulas, and JavaScript's keys."""

from collections.abc import Iterable
from typing import Any

from wgslbuild.base import cursor
from wgslbuild.base.cursor import is_number
from wgslbuild.packages.hub.manifest.model import Formula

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


class Cursor(cursor.Cursor):
    __slots__ = ()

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
