"""Our diagnostics in the protocol's form, with the variants that they affect."""

import json
from collections.abc import Sequence

from lsprotocol import types

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.base.spans import Span
from wgslbuild.building.units.sources import string_of
from wgslbuild.building.units.unit import Unit
from wgslbuild.editing.lsp.inactive import INACTIVE
from wgslbuild.editing.lsp.places import Places

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Information,
}
_MOST_NAMES = 4
_MOST_PARAMETERS = 3


def convert(
    fault: Diagnostic, file: str, places: Places, peers: Sequence[Unit], is_final: bool
) -> types.Diagnostic:
    """`peers` are the units that were checked for this file. Until `is_final`, more will be."""
    span = Span(file, fault.line, fault.column, fault.end_line, fault.end_column)
    names = list(dict.fromkeys(fault.kernels or filter(None, [fault.kernel])))
    summary, *details = fault.message.split("\n")
    # The compiler's details can fill a screen, so they come last.
    lines = [summary, *filter(None, [_affected(names, file, peers, is_final)])]
    linked = tuple(place.message for place in fault.related)
    lines += (note for note in fault.notes if not note.endswith(linked))
    lines += [f"hint: {fault.hint}"] if fault.hint else []
    lines += details
    is_inactive = fault.code == INACTIVE
    related = [
        types.DiagnosticRelatedInformation(places.location(Span(*place[1:])), place.message)
        for place in fault.related
    ]
    return types.Diagnostic(
        range=places.range(span),
        message="\n".join(lines),
        severity=types.DiagnosticSeverity.Hint if is_inactive else _SEVERITIES[fault.severity],
        code=fault.code,
        source="wgslbuild",
        tags=[types.DiagnosticTag.Unnecessary] if is_inactive else None,
        related_information=related or None,
        data={"variants": names} if names else None,
    )


def list_names(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")


def _affected(names: list[str], file: str, peers: Sequence[Unit], is_final: bool) -> str | None:
    wanted = set(names)
    failing = [unit for unit in peers if unit.name in wanted]
    # A host file's other strings are shaders of their own, not variants of this one.
    strings = {string_of(unit.source) for unit in failing}
    peers = [unit for unit in peers if string_of(unit.source) in strings]
    is_the_file_itself = len(failing) == 1 and failing[0].file == file and not failing[0].params
    if not names or (is_the_file_itself and len(peers) == 1):
        return None
    if len(failing) < len(names) or failing[0].origin == "pass":
        return f"in {list_names(names)}"
    if not is_final:
        return f"in {list_names(names)} so far; more variants are being checked"
    if len(failing) == len(peers):
        every = f"all {len(peers)} variants: " if len(peers) > 1 else ""
        return f"in {every}{list_names(names)}"
    common = _common_parameters(failing, [unit for unit in peers if unit.name not in wanted])
    return f"in {len(names)} of {len(peers)} variants{common}: {list_names(names)}"


def _common_parameters(failing: list[Unit], passing: list[Unit]) -> str:
    """A few settings that all the failing variants have, and that best set them apart."""
    common = set.intersection(*map(_settings, failing))
    alike = list(map(_settings, passing))
    chosen: list[str] = []
    while alike and common and len(chosen) < _MOST_PARAMETERS:
        best = min(sorted(common), key=lambda setting: sum(setting in other for other in alike))
        remaining = [other for other in alike if best in other]
        if len(remaining) == len(alike):
            break
        alike = remaining
        chosen.append(best)
    return f", {'all' if alike else 'those'} with {' and '.join(chosen)}" if chosen else ""


def _settings(unit: Unit) -> set[str]:
    params = unit.source.params.items()
    return {f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in params}
