"""A user's TOML file: typed access that collects every fault, each with its line."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from typing import Any

from wgslbuild.base.diagnostics import ConfigError, Diagnostic, suggest
from wgslbuild.base.text import line_at

KeyPath = tuple[str | int, ...]

_KIND_NAMES: dict[type, str] = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "a boolean",
    list: "a list",
    dict: "a table",
}
_KEY = r"""[\w-]+|"[^"]*"|'[^']*'"""
_DOTTED = rf"(?:{_KEY})(?:\s*\.\s*(?:{_KEY}))*"


class TomlFile:
    def __init__(self, text: str, file: str) -> None:
        self.file = file
        self.faults: list[Diagnostic] = []
        self._text = text
        try:
            self.root = Table(self, (), tomllib.loads(text))
        except RecursionError:
            raise ConfigError("the TOML nests too deeply", file=file) from None
        except ValueError as error:
            raise self._syntax_error(str(error)) from None

    def raise_faults(self) -> None:
        faults, self.faults = self.faults, []
        if faults:
            raise ConfigError.of(faults)

    def line_of(self, path: KeyPath) -> int | None:
        """Where a key is set, or else its nearest ancestor. tomllib keeps no positions."""
        best, best_line = 0, None
        for line, keys in self._keys_by_line():
            shared = next(
                (i for i, (a, b) in enumerate(zip(keys, path, strict=False)) if a != b),
                min(len(keys), len(path)),
            )
            if shared > best:
                best, best_line = shared, line
        return best_line

    def _keys_by_line(self) -> Iterator[tuple[int, KeyPath]]:
        def split(dotted: str) -> KeyPath:
            return tuple(key.strip("\"'") for key in re.findall(_KEY, dotted))

        table: KeyPath = ()
        repeats: dict[KeyPath, int] = {}
        for number, line in enumerate(self._text.split("\n"), 1):
            if header := re.match(rf"\s*\[(\[)?\s*({_DOTTED})\s*\]\]?\s*(#|$)", line):
                table = split(header[2])
                if header[1]:
                    repeats[table] = repeats.get(table, -1) + 1
                    table = (*table, repeats[table])
                yield number, table
            elif assignment := re.match(rf"\s*({_DOTTED})\s*=", line):
                yield number, table + split(assignment[1])

    def _syntax_error(self, message: str) -> ConfigError:
        place = re.search(r" \(at (?:line (\d+), column (\d+)|end of document)\)", message)
        line, column = (int(place[1]), int(place[2])) if place and place[1] else (None, None)
        cause = message[: place.start()] if place else message
        found = line_at(self._text, line)[column - 1 : column] if line and column else ""
        if not found.isascii():
            hint = f"replace the character U+{ord(found):04X} with a plain space or quote"
        else:
            hint = (
                "write paths with / or between single quotes"
                if "\\" in cause + line_at(self._text, line or 0)
                else ""
            )
        return ConfigError(
            f"not valid TOML: {cause}",
            file=self.file,
            line=line or self._text.rstrip().count("\n") + 1,
            column=column,
            hint=hint or None,
        )


class Table:
    """A faulty value is recorded in the file's `faults` and reads as absent."""

    def __init__(self, source: TomlFile, path: KeyPath, data: dict[str, Any]) -> None:
        self.source = source
        self.path = path
        self.data = data

    def diagnostic(self, key: str | None, problem: str, hint: str | None = None) -> Diagnostic:
        """`problem` continues a sentence that starts with the key's full name."""
        path = self.path if key is None else (*self.path, key)
        name = "".join(f"[{part}]" if type(part) is int else f".{part}" for part in path)[1:]
        line = self.source.line_of(path)
        return Diagnostic(
            "error", "config", f"'{name}' {problem}", self.source.file, line, hint=hint
        )

    def fault(self, key: str | None, problem: str, hint: str | None = None) -> None:
        self.source.faults.append(self.diagnostic(key, problem, hint))

    def only(self, known: Iterable[str], what: str = "setting") -> bool:
        """Refuse other keys, suggesting the nearest. False if there were any."""
        names = list(known)
        unknown = [key for key in self.data if key not in names]
        for key in unknown:
            self.fault(key, f"is not a known {what}", suggest(key, names))
        return not unknown

    def get(self, key: str, *kinds: type) -> Any:
        value = self.data.get(key)
        if value is None or type(value) in kinds:
            return value
        wanted = " or ".join(_KIND_NAMES[kind] for kind in kinds)
        self.fault(key, f"must be {wanted}, not {_KIND_NAMES.get(type(value), 'a date or time')}")
        return None

    def strings(self, key: str) -> tuple[str, ...]:
        """A list of strings. One string counts as a list of one."""
        value = self.get(key, list, str) or []
        items = [value] if type(value) is str else value
        if all(type(item) is str for item in items):
            return tuple(items)
        self.fault(key, "must be a list of strings")
        return ()

    def table(self, key: str) -> "Table":
        return Table(self.source, (*self.path, key), self.get(key, dict) or {})

    def tables(self, key: str) -> "list[Table]":
        """A list of tables. One table counts as a list of one."""
        value = self.get(key, list, dict)
        if type(value) is dict:
            return [self.table(key)]
        if all(type(item) is dict for item in value or ()):
            return [
                Table(self.source, (*self.path, key, index), item)
                for index, item in enumerate(value or ())
            ]
        self.fault(key, "must be a table or a list of tables")
        return []

    def named_tables(self, key: str) -> "dict[str, Table]":
        """The `[key.NAME]` tables, by name."""
        parent = self.table(key)
        return {
            name: parent.table(name) for name in parent.data if parent.get(name, dict) is not None
        }
