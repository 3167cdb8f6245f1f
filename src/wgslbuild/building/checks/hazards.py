"""Warnings about valid WGSL that some implementations get wrong, or that is surely a mistake."""

import re

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.building.checks.accepted import source_line
from wgslbuild.building.units.shader import Shader

_LITERAL_BOUND = re.compile(
    r"[<>]=?\s*(0u?|0x[fF]{8}u?|4294967295u?)(?![\w.])|\b0u?\s*[<>]|[fF]{8}u?\s*[<>]"
)


def check_hazards(shader: Shader) -> list[Diagnostic]:
    found = [
        shader.diagnostic(
            "warning",
            hazard["code"],
            hazard["message"],
            hazard["line"],
            hazard["column"],
            hint=hazard["hint"],
        )
        for hazard in (shader.facts.get("hazards", ()) if shader.facts else ())
        if not shader.entries.keys().isdisjoint(hazard["entries"])
    ]
    return [fault for fault in found if not _bound_is_a_parameter(shader, fault)]


def _bound_is_a_parameter(shader: Shader, fault: Diagnostic) -> bool:
    """In `i < {{ pad }}u` the test means something for other values of `pad`."""
    if fault.code != "always-false":
        return False
    line = source_line(shader.db, fault.file, fault.line)
    return bool(line) and not _LITERAL_BOUND.search(line)
