"""Buffers that naga lays out otherwise than Dawn does, with no error from either."""

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.units.kernel import Kernel
from wgslbuild.wgsl.facts import ModuleFacts
from wgslbuild.wgsl.structs import structs_reached


def check_mislayout(kernel: Kernel, module: ModuleFacts) -> list[Diagnostic]:
    """Only structs that a host shares matter. This needs no engine, so every machine says it."""
    if "mislaid" not in module:
        return []
    bindings = [
        binding
        for name, entry in module["entries"].items()
        if kernel.wanted is None or name in kernel.wanted
        for binding in entry["bindings"]
    ]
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
            kernel.diagnostic(
                "warning",
                "portability",
                f"naga silently {effect}, not {fault['specified']}: "
                f"it ignores the @align within the nested struct '{fault['cause']}'",
                fault["line"],
                hint=f"put @align({align}) on this member too, and both compilers agree",
            )
        )
    return diagnostics
