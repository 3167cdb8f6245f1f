"""A content-addressed build system for WebGPU compute kernels.

The public API is what `__all__` names. Every submodule is private and may change.
"""

__version__ = "0.1.0"
__all__ = [
    "Diagnostic",
    "GpuTensor",
    "Operator",
    "Report",
    "WgslbuildError",
    "__version__",
    "build",
    "check",
    "load_operator",
    "reflect",
    "render",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wgslbuild.api import build, check, load_operator, reflect, render
    from wgslbuild.base.diagnostics import Diagnostic, WgslbuildError
    from wgslbuild.base.report import Report
    from wgslbuild.running.operators.device import GpuTensor
    from wgslbuild.running.operators.operator import Operator

_HOMES = {
    "Diagnostic": "base.diagnostics",
    "WgslbuildError": "base.diagnostics",
    "Report": "base.report",
    "GpuTensor": "running.operators.device",
    "Operator": "running.operators.operator",
}


def __getattr__(name: str) -> object:
    """Import on first use: a no-op build and each engine's process pass through this module."""
    if name not in __all__:
        raise AttributeError(f"module 'wgslbuild' has no attribute '{name}'")
    return getattr(__import__(f"wgslbuild.{_HOMES.get(name, 'api')}", fromlist=[name]), name)
