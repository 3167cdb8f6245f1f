"""Expanding `$use`, by which source manifests share parts. A published manifest has none.

In an object, `"$use": "ops/rnn.json#/derive"` stands for the members of that object. In a list,
an item `{"$use": ...}` that names a list stands for its items.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

from wgslbuild.base.diagnostics import Diagnostic, InputError, Severity, suggest
from wgslbuild.base.document import Document, JsonDocument, describe
from wgslbuild.base.jsontext import JsonPath
from wgslbuild.packages.hub.manifest.families import MAX_EXPANDED_VALUES
from wgslbuild.packages.hub.manifest.passes import PATH_RULE, is_package_path

USE = "$use"
_MAX_DEPTH = 100
Read = Callable[[str], JsonDocument | None]


class _WrittenValue(NamedTuple):
    """A value, where it is written."""

    document: JsonDocument
    path: JsonPath
    value: Any

    def member(self, key: str | int) -> "_WrittenValue":
        return _WrittenValue(self.document, (*self.path, key), self.value[key])

    def refuse(self, problem: str, hint: str | None = None) -> NoReturn:
        raise InputError.of([self.document.diagnostic("error", "input", self.path, problem, hint)])


class ExpandedManifest(JsonDocument):
    """Its text is plain JSON, and its diagnostics lead to the file that holds the value."""

    def __init__(self, file: str, data: Any, origins: dict[JsonPath, _WrittenValue]) -> None:
        Document.__init__(self, json.dumps(data), file, InputError)
        self.data = data
        self._origins = origins

    def place(self, path: JsonPath) -> tuple[int, int]:
        """Returns a place in the manifest's own file.

        For a shared value, that is its nearest ancestor written there.
        """
        origin = next(origin for origin in self._lineage(path) if origin.document.file == self.file)
        return origin.document.place(origin.path)

    def diagnostic(
        self, severity: Severity, code: str, path: JsonPath, problem: str, hint: str | None = None
    ) -> Diagnostic:
        origin = next(self._lineage(path))
        return origin.document.diagnostic(severity, code, origin.path, problem, hint)

    def _lineage(self, path: JsonPath) -> Iterator[_WrittenValue]:
        for length in range(len(path), -1, -1):
            if origin := self._origins.get(path[:length]):
                yield origin._replace(path=(*origin.path, *path[length:]))


def expand_uses(
    manifest: JsonDocument, read: Read, missing_hint: str | None = None
) -> JsonDocument:
    """`read` gives a shared file by its name, or `None`. It is asked once for each."""
    if USE not in manifest.text:
        return manifest
    expander = _UseExpander(read, missing_hint)
    data = expander.expand(_WrittenValue(manifest, (), manifest.data), (), 0)
    return ExpandedManifest(manifest.file, data, expander.origins) if expander.used else manifest


class _UseExpander:
    def __init__(self, read: Read, missing_hint: str | None) -> None:
        self._read = read
        self._missing_hint = missing_hint
        self._documents: dict[str, JsonDocument | None] = {}
        self._steps = 0
        self.origins: dict[JsonPath, _WrittenValue] = {}
        self.used = False

    def expand(self, origin: _WrittenValue, path: JsonPath, depth: int) -> Any:
        self._count(origin, depth)
        self.origins[path] = origin
        if type(origin.value) is list:
            return [
                self.expand(item, (*path, index), depth + 1)
                for index, item in enumerate(self._items(origin, depth))
            ]
        if type(origin.value) is not dict:
            return origin.value
        members = {}
        for key, member in self._members(origin, depth):
            if key in members and key != "$comment":
                member.refuse(f"is also given by way of '{USE}'", "keep one of the two")
            members[key] = self.expand(member, (*path, key), depth + 1)
        return members

    def _members(self, origin: _WrittenValue, depth: int) -> Iterator[tuple[str, _WrittenValue]]:
        for key in origin.value:
            member = origin.member(key)
            if key != USE:
                yield key, member
                continue
            shared = self._follow(member, depth)
            if type(shared.value) is not dict:
                member.refuse(f"must name an object here, not {describe(shared.value)}")
            yield from self._members(shared, depth + 1)

    def _items(self, origin: _WrittenValue, depth: int) -> Iterator[_WrittenValue]:
        for item in map(origin.member, range(len(origin.value))):
            if type(item.value) is dict and item.value.keys() - {"$comment"} == {USE}:
                shared = self._follow(item.member(USE), depth)
                if type(shared.value) is list:
                    yield from self._items(shared, depth + 1)
                    continue
            yield item

    def _follow(self, use: _WrittenValue, depth: int) -> _WrittenValue:
        self._count(use, depth)
        self.used = True
        if type(use.value) is not str:
            use.refuse(f"must be a string such as 'shared.json#/derive', not {describe(use.value)}")
        name, _, pointer = use.value.partition("#")
        document = self._document(name, use) if name else use.document
        target = _WrittenValue(document, (), document.data)
        for key in filter(None, pointer.split("/")):
            keys = target.value if type(target.value) is dict else ()
            if key not in keys:
                use.refuse(f"names '{key}', which {document.file} lacks there", suggest(key, keys))
            target = target.member(key)
        return target

    def _document(self, name: str, use: _WrittenValue) -> JsonDocument:
        if not is_package_path(name):
            use.refuse(f"must name a file by {PATH_RULE}")
        if name not in self._documents:
            self._documents[name] = self._read(name)
        document = self._documents[name]
        if document is None:
            use.refuse(f"names '{name}', which is not found", self._missing_hint)
        return document

    def _count(self, origin: _WrittenValue, depth: int) -> None:
        self._steps += 1
        if depth > _MAX_DEPTH:
            origin.refuse(f"is nested over {_MAX_DEPTH} deep", f"does a '{USE}' lead to itself?")
        if self._steps > MAX_EXPANDED_VALUES:
            origin.refuse(f"expands past the limit of {MAX_EXPANDED_VALUES:,} values")
