"""The command that shows one variant's WGSL, and the code actions that offer it."""

import itertools
import os
import re
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from lsprotocol import types

from wgslbuild.base.diagnostics import InputError, suggest
from wgslbuild.building.units.shader import Shader, shader_of
from wgslbuild.building.units.sources import is_plain
from wgslbuild.building.units.unit import Unit
from wgslbuild.editing.lsp.document import ProjectFile

SHOW_VARIANT = "wgslbuild.showVariant"
_MOST_ACTIONS = 20


def actions(
    document: ProjectFile, uri: str, diagnostics: Sequence[types.Diagnostic]
) -> list[types.Command]:
    """Lists the actions that show a variant, starting with the variants that fail at the cursor."""
    if not document.is_code or all(map(_is_plain, document.candidates)):
        return []
    ours = (item.data for item in diagnostics if item.source == "wgslbuild" and item.data)
    failing = [name for data in ours for name in data["variants"]]
    others = itertools.islice(itertools.filterfalse(_is_plain, document.units()), _MOST_ACTIONS)
    names = list(dict.fromkeys([*failing, *sorted(unit.name for unit in others)]))
    return [
        types.Command(f"Show the WGSL of {name}", SHOW_VARIANT, arguments=[uri, name])
        for name in names[:_MOST_ACTIONS]
    ]


def find_variant(document: ProjectFile, name: str | None) -> Shader:
    """Finds a variant by name, or with no name the first that reads the document."""
    named = (unit for unit in document.candidates if name in (None, unit.name))
    unit = next(filter(document.reads, named), None) or (None if name else document.alone())
    if unit is None:
        problem = f"no variant{f' named {name!r}' if name else ''} reads this file"
        hint = suggest(name or "", (unit.name for unit in document.units()))
        raise InputError(problem, file=document.name, hint=hint)
    return shader_of(document.db, unit)


class Scratch:
    """Editors can be asked to show only files, so each text goes into a temporary folder."""

    @cached_property
    def _folder(self) -> "tempfile.TemporaryDirectory[str]":
        return tempfile.TemporaryDirectory(prefix="wgslbuild-")

    def save(self, shader: Shader) -> str:
        name = re.sub(r"[^\w.-]", "-", shader.name.removesuffix(".wgsl"))[-60:]
        path = os.path.join(self._folder.name, f"{name}.{shader.text_hash[:7]}.wgsl")
        Path(path).write_bytes(shader.data)
        return path

    def close(self) -> None:
        if "_folder" in vars(self):
            self._folder.cleanup()


def _is_plain(unit: Unit) -> bool:
    return is_plain(unit.source)
