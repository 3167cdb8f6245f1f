"""The kinds of source that a unit can have."""

import hashlib
import os
from dataclasses import replace
from typing import Any, NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.base.spans import SourceMap
from wgslbuild.db.query import ByValue, Database, query, stored_query
from wgslbuild.db.store import RENDER_STEP
from wgslbuild.dialects import Params, Read, find_dialect
from wgslbuild.units.scan import kernel_name
from wgslbuild.units.unit import Expanded, Source

NO_PARAMS: ByValue[dict[str, Any]] = ByValue({})


class Folder(NamedTuple):
    """Where a dialect finds the files that it names."""

    path: str
    """As `Files.display` gives it."""
    shown: str
    """What messages put before a name."""
    locked: str = ""
    """What the lock file puts before a name, wherever the folder is."""

    @classmethod
    def of(cls, db: Database, path: str, role: str = "") -> "Folder":
        name = db.files.display(path)
        return cls(name, "" if name == "." else f"{name}/", f"{role}/")


class FileSource(NamedTuple):
    """A file in one of the dialects, with its parameters."""

    folder: Folder
    template: str
    """The file's name within the folder."""
    dialect: str = "wgsl"
    parameters: ByValue[dict[str, Any]] = NO_PARAMS

    @property
    def file(self) -> str:
        return self.folder.shown + self.template

    @property
    def params(self) -> Params:
        return self.parameters.value

    def expand(self, db: Database, about: str) -> Expanded:
        if self.dialect == "wgsl":  # quicker to do than to look up
            return _expand.function(db, *self)
        return _expand(db, *self, about=about)

    def source_map(self, db: Database) -> SourceMap:
        return (_source_map.function if self.dialect == "wgsl" else _source_map)(db, *self)


class FailedSource(NamedTuple):
    """For a unit whose fault was found, and reported, while the units were listed."""

    file: str
    params: Params

    def expand(self, db: Database, about: str) -> Expanded:
        return Expanded(None, {})

    def source_map(self, db: Database) -> SourceMap:
        return SourceMap([], {})


def is_plain(source: Source) -> bool:
    """Whether it is a file of WGSL, which reads no other."""
    return isinstance(source, FileSource) and source.dialect == "wgsl"


@stored_query(RENDER_STEP)
def _expand(
    db: Database, folder: Folder, template: str, dialect: str, parameters: ByValue[dict[str, Any]]
) -> Expanded:
    def shown(fault: Diagnostic) -> Diagnostic:
        related = tuple(place._replace(file=folder.shown + place.file) for place in fault.related)
        return replace(fault, file=folder.shown + (fault.file or template), related=related)

    inputs: dict[str, str] = {}
    try:
        read = _reader(db, folder, inputs, template)
        text, warnings = find_dialect(dialect).expand(template, parameters.value, read)
    except InputError as error:
        raise error.of(map(shown, error.diagnostics)) from None
    return Expanded(text, dict(sorted(inputs.items())), tuple(map(shown, warnings)))


@stored_query()
def _source_map(
    db: Database, folder: Folder, template: str, dialect: str, parameters: ByValue[dict[str, Any]]
) -> SourceMap:
    read = _reader(db, folder, {}, template)
    source_map = find_dialect(dialect).source_map(template, parameters.value, read)
    return source_map.renamed(lambda name: folder.shown + name)


def _reader(db: Database, folder: Folder, inputs: dict[str, str], required: str) -> Read:
    """It notes the digest of each file that it reads in `inputs`."""

    def read(name: str) -> str | None:
        path = os.path.normpath(os.path.join(db.files.path(folder.path), name))
        try:
            if name != required and db.files.read(path) is None:
                return None
            text, digest = _text_and_digest(db, path)
        except InputError as error:
            raise InputError.of(replace(fault, file=name) for fault in error.diagnostics) from None
        inputs[folder.locked + kernel_name(name)] = digest
        return text

    return read


@query
def _text_and_digest(db: Database, path: str) -> tuple[str, str]:
    text = db.files.text(path)
    return text, hashlib.sha256(text.encode()).hexdigest()
