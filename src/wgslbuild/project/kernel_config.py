"""A `[kernel.NAME]` table: a plain kernel's settings, or a template and its variants."""

import itertools
import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from wgslbuild.base.bounds import MAX_MATRIX_VARIANTS
from wgslbuild.base.diagnostics import suggest
from wgslbuild.base.paths import path_fault
from wgslbuild.base.webgpu import Profile
from wgslbuild.project.profiles import read_requirements
from wgslbuild.project.tomlfile import Table
from wgslbuild.wgsl.facts import Constants

Params = dict[str, Any]

_TEMPLATE_KEYS = ("params", "matrix", "exclude", "output")
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


@dataclass(frozen=True, eq=False)
class KernelConfig:
    name: str
    table: Table
    source: str | None
    template: str | None
    variants: dict[str, Params]
    """A template's parameters, by the path under `out/wgsl/` that they give."""
    constant_sets: list[Constants]
    requires: Profile | None
    """What the kernel declares that it needs beyond WebGPU's defaults."""


def read_kernel(name: str, table: Table) -> KernelConfig:
    spelt_right = table.only(("source", "template", *_TEMPLATE_KEYS, "overrides", "requires"))
    source, template = _relative_path(table, "source"), _relative_path(table, "template")
    if spelt_right and ("source" in table.data) == ("template" in table.data):
        hint = "'source' names a plain kernel and 'template' a Jinja template"
        table.fault(None, "needs exactly one of 'source' and 'template'", hint)
    elif source:
        for key in _TEMPLATE_KEYS:
            if key in table.data:
                table.fault(key, "applies to a template, and this kernel is a plain 'source'")
    return KernelConfig(
        name=name,
        table=table,
        source=source,
        template=template,
        variants=_variants(name, table) if template and spelt_right else {},
        constant_sets=[_constants(each) for each in table.tables("overrides")],
        requires=read_requirements(table.table("requires")) if "requires" in table.data else None,
    )


def spell(value: Any) -> str:
    """A parameter as WGSL and TOML write it."""
    return str(value).lower() if type(value) is bool else str(value)


def _relative_path(table: Table, key: str) -> str | None:
    path: str | None = table.get(key, str)
    if path is None:
        return None
    path = path.replace("\\", "/").removeprefix("./")
    if fault := path_fault(path):
        table.fault(key, f"is '{path}', which {fault}")
        return None
    return path


def _constants(table: Table) -> Constants:
    for name in table.data:
        value = table.get(name, int, float, bool)
        if value is not None and not abs(value) < 1e308:
            table.fault(name, "must be a finite number")
    return table.data


def _variants(name: str, table: Table) -> dict[str, Params]:
    faults_before = len(table.source.faults)
    params, matrix = table.table("params"), table.table("matrix")
    _check_parameters(params, matrix)
    exclusions = [_exclusion(each, matrix) for each in table.tables("exclude")]
    pattern = _output_pattern(name, table, params.data | matrix.data)
    if len(table.source.faults) > faults_before:
        return {}
    variants: dict[str, Params] = {}
    for chosen in _combinations(matrix.data, exclusions):
        values = params.data | chosen
        output = _fill(pattern, values)
        if fault := path_fault(output):
            hint = "an output is a relative path under out/wgsl/"
            table.fault("output", f"gives the path '{output}', which {fault}", hint)
            return {}
        if output in variants:
            differing = [
                axis for axis in chosen if repr(variants[output][axis]) != repr(chosen[axis])
            ]
            if differing:
                hint = f"add {{{differing[0]}}} to 'output'"
                table.fault("output", f"gives two variants the same path, '{output}'", hint)
            else:
                table.fault("matrix", f"lists a value twice, so '{output}' would be built twice")
            return {}
        variants[output] = values
    if not variants:
        table.fault("exclude", "leaves no variant")
    return variants


def _check_parameters(params: Table, matrix: Table) -> None:
    for table in (params, matrix):
        for key, value in table.data.items():
            if not _is_plain_data(value):
                table.fault(key, "may hold no dates, times, 'inf' or 'nan'")
    for axis in matrix.data:
        if matrix.get(axis, list) == []:
            matrix.fault(axis, "has no values")
        if axis in params.data:
            matrix.fault(axis, "is in 'params' too", "keep one of the two")
    size = math.prod(len(values) for values in matrix.data.values() if type(values) is list)
    if size > MAX_MATRIX_VARIANTS:
        matrix.fault(None, f"has {size:,} variants; the limit is {MAX_MATRIX_VARIANTS:,}")


def _is_plain_data(value: Any) -> bool:
    if type(value) in (list, dict):
        return all(map(_is_plain_data, value.values() if type(value) is dict else value))
    return type(value) in (str, int, bool) or (type(value) is float and math.isfinite(value))


def _exclusion(table: Table, matrix: Table) -> Params:
    table.only(matrix.data, "matrix axis")
    for axis, value in table.data.items():
        values = matrix.data.get(axis)
        if type(values) is list and not any(_same(value, each) for each in values):
            hint = suggest(spell(value), map(spell, values))
            table.fault(axis, f"is {value!r}, which that axis does not have", hint)
    return table.data


def _same(a: Any, b: Any) -> bool:
    return a == b and (type(a) is bool) == (type(b) is bool)


def _combinations(matrix: dict[str, list[Any]], exclusions: list[Params]) -> Iterator[Params]:
    for values in itertools.product(*matrix.values()):
        chosen = dict(zip(matrix, values, strict=True))
        if not any(all(_same(chosen[k], v) for k, v in each.items()) for each in exclusions):
            yield chosen


def _output_pattern(name: str, table: Table, declared: Params) -> str:
    axes = table.data.get("matrix") if type(table.data.get("matrix")) is dict else {}
    default = "_".join([name, *(f"{{{axis}}}" for axis in axes or ())]) + ".wgsl"
    pattern: str = table.get("output", str) or default
    for placeholder in _PLACEHOLDER.findall(pattern):
        head, _, member = placeholder.partition(".")
        values = declared.get(head) if head in (axes or ()) else [declared.get(head)]
        if head not in declared:
            hint = suggest(head, declared)
            table.fault("output", f"uses {{{placeholder}}}, which is no parameter", hint)
        elif type(values) is list and any(_name_part(each, member) is None for each in values):
            hint = f"set 'output', naming a member of each table, as in {{{head}.name}}"
            table.fault("output", f"cannot spell every value of {{{placeholder}}}", hint)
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
