"""Choosing a variant, and saying why each other one lost."""

from wgslbuild.packages.hub.dialect.budget import step
from wgslbuild.packages.hub.dialect.values import Scope
from wgslbuild.packages.hub.manifest.model import Formula, Manifest, OperatorVariant
from wgslbuild.packages.hub.planning.blame import why_not, wrong_shape
from wgslbuild.packages.hub.planning.plan import VariantSelection
from wgslbuild.packages.hub.planning.request import Request
from wgslbuild.packages.hub.planning.scopes import FormulaError, Formulas
from wgslbuild.webgpu.device import Device, unmet


def select(
    manifest: Manifest, formulas: Formulas, request: Request, device: Device, scope: Scope
) -> VariantSelection:
    preferred: list[OperatorVariant] = []
    demoted: dict[str, str] = {}
    superseded: list[str] = []
    reasons: dict[str, str] = {}
    failures: dict[int, str | None] = {}

    def failure(clause: Formula) -> str | None:
        """Every variant starts with the manifest's own clauses, so each is tried only once."""
        if id(clause) not in failures:
            failures[id(clause)] = why_not(clause, manifest.derive, formulas, scope)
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
    if not eligible:  # too slow to compute for a variant that is just not chosen
        blamed = wrong_shape(manifest, formulas, scope)
        for variant in manifest.variants:
            # This also replaces "needs a feature" where the feature would not have helped.
            if false := next((c for c in variant.when if failures.get(id(c))), None):
                fuller = blamed or why_not(false, manifest.derive, formulas, scope, True)
                reasons[variant.id] = fuller or reasons[variant.id]
    rejected = {name: reason for name, reason in reasons.items() if name not in eligible[:1]}
    return VariantSelection(request, eligible, list(demoted), superseded, rejected)


def _outranked(variant: OperatorVariant, winner: OperatorVariant) -> str:
    if winner.priority == variant.priority:
        return f"eligible, but '{winner.id}' has the same priority and comes first"
    return f"eligible, but its priority {variant.priority} is below {winner.priority}"


def _too_many_bindings(variant: OperatorVariant, device: Device) -> str | None:
    for variant_pass in variant.passes():
        uniforms = [binding.buffer for binding in variant_pass.bindings].count("uniform")
        for kind, count in (
            ("Storage", len(variant_pass.bindings) - uniforms),
            ("Uniform", uniforms),
        ):
            limit = f"max{kind}BuffersPerShaderStage"
            if count > device.limits[limit]:
                return (
                    f"the pass '{variant_pass.id}' binds {count} {kind.lower()} buffers,"
                    f" and {limit} is {device.limits[limit]}"
                )
    return None
