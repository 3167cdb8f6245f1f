"""Pipeline constants: checking a host's values against a kernel's overrides."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from .kernel import AnyKernel

Constants = Mapping[str, float]
"""By the overrides' names, also where they have an `@id`. A `bool` is a `float` here."""


def constant_key(override: Mapping[str, Any]) -> str:
    """WebGPU takes an override that has an `@id` by that number alone."""
    return str(override.get("id", override["name"]))


def pipeline_constants(kernel: AnyKernel, given: Constants | None) -> dict[str, float]:
    keys = {each["name"]: constant_key(each) for each in kernel.overrides}
    values = {}
    for name, value in (given or {}).items():
        if not hasattr(value, "__float__") or not math.isfinite(value):
            raise ValueError(f"{kernel.key}: the constant {name} must be a number or a boolean")
        if name in keys or str(name) in keys.values() or not kernel.reflected:
            values[keys.get(name, str(name))] = float(value)
        # A listed set may name an override of the module that this entry point never reads.
        elif not any(name in each["constants"] for each in kernel.pipelines):
            names = ", ".join(keys) or "none"
            raise ValueError(f"{kernel.key} uses no override {name!r}; it uses {names}")
    return values


def workgroup_under(
    kernel: AnyKernel, given: Constants | None
) -> tuple[Sequence[int | None] | None, int | None]:
    """The workgroup size and bytes under these constants, if the build worked them out."""
    wanted = pipeline_constants(kernel, given)
    if not wanted:
        return kernel.workgroup_size, kernel.workgroup_bytes
    for each in kernel.pipelines:
        if pipeline_constants(kernel, each["constants"]) == wanted:
            return each["workgroupSize"], each["workgroupBytes"]
    return None, None
