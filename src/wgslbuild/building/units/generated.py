"""Kernels that a `[generator.NAME]` command writes."""

import hashlib
import posixpath
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import Diagnostic, InputError, TransientError
from wgslbuild.base.document import JsonDocument
from wgslbuild.base.paths import clean_glob, path_fault
from wgslbuild.base.spans import SourceMap
from wgslbuild.base.text import decode
from wgslbuild.building.units.scan import kernel_name
from wgslbuild.building.units.unit import Expanded
from wgslbuild.inputs.db.generators import CommandFailed, copies_folder, keep_copies, run_generator
from wgslbuild.inputs.db.query import Database, query, stored_query
from wgslbuild.inputs.db.trace import FILE
from wgslbuild.inputs.project.config import GeneratorConfig
from wgslbuild.inputs.project.globs import matching_files
from wgslbuild.inputs.project.project import Project
from wgslbuild.inputs.project.variants import ListedVariant, read_variants_file
from wgslbuild.language.dialects import Params
from wgslbuild.language.dialects.plain import DIALECT as PLAIN

CODE = "generator"
_VARIANTS = "variants.json"


class GeneratedSource(NamedTuple):
    file: str
    """Its copy in the cache folder."""
    locked: str
    """Its name in the lock file."""
    data: bytes

    @property
    def params(self) -> Params:
        return {}

    def expand(self, db: Database, about: str) -> Expanded:
        text = decode(self.data, self.file)
        return Expanded(text, {self.locked: hashlib.sha256(text.encode()).hexdigest()})

    def source_map(self, db: Database) -> SourceMap:
        return PLAIN.source_map(self.file, {}, lambda _: decode(self.data, self.file))


class Generated(NamedTuple):
    sources: dict[str, GeneratedSource]
    """By their paths in the folder that the command wrote."""
    variants: list[ListedVariant]


@query
def generate(db: Database, project: Project, generator: GeneratorConfig) -> Generated:
    """Raises `InputError`, placed in the config, if the command fails."""
    inputs = _inputs(db, project, generator)
    try:
        written = _run(db, generator.command, inputs, generator.timeout, about=generator.name)
    except TransientError as error:
        (fault,) = error.diagnostics
        placed = generator.table.diagnostic("command", fault.message)
        raise error.of([replace(placed, code=CODE, notes=fault.notes)]) from None
    folder = copies_folder(project.root, project.cache, generator.name)
    keep_copies(project.cache, folder, written)
    shown = db.files.display(folder)
    sources = {
        name: GeneratedSource(f"{shown}/{path}", f"generated/{generator.name}/{name}", data)
        for path, data in written.items()
        if (name := kernel_name(path)).lower().endswith(".wgsl")
    }
    if _VARIANTS not in written:
        return Generated(sources, [])
    file = f"{shown}/{_VARIANTS}"
    document = JsonDocument(decode(written[_VARIANTS], file), file)
    return Generated(sources, read_variants_file(Cursor.root(document)))


def _inputs(db: Database, project: Project, generator: GeneratorConfig) -> tuple[str, ...]:
    files = db.files
    words = (posixpath.normpath(word.replace("\\", "/")) for word in generator.command)
    named = (project.path(word) for word in words if not path_fault(word.replace("../", "")))
    inputs = {files.display(path) for path in named if files.type_of(path) == "file"}
    for pattern in generator.inputs:
        paths = matching_files(db, project, pattern)
        if not paths:  # a typing mistake here would leave stale kernels for ever
            is_folder = files.type_of(project.path(pattern)) == "folder"
            hint = f"for a folder's files, write '{clean_glob(pattern)}/**'" if is_folder else None
            problem = f"has '{pattern}', which matches no file"
            fault = generator.table.diagnostic("inputs", problem, hint)
            raise InputError.of([replace(fault, code="input")])
        inputs.update(map(files.display, paths))
    return tuple(sorted(inputs))


@stored_query("generate")
def _run(
    db: Database, command: tuple[str, ...], inputs: tuple[str, ...], timeout: float
) -> dict[str, bytes]:
    for name in inputs:
        db.files.read(name)
    try:
        written = run_generator(command, db.files.root, timeout)
        _check_names(written)
    except CommandFailed as failure:
        fault = Diagnostic("error", CODE, str(failure), notes=failure.log)
        raise TransientError.of([fault]) from None
    # The command reads its inputs itself, and may have seen an edit that we have not.
    if any(db.files.trace.changes(FILE, inputs)):
        db.do_not_keep()
    return written


def _check_names(written: Iterable[str]) -> None:
    paths = [path for path in written if path.lower().endswith(".wgsl")]
    if not paths:
        raise CommandFailed("wrote no .wgsl file into the folder {out}, or $WGSLBUILD_OUT")
    by_name: dict[str, str] = {}
    for path in paths:
        if fault := path_fault(path):
            raise CommandFailed(f"wrote the file {path!a}, whose name {fault}")
        if by_name.setdefault(kernel_name(path), path) != path:
            problem = "whose names differ only in how an accent is stored"
            raise CommandFailed(f"wrote two files called '{kernel_name(path)}', {problem}")
