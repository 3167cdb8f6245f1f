"""The kinds of source that a unit can have."""

import functools
import hashlib
import os
import posixpath
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.base.spans import SourceMap
from wgslbuild.building.units.scan import kernel_name
from wgslbuild.building.units.unit import Expanded, Source
from wgslbuild.inputs.db.files import join
from wgslbuild.inputs.db.query import ByValue, Database, query, stored_query
from wgslbuild.inputs.db.store import RENDER_STEP
from wgslbuild.inputs.project.project import Project
from wgslbuild.inputs.project.variants import KernelSettings, spell
from wgslbuild.language.dialects import Dialect, Params, Read, find_dialect
from wgslbuild.language.dialects.hosts import host_language, split_source

NO_PARAMS: ByValue[dict[str, Any]] = ByValue({})
_PARAMETER = re.compile(r"\{(\w+)\}")


class IncludeFolder(NamedTuple):
    """Where a dialect finds the files that it names."""

    path: str
    """As `Files.display` gives it."""
    shown: str
    """What messages put before a name."""
    locked: str = ""
    """What the lock file puts before a name, wherever the folder is."""

    @classmethod
    def of(cls, db: Database, path: str, role: str = "") -> "IncludeFolder":
        name = db.files.display(path)
        return cls(name, "" if name == "." else f"{name}/", f"{role}/")

    def show(self, name: str) -> str:
        """A name that leads out of the folder is another WESL package's, or is prepended."""
        shown = self.shown + name
        return posixpath.normpath(shown) if self.shown and name.startswith("../") else shown


class Joining(NamedTuple):
    """What is joined to a file, and how it is edited. All names are relative to its folder."""

    prepend: tuple[str, ...] = ()
    packages: tuple[tuple[str, str], ...] = ()
    """WESL's, each with its folder."""
    string: str = ""
    """For a host file, the name of the string that holds the shader."""
    replace: tuple[tuple[str, str], ...] = ()


class FileSource(NamedTuple):
    """A file in one of the dialects, with its parameters."""

    folder: IncludeFolder
    template: str
    """The file's name within the folder."""
    dialect: str = "wgsl"
    parameters: ByValue[dict[str, Any]] = NO_PARAMS
    joining: Joining = Joining()

    @property
    def reads_one_file(self) -> bool:
        return self.dialect == "wgsl" and not any(self.joining)

    @property
    def file(self) -> str:
        return self.folder.shown + self.template

    @property
    def params(self) -> Params:
        return self.parameters.value

    def path(self, db: Database) -> str:
        return _path(db, self.folder, self.template)

    def expand(self, db: Database, about: str) -> Expanded:
        if self.reads_one_file:  # quicker to do than to look up
            return _expand.function(db, *self)
        return _expand(db, *self, about=about)

    def source_map(self, db: Database) -> SourceMap:
        # Only Jinja's map takes longer to make than to store.
        return (_source_map if self.dialect == "jinja" else _source_map.function)(db, *self)


class FailedSource(NamedTuple):
    """The source of a unit whose fault was found while the units were listed."""

    file: str
    params: Params
    faults: tuple[Diagnostic, ...] = ()
    """Empty if the listing reports it."""

    def expand(self, db: Database, about: str) -> Expanded:
        return Expanded(None, {}, self.faults)

    def source_map(self, db: Database) -> SourceMap:
        return SourceMap([], {})


def is_plain(source: Source) -> bool:
    """Whether it is a file of WGSL, which reads no other."""
    return isinstance(source, FileSource) and source.reads_one_file


def string_of(source: Source) -> str:
    """Returns the source's name, if it is a string in a host file."""
    return source.joining.string if isinstance(source, FileSource) else ""


@stored_query(RENDER_STEP)
def _expand(
    db: Database,
    folder: IncludeFolder,
    template: str,
    dialect: str,
    parameters: ByValue[dict[str, Any]],
    joining: Joining,
) -> Expanded:
    def shown(fault: Diagnostic) -> Diagnostic:
        related = tuple(p._replace(file=_shown_name(db, folder, p.file)) for p in fault.related)
        return replace(fault, file=_shown_name(db, folder, fault.file or template), related=related)

    inputs: dict[str, str] = {}
    try:
        read = _reader(db, folder, inputs, template)
        text, warnings = dialect_of(db, folder, dialect, joining).expand(
            template, parameters.value, read
        )
    except InputError as error:
        raise error.of(map(shown, error.diagnostics)) from None
    return Expanded(text, dict(sorted(inputs.items())), tuple(map(shown, warnings)))


