"""Finding parameters and defines that their kernels' sources never use."""

import difflib
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import Diagnostic, plural
from wgslbuild.building.units.settings import setting_at
from wgslbuild.building.units.shader import Shader
from wgslbuild.building.units.sources import FileSource, parameters_in
from wgslbuild.building.workspace.coverage.rendered import files_of
from wgslbuild.inputs.db.query import Database
from wgslbuild.inputs.project.project import load_config
from wgslbuild.inputs.project.variants import Written, read_replacements
from wgslbuild.language.dialects.blanking import TAG
from wgslbuild.language.wgsl.lexer import without_comments


def unread_parameters(db: Database, shaders: Sequence[Shader]) -> Iterator[Diagnostic]:
    """One that a table gives to many kernels is read if any of them reads it.

    Listed variants of one source that all have it get one note.
    """

    @functools.cache
    def names_in(file: str, is_jinja: bool) -> frozenset[str]:
        text = db.files.text(db.files.path(file))
        if is_jinja:
            text = " ".join(tag[0] for tag in TAG.finditer(text) if not tag[0].startswith("{#"))
        return frozenset(re.findall(r"\w+", text if is_jinja else without_comments(text)))

    @functools.cache
    def declared_in(table: Written) -> dict[str, Cursor]:
        return _declared(db, table)

    named: dict[tuple[Written, str], set[str]] = {}
    sources: dict[Written, str] = {}
    for shader in shaders:
        source = shader.unit.source
        if not (isinstance(source, FileSource) and source.params):
            continue
        is_jinja = source.dialect == "jinja"
        names = [names_in(file, is_jinja) for file in files_of(shader)]
        # A define's value may name another.
        values = set() if is_jinja else set(re.findall(r"\w+", repr([*source.params.values()])))
        values = values.union(*(_replacing(db, table) for table in shader.unit.written))
        for table in shader.unit.written:
            sources.setdefault(table, source.file)
            for name in declared_in(table).keys() & source.params.keys():
                seen = named.setdefault((table, name), set())
                if name not in seen:
                    is_read = name in values or any(name in some for some in names)
                    seen.update(*([{name}] if is_read else names))
    unread: dict[tuple[str, str], list[Written]] = {}
    for (table, name), seen in named.items():
        if name not in seen:
            unread.setdefault((sources[table], name), []).append(table)
    for (_, name), (first, *others) in sorted(unread.items()):
        nearest = difflib.get_close_matches(name, sorted(named[first, name]), n=1)
        hint = f"did you mean '{nearest[0]}'?" if nearest else None
        fault = declared_in(first)[name].diagnostic(None, "is a parameter that nothing reads", hint)
        notes = (f"the same goes for {plural(len(others), 'more variant')}",) if others else ()
        yield replace(fault, severity="note", code="coverage", notes=notes)


def _replacing(db: Database, table: Written) -> set[str]:
    """The parameters that the values of its `replace`, or of the config's, use."""
    own = read_replacements(setting_at(db, [table], "replace"))
    return parameters_in((*load_config(db).replace, *own))


def _declared(db: Database, table: Written) -> dict[str, Cursor]:
    """A table's parameters, except any in `params` that the output's name uses."""
    params, matrix, output = (
        setting_at(db, [table], key) for key in ("params", "matrix", "output")
    )
    in_output = re.findall(r"\{(\w+)", output.text() or "")
    declared = {name: at for name, at in params.entries().items() if name not in in_output}
    for axis, values in matrix.entries().items():
        for value in values.items():  # a table of defines stands for its members
            declared |= value.entries() if type(value.value) is dict else {}
        declared[axis] = values
    return declared
