"""Errors in a manifest's expressions that can be found without a request."""

from collections.abc import Iterable, Iterator

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.packages.hub.manifest.model import Derives, Formula, Manifest, Repeat, all_steps
from wgslbuild.packages.hub.planning.scopes import SCOPE_NAMES, Formulas

_Scoped = Iterator[tuple[Iterable[Formula], set[str]]]


def syntax_faults(manifest: Manifest, formulas: Formulas) -> list[Diagnostic]:
    faults = (fault for group, _ in _scoped(manifest) for fault in formulas.faults(group))
    return list(dict.fromkeys(faults))


def unknown_names(manifest: Manifest, formulas: Formulas) -> list[Diagnostic]:
    """Reports unknown names.

    In a `when`, the loader takes these for "false", so the variant is silently never used.
    """
    faults = (
        fault for group, known in _scoped(manifest) for fault in formulas.faults(group, known)
    )
    return list(dict.fromkeys(faults))


def _scoped(manifest: Manifest) -> _Scoped:
    """Groups of formulas, each with the names that it can see."""
    top = set(SCOPE_NAMES)
    yield from _in_order(manifest.derive, top)
    yield [port.shape for port in manifest.outputs.values() if port.shape], top
    type_names = {port.dtype for port in manifest.ports.values() if port.dtype}
    for variant in manifest.variants:
        yield (*variant.when, *variant.demote_when), top
        own = set(top)
        yield from _in_order(variant.derive, own)
        yield [item.shape for item in variant.intermediates.values()], own
        for step in all_steps(variant.steps):
            if isinstance(step, Repeat):
                yield [step.times], own
            else:
                innermost = own | type_names
                yield from _in_order(step.derive, innermost)
                yield step.formulas(), innermost


def _in_order(derives: Derives, known: set[str]) -> _Scoped:
    for name, formula in derives.items():
        yield [formula], known
        known.add(name)