@stored_query()
def _source_map(
    db: Database,
    folder: IncludeFolder,
    template: str,
    dialect: str,
    parameters: ByValue[dict[str, Any]],
    joining: Joining,
) -> SourceMap:
    read = _reader(db, folder, {}, template)
    source_map = dialect_of(db, folder, dialect, joining).source_map(
        template, parameters.value, read
    )
    return source_map.renamed(functools.partial(_shown_name, db, folder))


def dialect_of(db: Database, folder: IncludeFolder, name: str, joining: Joining) -> Dialect:
    dialect = find_dialect(name)
    if name == "wesl":
        from wgslbuild.language.dialects.wesl import Wesl
        from wgslbuild.language.dialects.wesl.packages import Site

        dialect = Wesl(
            joining.packages, Site(db.files.path(folder.path), db.files.root, db.files.real_path)
        )
    if joining.prepend or joining.string or joining.replace:
        from wgslbuild.language.dialects.editing import Editing

        dialect = Editing(dialect, joining.string, joining.prepend, dict(joining.replace))
    return dialect


def kernel_source(
    db: Database,
    project: Project,
    folder: IncludeFolder,
    file: str,
    dialect: str,
    settings: KernelSettings,
) -> FileSource:
    """`file` is named from `folder`, and what is prepended from the kernels folder."""
    host, string = split_source(file)
    if dialect == "wgsl" and not (settings.prepend or settings.replace or string):
        return FileSource(folder, file)

    def from_folder(path: str) -> str:
        relative = os.path.relpath(path, db.files.path(folder.path)).replace(os.sep, "/")
        return "" if relative == "." else relative

    prepend = (from_folder(prepended_path(db, project, name)) for name in settings.prepend or ())
    params = settings.params
    joining = Joining(
        tuple(name for name in prepend if name != file),
        string=string,
        replace=tuple((key, _filled(value, params)) for key, value in settings.replace),
    )
    if dialect == "wesl":
        packages = project.config.wesl_packages.items()
        folders = tuple((name, from_folder(project.path(path))) for name, path in packages)
        joining, params = joining._replace(packages=folders), project.config.wesl_constants | params
    return FileSource(folder, host, dialect, ByValue(params), joining)


def prepended_path(db: Database, project: Project, name: str) -> str:
    """A host file may also be named from the project. Any `#string` stays on its path."""
    host, string = split_source(name)
    is_elsewhere = string and not db.files.type_of(join(project.kernels, host))
    return join(project.root if is_elsewhere else project.kernels, name)


def parameters_in(replacements: Iterable[tuple[str, str]]) -> set[str]:
    return {name for _, value in replacements for name in _PARAMETER.findall(value)}


def _filled(value: str, params: Params) -> str:
    """Braces around anything but a parameter's name are WGSL's own."""
    return _PARAMETER.sub(lambda name: spell(params.get(name[1], name[0])), value)


def _reader(db: Database, folder: IncludeFolder, inputs: dict[str, str], required: str) -> Read:
    """Makes a reader that notes the digest of each file that it reads in `inputs`."""

    def read(name: str) -> str | None:
        try:
            on_disk = name if name == required else _name_on_disk(db, folder, name)
            if on_disk is None:
                return None
            text, digest = _text_and_digest(db, _path(db, folder, on_disk))
        except InputError as error:
            raise InputError.of(replace(fault, file=name) for fault in error.diagnostics) from None
        inputs[folder.locked + kernel_name(name)] = digest
        return text

    return read


def _path(db: Database, folder: IncludeFolder, name: str) -> str:
    return os.path.normpath(os.path.join(db.files.path(folder.path), name))


@query
def _name_on_disk(db: Database, folder: IncludeFolder, name: str) -> str | None:
    """Finds a file, allowing an extension in capitals and accents in either Unicode form."""
    stem, extension = posixpath.splitext(name)
    accented = (unicodedata.normalize(form, name) for form in ("NFC", "NFD"))
    spellings = dict.fromkeys((name, stem + extension.upper(), *accented))
    return next((s for s in spellings if db.files.read(_path(db, folder, s)) is not None), None)


def _shown_name(db: Database, folder: IncludeFolder, name: str) -> str:
    try:
        return folder.show(_name_on_disk(db, folder, name) or name)
    except InputError:  # it cannot be read, which is the fault being shown
        return folder.show(name)


@query
def _text_and_digest(db: Database, path: str) -> tuple[str, str]:
    text = hashed = db.files.text(path)
    if language := host_language(path):  # an edit to the host's own code leaves the lock as it is
        from wgslbuild.language.dialects.hosts.strings import read_host

        strings = read_host(text, language).strings.values()
        hashed = "\0".join(string.text for string in strings) or text
    return text, hashlib.sha256(hashed.encode()).hexdigest()
