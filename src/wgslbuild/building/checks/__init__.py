"""Checks: from a shader, and the engines' verdicts on it, to diagnostics.

To add one, write a module with a function of the right signature, and list it here.
"""

from collections.abc import Callable, Iterable, Sequence

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.building.checks.conformance import check_conformance
from wgslbuild.building.checks.duplicates import check_duplicates, check_ref_ids
from wgslbuild.building.checks.entry_points import check_entry_points
from wgslbuild.building.checks.fallbacks import check_fallbacks
from wgslbuild.building.checks.hazards import check_hazards
from wgslbuild.building.checks.limits import check_limits
from wgslbuild.building.checks.mislayout import check_mislayout
from wgslbuild.building.checks.registry import check_registry
from wgslbuild.building.units.shader import Shader


def _check_stages(shader: Shader) -> Iterable[Diagnostic]:
    """Imports these checks on first use, since most projects have only compute entries."""
    if "fragment" not in shader.text:
        return ()
    from wgslbuild.building.checks.stages import check_stages

    return check_stages(shader)


CHECKS: tuple[Callable[[Shader], Iterable[Diagnostic]], ...] = (
    check_limits,
    check_mislayout,
    check_hazards,
    check_entry_points,
    _check_stages,
    check_registry,
    check_conformance,
)
"""They run on every unit while the engines compile it, so the text may be invalid.

What they find is dropped if it does not compile, because the compiler's error is the one to fix.
"""

PROJECT_CHECKS: tuple[Callable[[Sequence[Shader]], Iterable[Diagnostic]], ...] = (
    check_duplicates,
    check_ref_ids,
    check_fallbacks,
)
"""They run on all of a build's files and variants together."""
