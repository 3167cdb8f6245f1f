"""Saying why a request was refused: which condition is false, and on what values."""

import contextlib
import json
from collections.abc import Iterable, Iterator

from wgslbuild.packages.hub.dialect.faults import Fault
from wgslbuild.packages.hub.dialect.template import Read
from wgslbuild.packages.hub.dialect.values import NUMBERS, Scope
from wgslbuild.packages.hub.manifest.model import Derives, Formula, Manifest
from wgslbuild.packages.hub.planning.scopes import (
    FormulaError,
    Formulas,
    define,
    inner_scope,
    shown,
)

_OF_TENSORS = ("shapes", "ranks")


def why_not(
    clause: Formula, derives: Derives, formulas: Formulas, scope: Scope, with_values: bool = False
) -> str | None:
    try:
        value = formulas.value(clause, scope)
    except FormulaError as error:
        return f"`{clause.source}` cannot be evaluated: {error.cause}"
    if value is not False:
        return None if value is True else f"`{clause.source}` is {shown(value)}, not true"
    cause = _false_part(clause, derives, formulas, scope)
    because = "" if cause == clause.source else f", because `{cause}` is false"
    values = with_values and values_behind(Formula(cause, clause.path), derives, formulas, scope)
    return f"`{clause.source}` is false{because}" + (f", where {values}" if values else "")


def wrong_shape(manifest: Manifest, formulas: Formulas, scope: Scope) -> str | None:
    """The false condition on shapes that every variant has, if there is one.

    One wrong input makes each condition false that compares another with it. So of those, the
    one that rests on the fewest tensors is blamed. `scope` may lack derives and outputs.
    """
    scope = inner_scope(scope)
    for name, formula in manifest.derive.items():
        if name not in scope["derive"]:
            with contextlib.suppress(FormulaError):
                define(scope, name, formulas.value(formula, scope))
    first, *others = manifest.variants
    suspects = []
    for clause in first.when:
        with contextlib.suppress(FormulaError, Fault):
            is_shared = all(clause in other.when for other in others)
            if is_shared and formulas.value(clause, scope) is False:
                cause = Formula(_false_part(clause, manifest.derive, formulas, scope), clause.path)
                tensors = _tensors_behind(cause, manifest.derive, formulas)
                is_bound = all(
                    name in scope["shapes"] for name in tensors if name in manifest.outputs
                )
                suspects += [(len(tensors), clause)] if tensors and is_bound else []
    if not suspects:
        return None
    _, clause = min(suspects, key=lambda suspect: suspect[0])
    return why_not(clause, manifest.derive, formulas, scope, with_values=True)


def values_behind(formula: Formula, derives: Derives, formulas: Formulas, scope: Scope) -> str:
    """What it reads, then the shapes and attributes that those values were derived from."""
    reads: list[Read] = formulas.reads(formula)
    reads += (("shapes", name) for name in _tensors_behind(formula, derives, formulas))
    reads += (read for read in _reads_behind(formula, derives, formulas) if read[0] == "attrs")
    values = {}
    for name, member in reads:
        value, is_attribute = scope.get(name), name == "attrs"
        if member is not None and isinstance(value, dict):
            name, value = f"{name}.{member}", value.get(member)
        items = value if isinstance(value, list) else [value]
        if all(type(item) in NUMBERS and type(item) is not bool for item in items):
            values[name] = shown(value)
        elif is_attribute and all(type(item) is str for item in items):
            values[name] = json.dumps(value, ensure_ascii=False)
    return ", ".join(f"{name} = {value}" for name, value in values.items())


def _tensors_behind(formula: Formula, derives: Derives, formulas: Formulas) -> list[str]:
    """The tensors whose shape or rank it reads, directly or through derives."""
    reads = _reads_behind(formula, derives, formulas)
    return list(dict.fromkeys(member for name, member in reads if name in _OF_TENSORS and member))


def _reads_behind(formula: Formula, derives: Derives, formulas: Formulas) -> Iterator[Read]:
    waiting, seen = [formula], set()
    while waiting:
        for name, member in _reads(waiting.pop(0), formulas):
            yield name, member
            derive = member if name == "derive" else name
            if derive in derives and derive not in seen:
                seen.add(derive)
                waiting.append(derives[derive])


def _reads(formula: Formula, formulas: Formulas) -> Iterable[Read]:
    with contextlib.suppress(Fault):
        return formulas.reads(formula)
    return ()


def _false_part(clause: Formula, derives: Derives, formulas: Formulas, scope: Scope) -> str:
    """The innermost condition that makes a clause false, followed through `and` and derives."""
    cause: str = clause.source
    with contextlib.suppress(FormulaError, Fault):
        for _ in range(len(derives) + 1):
            parts = (Formula(text, clause.path) for text in formulas.compile(cause).conjuncts)
            cause = next((p.source for p in parts if formulas.value(p, scope) is False), cause)
            if cause not in derives or type(derives[cause].source) is not str:
                break
            cause = derives[cause].source
    return cause
