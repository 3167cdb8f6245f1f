"""Merging an error that many variants share into one diagnostic with a count."""

import dataclasses
import re
from collections.abc import Hashable, Iterable

from wgslbuild.base.diagnostics import Diagnostic

# A compiler's message quotes types and values, which differ between the variants of one fault.
_COMPILER_CODES = ("wgsl", "pipeline", "portability")
_PARTICULARS = re.compile(r"'[^']*'|`[^`]*`|\d+|\(with .*\)$")


def merge_variants(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Merges the diagnostics that variants share, and sorts them by position.

    The first variant's represents the others.
    """
    groups: dict[Hashable, list[Diagnostic]] = {}
    # The nth similar error of one kernel is merged with the nth of another kernel.
    seen: dict[Hashable, int] = {}
    for diagnostic in dict.fromkeys(diagnostics):
        fault = _fault(diagnostic)
        nth = seen[fault, diagnostic.kernel] = seen.get((fault, diagnostic.kernel), 0) + 1
        groups.setdefault((fault, nth), []).append(diagnostic)
    return sorted(map(_merged, groups.values()), key=Diagnostic.sort_key)


def _fault(diagnostic: Diagnostic) -> Hashable:
    message = diagnostic.message
    if diagnostic.code in _COMPILER_CODES and diagnostic.line:
        message = _PARTICULARS.sub("", message.partition("\n")[0])
    elif diagnostic.occurrences:  # the simulator's, which names the invocations that met it
        message = diagnostic.variable or ""
    entry = None if diagnostic.code == "wgsl" else diagnostic.entry
    place = diagnostic.file, diagnostic.line, diagnostic.column
    return (
        diagnostic.severity,
        diagnostic.code,
        place,
        entry,
        diagnostic.engine,
        diagnostic.variant,
        message,
    )


def _merged(group: list[Diagnostic]) -> Diagnostic:
    if len(group) == 1:
        return group[0]
    kernels = tuple(diagnostic.kernel or "" for diagnostic in group)
    return dataclasses.replace(group[0], count=len(group), kernels=kernels)
