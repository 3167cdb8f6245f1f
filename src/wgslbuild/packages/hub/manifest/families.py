"""Expanding a family into variants."""

import itertools
import re
from typing import Any

from wgslbuild.base.cursor import IDENTIFIER
from wgslbuild.base.diagnostics import suggest
from wgslbuild.base.document import describe
from wgslbuild.packages.hub.manifest.cursor import FORBIDDEN_KEYS, Cursor
from wgslbuild.packages.hub.numbers import number_text

MAX_EXPANDED_VALUES = 1_000_000

_PLACEHOLDER = re.compile(rf"\{{({IDENTIFIER})\}}")
_DELETED: Any = object()
Values = dict[str, Any]


def is_family(at: Cursor) -> bool:
    return bool(at["cases"] or at["axes"] or at["exclude"])


def expand_families(members: list[Cursor]) -> list[Cursor]:
    """The variants that these members of `variants` stand for, each placed at its template."""
    variants, size = [], 0
    for member in members:
        if not is_family(member):
            variants.append(member)
            continue
        member.is_object(("cases", "axes", "exclude", "variants", "description"), ["variants"])
        member["description"].text()
        cases = _grid_cases(member) if member["axes"] else _plain_cases(member)
        for (label, values), template in itertools.product(cases, member["variants"].items()):
            filler = _Filler(values, MAX_EXPANDED_VALUES - size)
            aside = f" (in the family's case {label})"
            try:
                variant = filler.fill(template.holding(template.value, aside))
            except OverflowError:
                member.fault(f"expands past the limit of {MAX_EXPANDED_VALUES:,} values")
                return variants
            size += filler.size
            if filler.sound:
                variants.append(template.holding(None if variant is _DELETED else variant, aside))
    return variants


def _plain_cases(family: Cursor) -> list[tuple[str, Values]]:
    if family["exclude"]:
        family["exclude"].fault("is only for a family with 'axes'")
    cases = []
    for index, case in enumerate(family["cases"].items()):
        if case.entries(IDENTIFIER):
            cases.append((str(index), case.value))
        elif case.value == {}:
            case.fault("must give at least one value")
    return cases


def _grid_cases(family: Cursor) -> list[tuple[str, Values]]:
    axes = {name: _axis(axis) for name, axis in family["axes"].entries(IDENTIFIER).items()}
    if len(axes) != 2:
        family["axes"].fault("must have exactly two axes")
        return []
    first, second = axes.values()
    if len(first) * len(second) > MAX_EXPANDED_VALUES:
        family["axes"].fault(f"expands past the limit of {MAX_EXPANDED_VALUES:,} values")
        return []
    names = [{name for values in axis.values() for name in values} for axis in (first, second)]
    for name in sorted(names[0] & names[1]):
        family["axes"].fault(f"has the value '{name}' on both axes")
        return []
    for name in sorted((names[0] | names[1]) & axes.keys()):
        family["axes"].fault(f"has '{name}' as both an axis and a value")

    cells = {(a, b): {**first[a], **second[b]} for a in first for b in second}
    for item in family["exclude"].items(may_be_empty=True):
        item.is_object(axes)
        cells.pop(_cell(item, axes), None)
    overridden = set()
    for item in family["cases"].items(may_be_empty=True):
        cell = _cell(item, axes)
        if cell in overridden or (all(cell) and cell not in cells):
            item.fault("names a cell that is excluded or already has a case")
        elif cell in cells:
            cells[cell] |= {
                k: v.value for k, v in item.entries(IDENTIFIER).items() if k not in axes
            }
            overridden.add(cell)
    if first and second and not cells:
        family["exclude"].fault("leaves no cell")
    return [("/".join(cell), values) for cell, values in cells.items()]


def _axis(at: Cursor) -> dict[str, Values]:
    points: dict[str, Values] = {}
    for item in at.items():
        if item.is_object(required=["$key"]) and (key := item["$key"].name(IDENTIFIER)):
            if key in points:
                item["$key"].fault(f"repeats the key '{key}'")
            points[key] = {name: value for name, value in item.value.items() if name != "$key"}
            item.holding(points[key]).entries(IDENTIFIER)
    return points


def _cell(at: Cursor, axes: dict[str, dict[str, Values]]) -> tuple[str, str]:
    at.is_object(required=axes)
    first, second = (at[name].choice(points) or "" for name, points in axes.items())
    return first, second


class _Filler:
    """Substitutes one case's values. It raises `OverflowError` past `room` values."""

    def __init__(self, values: Values, room: int) -> None:
        self._values = values
        self._room = room
        self.size = 0
        self.sound = True

    def _fault(self, at: Cursor, problem: str, hint: str | None = None) -> None:
        self.sound = False
        at.fault(problem, hint)

    def _grow(self, size: int) -> None:
        self.size += size
        if self.size > self._room:
            raise OverflowError

    def fill(self, at: Cursor, depth: int = 0) -> Any:
        self._grow(1)
        if type(at.value) is str:
            whole = _PLACEHOLDER.fullmatch(at.value)
            if not whole or whole[1] not in self._values:
                return self._text(at.value, at)
            value = self._values[whole[1]]
            self._check_filled(repr(value), at)
            return _DELETED if value is None else value
        if type(at.value) is list:
            return self._list(at, depth)
        return self._object(at, depth) if type(at.value) is dict else at.value

    def _list(self, at: Cursor, depth: int) -> list[Any]:
        filled = []
        for item in at.items(may_be_empty=True):
            value = self.fill(item, depth + 1)
            if value is _DELETED:
                self._fault(item, "becomes null, which cannot delete an item of a list")
            filled += value if type(item.value) is str and type(value) is list else [value]
        return filled

    def _object(self, at: Cursor, depth: int) -> dict[str, Any]:
        filled = {}
        for template_key, member in at.entries().items():
            key, value = self._text(template_key, member), self.fill(member, depth + 1)
            if key in filled or key in FORBIDDEN_KEYS:
                self._fault(member, f"becomes the key '{key}', which is repeated or forbidden")
            elif value is not _DELETED:
                filled[key] = value
            elif key == "id" or (key == "passes" and depth == 0):
                self._fault(member, "becomes null, and cannot be left out")
        return filled

    def _text(self, text: str, at: Cursor) -> str:
        def substitute(placeholder: re.Match[str]) -> str:
            name = placeholder[1]
            value = self._values.get(name, "")
            if name not in self._values:
                self._fault(at, f"has {{{name}}}, which has no value", suggest(name, self._values))
            elif value is None or type(value) in (list, dict):
                self._fault(at, f"has {{{name}}} inside text, and it is {describe(value)}")
            elif type(value) is not str:
                return describe(value) if type(value) is bool else number_text(value)
            else:
                self._check_filled(value, at)
            return str(value)

        return _PLACEHOLDER.sub(substitute, text)

    def _check_filled(self, text: str, at: Cursor) -> None:
        self._grow(len(text) // 16)
        if leftover := _PLACEHOLDER.search(text):
            self._fault(at, f"still has {leftover[0]} after substitution")
