"""A `[kernel.NAME]` table: a file's settings, or a file or template and its variants."""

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
from wgslbuild.base.paths import is_glob, path_fault
from wgslbuild.inputs.project.grid_config import GridConfig, read_grids
from wgslbuild.inputs.project.profiles import read_requirements
from wgslbuild.inputs.project.variants import (
    BUNDLE_NAME,
    SETTING_KEYS,
    KernelSettings,
    ListedVariant,
    Params,
    check_define,
    flatten_bundles,
    read_defines,
    read_inline_variant,
    read_settings,
    relative_path,
    spell,
)
from wgslbuild.language.dialects.hosts import host_language
from wgslbuild.webgpu.device import Device

Matrix = dict[str, list[Any]]
Exclusions = dict[tuple[str, ...], set[tuple[Hashable, ...]]]
"""The combinations of values to leave out, by the axes that they name."""

SOURCE_PLACEHOLDER = "{source}"
FITS = ("all", "any")

_MATRIX_KEYS = ("matrix", "exclude", "output")
_SOURCE_KEYS = ("dialect", "prepend", "replace", "variants")
_KEYS = (
    *("source", "template", *_MATRIX_KEYS, *SETTING_KEYS),
    *("variants", "requires", "fit", "cases", "grid"),
)
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


@dataclass(frozen=True, eq=False)
class KernelConfig:
    name: str
    table: Cursor
    source: str | None
    """A path or a glob."""
    template: str | None
    variants: dict[str, Params]
    """The matrix's parameters, by the path under `out/wgsl/` that they give.

    With a `source`, that path may still hold `SOURCE_PLACEHOLDER`.
    """
    listed: list[ListedVariant | Cursor]
    settings: KernelSettings
    requires: Device | None
    """What the kernel declares that it needs beyond WebGPU's defaults."""
    fit: str | None
    cases: str | None
    """A Python file, named from the project."""
    grids: tuple[GridConfig, ...] = ()

    @property
    def has_variants(self) -> bool:
        """Says whether the table defines variants, or only gives settings to a plain file."""
        return bool(self.variants or self.listed)


def read_kernel(name: str, table: Cursor, default_dialect: str, replaces: bool) -> KernelConfig:
    """`replaces` says whether the config has a `replace` for every source."""
    spelt_right = table.is_object(_KEYS, what="setting") and table.value.keys() <= set(_KEYS)
    source, template = relative_path(table["source"]), relative_path(table["template"])
    has_matrix = bool(template) or any(table[key] for key in _MATRIX_KEYS)
    if spelt_right and bool(table["source"]) == bool(table["template"]):
        hint = "'source' names a file under kernels/ and 'template' a Jinja template"
        table.fault("needs exactly one of 'source' and 'template'", hint)
        has_matrix = False
    elif spelt_right:
        dialect = table["dialect"].value if table["dialect"] else default_dialect
        is_plain = dialect == "wgsl" and not (source or "").lower().endswith((".wesl", "*"))
        _refuse_keys_that_do_not_apply(table, is_plain and not (replaces or table["replace"]))
    return KernelConfig(
        name=name,
        table=table,
        source=source,
        template=template,
        variants=_variants(name, table, source) if has_matrix and spelt_right else {},
        listed=read_variant_list(table["variants"]),
        settings=read_settings(table, {} if template else read_defines(table["params"])),
        requires=read_requirements(table["requires"]) if table["requires"] else None,
        fit=table["fit"].choice(FITS),
        cases=table["cases"].text(),
        grids=read_grids(table["grid"]),
    )


def read_variant_list(at: Cursor) -> list[ListedVariant | Cursor]:
    """Each is a variant, or a string that matches JSON files of them."""
    return [
        item if type(item.value) is str else read_inline_variant(item) for item in at.one_or_many()
    ]


def _refuse_keys_that_do_not_apply(table: Cursor, is_plain: bool) -> None:
    if table["template"]:
        for key in filter(table.value.__contains__, _SOURCE_KEYS):
            table[key].fault("applies to a 'source', and this kernel is a 'template'")
    elif is_plain:
        for key in filter(table.value.__contains__, ("params", "matrix", "exclude")):
            problem = "applies to a template or a dialect, and this kernel is a plain 'source'"
            hint = "if the file has preprocessor directives, set 'dialect'; for holes, 'replace'"
            table[key].fault(problem, hint)


def names_several(source: str) -> bool:
    """Whether a `source` is a glob or a host file, each of whose shaders is a kernel of its own."""
    return is_glob(source) or host_language(source) is not None


