"""TOML that users write: parsing with clear errors, and finding the line that sets a key."""

import re
from functools import cached_property
from typing import Any

from wgslbuild.base.bounds import MAX_NUMBER_BITS, MAX_TOML_DEPTH
from wgslbuild.base.diagnostics import ConfigError, WgslbuildError
from wgslbuild.base.document import Document
from wgslbuild.base.jsontext import JsonPath
from wgslbuild.base.text import line_and_column, line_at

_KEY = r"""[\w-]+|"[^"\n]*"|'[^'\n]*'"""
_DOTTED = rf"(?:{_KEY})(?:\s*\.\s*(?:{_KEY}))*"
_TOO_DEEP = f"nests deeper than {MAX_TOML_DEPTH} levels"


class TomlDocument(Document):
    object_word = "a table"

    def __init__(self, text: str, file: str, error: type[WgslbuildError] = ConfigError) -> None:
        super().__init__(text, file, error)
        if not text:  # as for a project with no config, which then need not import tomllib
            self.data = {}
            return
        import tomllib

        # tomllib's time and memory grow with the square of a dotted key's length.
        if long_key := re.search(rf"\.(?:[ \t]*(?:{_KEY})[ \t]*\.){{{MAX_TOML_DEPTH}}}", text):
            line, _ = line_and_column(text, long_key.start())
            raise error(f"a key {_TOO_DEEP}", file=file, line=line)
        try:
            self.data = tomllib.loads(text)
        except RecursionError:
            raise error(f"the TOML {_TOO_DEEP}", file=file) from None
        except tomllib.TOMLDecodeError as failure:
            raise self._syntax_error(str(failure)) from None
        except ValueError:
            raise error(f"a number has more than {MAX_NUMBER_BITS:,} bits", file=file) from None
        self._refuse_extremes(self.data, ())

    def name_of(self, path: JsonPath) -> str:
        name = "".join(f"[{part}]" if type(part) is int else f".{part}" for part in path)
        return f"'{name[1:]}'" if path else "the file"

    def place(self, path: JsonPath) -> tuple[int | None, None]:
        while path and path not in self._lines:
            path = path[:-1]
        return self._lines.get(path), None

    @cached_property
    def _lines(self) -> dict[JsonPath, int]:
        """The first line that names each key. tomllib keeps no positions."""

        def split(dotted: str) -> list[str]:
            return [key.strip("\"'") for key in re.findall(_KEY, dotted)]

        lines: dict[JsonPath, int] = {}
        last_index: dict[JsonPath, int] = {}  # of each [[list of tables]]
        table: JsonPath = ()
        for number, line in enumerate(self.text.split("\n"), 1):
            if header := re.match(rf"\s*\[(\[)?\s*({_DOTTED})\s*\]\]?\s*(#|$)", line):
                table = ()
                for key in split(header[2]):
                    table += (last_index[table], key) if table in last_index else (key,)
                if header[1]:
                    last_index[table] = last_index.get(table, -1) + 1
                    table += (last_index[table],)
                path = table
            elif assignment := re.match(rf"\s*({_DOTTED})\s*=", line):
                path = (*table, *split(assignment[1]))
            else:
                continue
            while path and path not in lines:
                lines[path], path = number, path[:-1]
        return lines

    def _refuse_extremes(self, container: Any, path: JsonPath) -> None:
        """Refuses valid TOML that Python cannot print, store or use as a path."""
        for key, value in container.items() if type(container) is dict else enumerate(container):
            at, problem = (*path, key), None
            if (type(key) is str and "\0" in key) or (type(value) is str and "\0" in value):
                problem = "holds a NUL character"
            elif type(value) is int and value.bit_length() > MAX_NUMBER_BITS:
                problem = f"has more than {MAX_NUMBER_BITS:,} bits"
            elif type(value) in (dict, list) and len(at) >= MAX_TOML_DEPTH:
                at, problem = at[:4], _TOO_DEEP
            elif type(value) in (dict, list):
                self._refuse_extremes(value, at)
            if problem:
                code = self.error.default_code
                raise self.error.of([self.diagnostic("error", code, at, problem)])

    def _syntax_error(self, message: str) -> WgslbuildError:
        place = re.search(r" \(at (?:line (\d+), column (\d+)|end of document)\)", message)
        line, column = (int(place[1]), int(place[2])) if place and place[1] else (None, None)
        cause = message[: place.start()] if place else message
        source_line = line_at(self.text, line or 0)
        character = source_line[column - 1 : column] if column else ""
        hint = None
        if not character.isascii():
            hint = f"replace the character U+{ord(character):04X} with a plain space or quote"
        elif "\\" in cause + source_line:
            hint = "write paths with / or between single quotes"
        line = line or self.text.rstrip().count("\n") + 1
        message = f"not valid TOML: {cause}"
        return self.error(message, file=self.file, line=line, column=column, hint=hint)
