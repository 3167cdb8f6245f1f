"""One fault that many variants share is one diagnostic, with a count."""

import dataclasses
import re
from collections.abc import Hashable, Iterable

from wgslbuild.base.diagnostics import Diagnostic

# A compiler's message quotes types and values, which differ between the variants of one fault.
_COMPILER_CODES = ("wgsl", "pipeline", "portability")
_PARTICULARS = re.compile(r"'[^']*'|`[^`]*`|\d+|\(with .*\)$")


def merge_variants(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Sorted by place. The first variant speaks for the others."""
    groups: dict[Hashable, list[Diagnostic]] = {}
    # The nth alike fault of one kernel pairs with the nth of another, never with its own.
    seen: dict[Hashable, int] = {}
    for each in dict.fromkeys(diagnostics):
        fault = _fault(each)
        nth = seen[fault, each.kernel] = seen.get((fault, each.kernel), 0) + 1
        groups.setdefault((fault, nth), []).append(each)
    return sorted(map(_merged, groups.values()), key=Diagnostic.sort_key)


def _fault(found: Diagnostic) -> Hashable:
    message = found.message
    if found.code in _COMPILER_CODES and found.line:
        message = _PARTICULARS.sub("", message.partition("\n")[0])
    elif found.occurrences:  # the simulator's, which names the invocations that met it
        message = found.variable or ""
    entry = None if found.code == "wgsl" else found.entry
    place = found.file, found.line, found.column
    return found.severity, found.code, place, entry, found.engine, found.variant, message


def _merged(group: list[Diagnostic]) -> Diagnostic:
    if len(group) == 1:
        return group[0]
    kernels = tuple(each.kernel or "" for each in group)
    return dataclasses.replace(group[0], count=len(group), kernels=kernels)
