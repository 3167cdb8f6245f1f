"""Checking the shape of a user's JSON file, with every fault placed by JSON path and line."""

import json
from collections.abc import Callable, Iterator
from typing import Any, Literal

from wgslbuild.base.diagnostics import Diagnostic, InputError, Severity
from wgslbuild.base.jsontext import JsonPath, JsonPlaces, format_path

Kind = Literal[
    "an object",
    "a list",
    "a string",
    "a name",
    "a boolean",
    "a whole number",
    "a number or a boolean",
]

_TESTS: dict[Kind, Callable[[Any], bool]] = {
    "an object": lambda value: type(value) is dict,
    "a list": lambda value: type(value) is list,
    "a string": lambda value: type(value) is str,
    "a name": lambda value: type(value) is str and bool(value.strip()),
    "a boolean": lambda value: type(value) is bool,
    "a whole number": lambda value: type(value) in (int, float) and value >= 0 and value % 1 == 0,
    "a number or a boolean": lambda value: type(value) in (int, float, bool),
}


class JsonDocument:
    """A parsed file that can say where each of its values is."""

    def __init__(self, text: str, file: str, data: Any) -> None:
        self.text = text
        self.file = file
        self.data = data
        self._places = JsonPlaces(text)

    def place(self, path: JsonPath) -> tuple[int, int]:
        """The line and column of a value, or of its nearest ancestor."""
        return self._places.of(path)

    def diagnostic(
        self, severity: Severity, code: str, path: JsonPath, problem: str, hint: str | None = None
    ) -> Diagnostic:
        """`problem` continues a sentence that starts with the path."""
        message = f"{format_path(path)} {problem}"
        return Diagnostic(severity, code, message, self.file, *self.place(path), hint=hint)


class ShapeChecker:
    """Collects faults, so that one run reports them all. A faulty value reads as `None`."""

    def __init__(self, document: JsonDocument) -> None:
        self._document = document
        self._faults: list[Diagnostic] = []

    def fault(self, path: JsonPath, problem: str, hint: str | None = None) -> None:
        self._faults.append(self._document.diagnostic("error", "input", path, problem, hint))

    def raise_faults(self) -> None:
        if self._faults:
            raise InputError.of(self._faults)

    def is_a(self, value: Any, path: JsonPath, kind: Kind) -> bool:
        if _TESTS[kind](value):
            return True
        self.fault(path, f"must be {kind}, not {describe(value)}")
        return False

    def optional(self, owner: dict[str, Any], path: JsonPath, key: str, kind: Kind) -> Any:
        return None if owner.get(key) is None else self.required(owner, path, key, kind)

    def required(self, owner: dict[str, Any], path: JsonPath, key: str, kind: Kind) -> Any:
        if key not in owner:
            self.missing(owner, path, key)
            return None
        value = owner[key]
        return value if _TESTS[kind](value) or self.is_a(value, (*path, key), kind) else None

    def missing(self, owner: dict[str, Any], path: JsonPath, key: str) -> None:
        near = self.misspelling(owner, key)
        self.fault(path, f"has no '{key}'", near and f"rename '{near}' to '{key}'")

    @staticmethod
    def misspelling(owner: dict[str, Any], key: str) -> str | None:
        import difflib

        names = {name.casefold(): name for name in owner}
        nearest = difflib.get_close_matches(key.casefold(), names, n=1, cutoff=0.75)
        return names[nearest[0]] if nearest else None

    def items(
        self, owner: dict[str, Any], path: JsonPath, key: str, kind: Kind
    ) -> Iterator[tuple[Any, JsonPath]]:
        """The sound items of an optional list, with their paths."""
        for index, item in enumerate(self.optional(owner, path, key, "a list") or ()):
            at = (*path, key, index)
            if self.is_a(item, at, kind):
                yield item, at


def describe(value: Any, *, whole: bool = False) -> str:
    if type(value) in (dict, list):
        return "an object" if type(value) is dict else "a list"
    text = json.dumps(value, ensure_ascii=False)
    return text if whole or len(text) <= 40 else f"{text[:37]}..."
