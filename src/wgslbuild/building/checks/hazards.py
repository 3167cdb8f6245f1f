"""Warnings about valid WGSL that some implementations reject or miscompile."""

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.building.units.shader import Shader


def check_hazards(shader: Shader) -> list[Diagnostic]:
    return [
        shader.diagnostic(
            "warning",
            "portability",
            hazard["message"],
            hazard["line"],
            hazard["column"],
            hint=hazard["hint"],
        )
        for hazard in (shader.facts.get("hazards", ()) if shader.facts else ())
        if not shader.entries.keys().isdisjoint(hazard["entries"])
    ]
