"""Entries that are the same kernel under two names."""

from collections.abc import Iterable

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.units.kernel import Kernel
from wgslbuild.wgsl.facts import EntryFacts

_MOST_NAMED = 8


def check_duplicates(entries: Iterable[tuple[Kernel, str, EntryFacts]]) -> list[Diagnostic]:
    """One note for each group of named entries that share a semantic digest."""
    groups: dict[str, list[tuple[Kernel, str, EntryFacts]]] = {}
    for kernel, name, facts in entries:
        groups.setdefault(facts["semanticDigest"], []).append((kernel, name, facts))
    diagnostics = []
    for group in groups.values():
        if len(group) < 2:
            continue
        group.sort(key=lambda member: (member[0].name, member[1]))
        first, *others = (f"{kernel.name}#{name}" for kernel, name, _ in group)
        named = ", ".join(others[:_MOST_NAMED])
        if len(others) > _MOST_NAMED:
            named += f" and {len(others) - _MOST_NAMED} more"
        kernel, name, facts = group[0]
        diagnostics.append(
            kernel.diagnostic(
                "note",
                "duplicate",
                f"{first} is the same kernel as {named}",
                facts["line"],
                facts["column"],
                entry=name,
                hint="the code that they reach is the same, so one module could serve them all",
            )
        )
    return diagnostics
