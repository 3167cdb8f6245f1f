"""A `[kernel.NAME]` table: a plain kernel's settings, or a template and its variants."""

import itertools
import math
import re
import unicodedata
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from wgslbuild.base.bounds import MAX_MATRIX_VARIANTS
from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import Suggester, suggest
from wgslbuild.base.paths import path_fault
from wgslbuild.base.webgpu import Device
from wgslbuild.project.profiles import read_requirements
from wgslbuild.project.registry import read_constants
from wgslbuild.wgsl.facts import Constants

Params = dict[str, Any]
Matrix = dict[str, list[Any]]
Exclusions = dict[tuple[str, ...], set[tuple[Hashable, ...]]]
"""The combinations of values to leave out, by the axes that they name."""

_TEMPLATE_KEYS = ("params", "matrix", "exclude", "output")
_KEYS = ("source", "template", *_TEMPLATE_KEYS, "overrides", "requires")
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


@dataclass(frozen=True, eq=False)
class KernelConfig:
    name: str
    table: Cursor
    source: str | None
    template: str | None
    variants: dict[str, Params]
    """A template's parameters, by the path under `out/wgsl/` that they give."""
    constant_sets: list[Constants]
    requires: Device | None
    """What the kernel declares that it needs beyond WebGPU's defaults."""


def read_kernel(name: str, table: Cursor) -> KernelConfig:
    spelt_right = table.is_object(_KEYS, what="setting") and table.value.keys() <= set(_KEYS)
    source, template = _relative_path(table["source"]), _relative_path(table["template"])
    if spelt_right and bool(table["source"]) == bool(table["template"]):
        hint = "'source' names a plain kernel and 'template' a Jinja template"
        table.fault("needs exactly one of 'source' and 'template'", hint)
    elif source:
        for key in _TEMPLATE_KEYS:
            if table[key]:
                table[key].fault("applies to a template, and this kernel is a plain 'source'")
    return KernelConfig(
        name=name,
        table=table,
        source=source,
        template=template,
        variants=_variants(name, table) if template and spelt_right else {},
        constant_sets=[read_constants(values) for values in table["overrides"].one_or_many()],
        requires=read_requirements(table["requires"]) if table["requires"] else None,
    )


def spell(value: Any) -> str:
    """A parameter as WGSL and TOML write it."""
    return str(value).lower() if type(value) is bool else str(value)


def _relative_path(at: Cursor) -> str | None:
    if (path := at.text()) is None:
        return None
    path = path.replace("\\", "/").removeprefix("./")
    if fault := path_fault(path):
        at.fault(f"is '{path}', which {fault}")
        return None
    return path


def _variants(name: str, table: Cursor) -> dict[str, Params]:
    faults_before = len(table.faults)
    params = _parameters(table["params"])
    matrix = _matrix(table["matrix"], params)
    exclusions = _exclusions(table["exclude"], matrix)
    pattern = _output_pattern(name, table["output"], params, matrix)
    if len(table.faults) > faults_before:
        return {}
    variants: dict[str, Params] = {}
    for chosen in _combinations(matrix, exclusions):
        values = params | chosen
        output = _fill(pattern, values)
        if fault := path_fault(output):
            hint = "an output is a relative path under out/wgsl/"
            table["output"].fault(f"gives the path '{output}', which {fault}", hint)
            return {}
        if output in variants:
            differing = [
                axis for axis in chosen if repr(variants[output][axis]) != repr(chosen[axis])
            ]
            if differing:
                hint = f"add {{{differing[0]}}} to 'output'"
                table["output"].fault(f"gives two variants the same path, '{output}'", hint)
            else:
                table["matrix"].fault(f"lists a value twice, so '{output}' would be built twice")
            return {}
        variants[output] = values
    if not variants:
        table["exclude"].fault("leaves no variant")
    return variants


def _parameters(table: Cursor) -> Params:
    members = table.entries()
    for member in members.values():
        if not _is_plain_data(member.value):
            member.fault("may hold no dates, times, 'inf' or 'nan'")
    return {key: member.value for key, member in members.items()}


