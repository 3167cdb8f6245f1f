"""Choosing a variant, and saying why each other one lost."""

import contextlib

from wgslbuild.base.webgpu import Device, unmet
from wgslbuild.hub.dialect.budget import step
from wgslbuild.hub.dialect.faults import Fault
from wgslbuild.hub.dialect.values import Scope
from wgslbuild.hub.manifest.model import Derives, Formula, Manifest, Variant
from wgslbuild.hub.planning.plan import Selection
from wgslbuild.hub.planning.request import Request
from wgslbuild.hub.planning.scopes import FormulaError, Formulas, shown


def select(
    manifest: Manifest, formulas: Formulas, request: Request, device: Device, scope: Scope
) -> Selection:
    preferred: list[Variant] = []
    demoted: dict[str, str] = {}
    superseded: list[str] = []
    reasons: dict[str, str] = {}
    failures: dict[int, str | None] = {}

    def failure(clause: Formula) -> str | None:
        """Every variant starts with the manifest's own clauses, so each is tried only once."""
        if id(clause) not in failures:
            failures[id(clause)] = _why_not(clause, manifest.derive, formulas, scope)
        return failures[id(clause)]

    for variant in manifest.ranked():
        step()
        obstacle = (
            unmet(variant.requires, device)
            or _too_many_bindings(variant, device)
            or next(filter(None, map(failure, variant.when)), None)
        )
        ahead = [other.id for other in preferred if other.id in variant.superseded_by]
        if not obstacle and ahead:
            superseded.append(variant.id)
            obstacle = f"superseded by '{ahead[0]}'"
        if obstacle:
            reasons[variant.id] = obstacle
            continue
        try:
            demoting = [c for c in variant.demote_when if formulas.value(c, scope) is True]
        except FormulaError as error:
            reasons[variant.id] = f"demoteWhen cannot be evaluated: {error.cause}"
            continue
        if demoting:
            demoted[variant.id] = reasons[variant.id] = f"demoted: `{demoting[0].source}` is true"
            continue
        if preferred:
            reasons[variant.id] = _outranked(variant, preferred[0])
        preferred.append(variant)
    eligible = [*(variant.id for variant in preferred), *demoted]
    rejected = {name: reason for name, reason in reasons.items() if name not in eligible[:1]}
    return Selection(request, eligible, list(demoted), superseded, rejected)


def _outranked(variant: Variant, winner: Variant) -> str:
    if winner.priority == variant.priority:
        return f"eligible, but '{winner.id}' has the same priority and comes first"
    return f"eligible, but its priority {variant.priority} is below {winner.priority}"


def _too_many_bindings(variant: Variant, device: Device) -> str | None:
    for each in variant.passes():
        uniforms = [binding.buffer for binding in each.bindings].count("uniform")
        for kind, count in (("Storage", len(each.bindings) - uniforms), ("Uniform", uniforms)):
            limit = f"max{kind}BuffersPerShaderStage"
            if count > device.limits[limit]:
                return (
                    f"the pass '{each.id}' binds {count} {kind.lower()} buffers,"
                    f" and {limit} is {device.limits[limit]}"
                )
    return None


def _why_not(clause: Formula, derives: Derives, formulas: Formulas, scope: Scope) -> str | None:
    try:
        value = formulas.value(clause, scope)
    except FormulaError as error:
        return f"`{clause.source}` cannot be evaluated: {error.cause}"
    if value is False:
        cause = _false_part(clause, derives, formulas, scope)
        because = "" if cause == clause.source else f", because `{cause}` is false"
        return f"`{clause.source}` is false{because}"
    return None if value is True else f"`{clause.source}` is {shown(value)}, not true"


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
