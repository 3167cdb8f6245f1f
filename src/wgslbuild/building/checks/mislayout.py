"""Buffers that naga and Dawn lay out differently, with no error from either."""

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.building.units.shader import Shader
from wgslbuild.language.wgsl.structs import structs_reached


def check_mislayout(shader: Shader) -> list[Diagnostic]:
    """Checks only structs shared with the host. It needs no engine, so it runs anywhere."""
    module = shader.facts
    if module is None or "mislaid" not in module:
        return []
    bindings = [binding for _, entry in shader.entry_facts() for binding in entry["bindings"]]
    shared = structs_reached(bindings, module["structs"])
    diagnostics = []
    for struct, fault in module["mislaid"].items():
        if struct not in shared:
            continue
        if fault["member"]:
            effect = f"puts '{struct}.{fault['member']}' at offset {fault['naga']}"
        else:
            effect = f"gives '{struct}' the size {fault['naga']}"
        align = module["structs"][fault["cause"]]["align"]
        diagnostics.append(
            shader.diagnostic(
                "warning",
                "portability",
                f"naga silently {effect}, not {fault['specified']}: "
                f"it ignores the @align within the nested struct '{fault['cause']}'",
                fault["line"],
                hint=f"put @align({align}) on this member too, and both compilers agree",
            )
        )
    return diagnostics