def _matrix(table: Cursor, params: Params) -> Matrix:
    """A faulty axis has no values."""
    matrix: Matrix = {}
    for axis, values in _parameters(table).items():
        matrix[axis] = values if table[axis].check(type(values) is list, "a list") else []
        if values == []:
            table[axis].fault("has no values")
        if axis in params:
            table[axis].fault("is in 'params' too", "keep one of the two")
    if (size := math.prod(map(len, matrix.values()))) > MAX_MATRIX_VARIANTS:
        count = f"{size:,}" if size < 10**18 else "too many"
        table.fault(f"has {count} variants; the limit is {MAX_MATRIX_VARIANTS:,}")
    return matrix


def _is_plain_data(value: Any) -> bool:
    if type(value) in (list, dict):
        return all(map(_is_plain_data, value.values() if type(value) is dict else value))
    return type(value) in (str, int, bool) or (type(value) is float and math.isfinite(value))


def _exclusions(at: Cursor, matrix: Matrix) -> Exclusions:
    exclusions: Exclusions = {}
    if not at:
        return exclusions
    offered = {axis: set(map(_comparable, values)) for axis, values in matrix.items()}
    nearest = {axis: Suggester(map(spell, values)) for axis, values in matrix.items()}
    for table in at.one_or_many():
        table.is_object(matrix, what="matrix axis")
        wanted = {axis: _comparable(member.value) for axis, member in table.entries().items()}
        for axis, value in wanted.items():
            if offered.get(axis) and value not in offered[axis]:
                given = table[axis].value
                hint = nearest[axis].hint(spell(given))
                table[axis].fault(f"is {given!r}, which that axis does not have", hint)
        axes = tuple(sorted(wanted))
        exclusions.setdefault(axes, set()).add(tuple(wanted[axis] for axis in axes))
    return exclusions


def _comparable(value: Any) -> Hashable:
    """A form of a value that can be in a set. `1` equals `1.0` there, but not `true`."""
    if type(value) is dict:
        return frozenset((key, _comparable(member)) for key, member in value.items())
    if type(value) is list:
        return tuple(map(_comparable, value))
    return type(value) is bool, value


def _combinations(matrix: Matrix, exclusions: Exclusions) -> Iterator[Params]:
    for values in itertools.product(*matrix.values()):
        chosen = dict(zip(matrix, values, strict=True))
        if not any(
            tuple(_comparable(chosen[axis]) for axis in axes) in excluded
            for axes, excluded in exclusions.items()
        ):
            yield chosen


def _output_pattern(name: str, at: Cursor, params: Params, matrix: Matrix) -> str:
    pattern = at.text() or "_".join([name, *(f"{{{axis}}}" for axis in matrix)]) + ".wgsl"
    declared = {key: [value] for key, value in params.items()} | matrix
    for placeholder in _PLACEHOLDER.findall(pattern):
        head, _, member = placeholder.partition(".")
        if head not in declared:
            at.fault(f"uses {{{placeholder}}}, which is no parameter", suggest(head, declared))
        elif any(_name_part(value, member) is None for value in declared[head]):
            hint = f"set 'output', naming a member of each table, as in {{{head}.name}}"
            at.fault(f"cannot spell every value of {{{placeholder}}}", hint)
    return pattern


def _name_part(value: Any, member: str) -> str | None:
    if member:
        value = value.get(member) if type(value) is dict else None
    if type(value) is list and not any(type(item) in (list, dict) for item in value):
        return "x".join(map(spell, value))
    return None if value is None or type(value) in (list, dict) else spell(value)


def _fill(pattern: str, values: Params) -> str:
    def part(placeholder: re.Match[str]) -> str:
        head, _, member = placeholder[1].partition(".")
        return _name_part(values[head], member) or ""

    return unicodedata.normalize("NFC", _PLACEHOLDER.sub(part, pattern))