def _variants(name: str, table: Cursor, source: str | None) -> dict[str, Params]:
    faults_before = len(table.faults)
    params = _parameters(table["params"])
    matrix = _matrix(table["matrix"], params)
    if source:
        matrix = _with_named_bundles(table["matrix"], matrix)
        name = SOURCE_PLACEHOLDER if names_several(source) else name
    exclusions = _exclusions(table["exclude"], matrix)
    pattern = _output_pattern(name, table["output"], params, matrix, bool(source))
    if len(table.faults) > faults_before:
        return {}
    variants: dict[str, Params] = {}
    placeholders: Params = {"source": SOURCE_PLACEHOLDER}
    for chosen in _combinations(matrix, exclusions):
        values = params | chosen
        output = _fill(
            pattern, placeholders | flatten_bundles(values) | values if source else values
        )
        if fault := path_fault(output):
            hint = "an output is a relative path under out/wgsl/"
            table["output"].fault(f"gives the path '{output}', which {fault}", hint)
            return {}
        if output in variants:
            differing = [
                axis for axis in chosen if repr(variants[output][axis]) != repr(chosen[axis])
            ]
            if differing and f"{{{differing[0]}}}" in pattern:
                hint = "give each value its own name"
                problem = f"has two values that give the same path, '{output}'"
                table["matrix"][differing[0]].fault(problem, hint)
            elif differing:
                hint = f"add {{{differing[0]}}} to 'output'"
                table["output"].fault(f"gives two variants the same path, '{output}'", hint)
            else:
                table["matrix"].fault(f"lists a value twice, so '{output}' would be built twice")
            return {}
        variants[output] = values
    if not variants:
        table["exclude"].fault("leaves no variant")
    if source:
        return {output: flatten_bundles(values) for output, values in variants.items()}
    return variants


def _with_named_bundles(table: Cursor, matrix: Matrix) -> Matrix:
    """A bundle with no name is known by its place in the list."""
    for axis in filter(matrix.get, matrix):
        for value in table[axis].items():
            check_define(value)
    return {
        axis: [
            {BUNDLE_NAME: number} | value if type(value) is dict else value
            for number, value in enumerate(values, start=1)
        ]
        for axis, values in matrix.items()
    }


def _parameters(table: Cursor) -> Params:
    members = table.entries()
    for member in members.values():
        if not _is_plain_data(member.value):
            member.fault("may hold no dates, times, 'inf' or 'nan'")
    return {key: member.value for key, member in members.items()}


def _matrix(table: Cursor, params: Params) -> Matrix:
    """An axis with an error has no values."""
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
    by_name = {
        (axis, _comparable(value.get(BUNDLE_NAME))): _comparable(value)
        for axis, values in matrix.items()
        for value in values
        if type(value) is dict
    }
    for table in at.one_or_many():
        table.is_object(matrix, what="matrix axis")
        wanted = {axis: _comparable(member.value) for axis, member in table.entries().items()}
        wanted = {axis: by_name.get((axis, value), value) for axis, value in wanted.items()}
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


def _output_pattern(
    name: str, at: Cursor, params: Params, matrix: Matrix, has_defines: bool
) -> str:
    pattern = at.text() or "_".join([name, *(f"{{{axis}}}" for axis in matrix)]) + ".wgsl"
    declared = {key: [value] for key, value in params.items()} | matrix
    if has_defines:
        for values in list(declared.values()):
            bundles = [value for value in values if type(value) is dict]
            for key in {key for bundle in bundles for key in bundle} - {BUNDLE_NAME}:
                declared.setdefault(key, [flatten_bundles({"": v}).get(key) for v in values])
        declared.setdefault("source", [SOURCE_PLACEHOLDER])
    for placeholder in _PLACEHOLDER.findall(pattern):
        head, _, member = placeholder.partition(".")
        if head not in declared:
            at.fault(f"uses {{{placeholder}}}, which is no parameter", suggest(head, declared))
        elif any(_name_part(value, member) is None for value in declared[head]):
            hint = f"set 'output', naming a member of each table, as in {{{head}.name}}"
            at.fault(f"cannot spell every value of {{{placeholder}}}", hint)
    return pattern


def _name_part(value: Any, member: str) -> str | None:
    if member or type(value) is dict:
        value = value.get(member or BUNDLE_NAME) if type(value) is dict else None
    if type(value) is list and not any(type(item) in (list, dict) for item in value):
        return "x".join(map(spell, value))
    return None if value is None or type(value) in (list, dict) else spell(value)


def _fill(pattern: str, values: Params) -> str:
    def part(placeholder: re.Match[str]) -> str:
        head, _, member = placeholder[1].partition(".")
        return _name_part(values[head], member) or ""

    return unicodedata.normalize("NFC", _PLACEHOLDER.sub(part, pattern))
