"""A user's parsed JSON or TOML file, which can give the line and column of each value."""

import json
from dataclasses import replace
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, InputError, Severity, WgslbuildError
from wgslbuild.base.jsontext import JsonPath, JsonPlaces, format_path, parse_json


class Document:
    object_word = "an object"
    """What this file's syntax calls a set of keys and values."""
    data: Any

    def __init__(self, text: str, file: str, error: type[WgslbuildError]) -> None:
        self.text = text
        self.file = file
        self.error = error
        """What a fault in this file is raised as."""

    def place(self, path: JsonPath) -> tuple[int | None, int | None]:
        """The line and column of a value, or of its nearest ancestor."""
        raise NotImplementedError

    def name_of(self, path: JsonPath) -> str:
        return format_path(path)

    def diagnostic(
        self, severity: Severity, code: str, path: JsonPath, problem: str, hint: str | None = None
    ) -> Diagnostic:
        """`problem` continues a sentence that starts with the path."""
        message = f"{self.name_of(path)} {problem}"
        return Diagnostic(severity, code, message, self.file, *self.place(path), hint=hint)


class JsonDocument(Document):
    def __init__(self, text: str, file: str, error: type[WgslbuildError] = InputError) -> None:
        super().__init__(text, file, error)
        try:
            self.data = parse_json(text, file)
        except InputError as failure:
            (fault,) = failure.diagnostics
            raise error.of([replace(fault, code=error.default_code)]) from None
        self._places = JsonPlaces(text)

    def place(self, path: JsonPath) -> tuple[int, int]:
        return self._places.of(path)


def describe(value: Any, *, whole: bool = False) -> str:
    """A value as a message prints it."""
    if type(value) in (dict, list):
        return "an object" if type(value) is dict else "a list"
    if hasattr(value, "isoformat"):
        return "a date or time"
    text = json.dumps(value, ensure_ascii=False)
    return text if whole or len(text) <= 40 else f"{text[:37]}..."
