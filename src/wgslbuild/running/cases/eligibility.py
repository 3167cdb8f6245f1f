"""Which variants of a case a device can run, or why it can run none."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from wgslbuild.base.diagnostics import InputError
from wgslbuild.packages.hub.dtypes import DTYPES
from wgslbuild.packages.hub.planning.device import device_from_json, device_from_profile
from wgslbuild.running.executors.protocol import (
    FEATURES,
    LANGUAGE_FEATURES,
    Adapter,
    Skip,
    oversize,
)
from wgslbuild.webgpu.device import DEFAULT_LIMITS, Device, unmet

if TYPE_CHECKING:  # running a kernel need not load the packages' planner
    from wgslbuild.packages.hub.cases import HubCase
    from wgslbuild.packages.hub.planning.plan import Plan
    from wgslbuild.packages.hub.planning.request import Request
    from wgslbuild.packages.package import Package


def planning_device(adapter: Adapter, profile: Device | None) -> Device:
    """Returns the device that cases are planned against: the adapter, within the profile."""
    device = device_from_json(adapter["device"])
    allowed = (device_from_profile(profile) if profile else device).language_features or frozenset()
    return replace(device, language_features=allowed.intersection(device.language_features or ()))


def runnable_variants(package: "Package", request: "Request", device: Device) -> list[str]:
    """Lists the chosen variant, then all others that could serve, even superseded ones."""
    selection = package.planner.select(request, device)
    if selection.winner is not None:
        return [*selection.eligible, *selection.superseded]
    for ideal in _ideal_devices(device.adapter_info["vendor"]):
        if winner := package.planner.select(request, ideal).winner:
            why = selection.rejected[winner]
            raise Skip(f"this device runs no variant ({winner}: {why})", expected=True)
    reasons = "; ".join(f"{variant}: {why}" for variant, why in selection.rejected.items())
    if len(distinct := set(selection.rejected.values())) == 1:
        (reasons,) = distinct
    raise InputError(f"no variant serves it on any device ({reasons})")


def case_variants(package: "Package", case: "HubCase", device: Device) -> list[str]:
    if case.skip is not None:
        raise Skip(f"skipGpu: {case.skip}", expected=True)
    if lacking := unmet(case.requires, device):
        raise Skip(f"the case {lacking}", expected=True)
    check_sides(package, case)
    tensors = {**case.inputs, **case.outputs}
    if unknown := [name for name, tensor in tensors.items() if not tensor.supported]:
        raise Skip(f"the data of '{unknown[0]}' is of an unsupported kind")
    packed = {name for name, port in package.manifest.inputs.items() if port.layout == "packed"}
    sizes = {
        name: math.prod(tensor.shape) * (1 if name in packed else DTYPES[tensor.dtype].bytes)
        for name, tensor in tensors.items()
        if tensor.dtype in DTYPES
    }
    if reason := oversize(sizes, device):
        raise Skip(reason)
    return runnable_variants(package, case.request, device)


def check_sides(package: "Package", case: "HubCase") -> None:
    """Refuses a tensor on the wrong side of a case, which the planner cannot see."""
    inputs, outputs = package.manifest.inputs, package.manifest.outputs
    for name in case.inputs:
        if name in outputs and name not in inputs:
            raise InputError(f"'{name}' is an output, and is listed under inputs")
    for name, tensor in case.outputs.items():
        if name in inputs and name not in outputs:
            raise InputError(f"'{name}' is an input, and is listed under outputs")
        given = case.inputs.get(name)
        is_alike = given and (given.dtype, given.shape) == (tensor.dtype, tensor.shape)
        if name in inputs and not is_alike:
            raise InputError(f"'{name}' changes in place: list it alike under inputs and outputs")


def plan_anywhere(package: "Package", request: "Request") -> "Plan":
    """A plan for some device, which gives what all share: the tensors' types and shapes."""
    *others, last = _ideal_devices("")
    serving = (other for other in others if package.planner.select(request, other).winner)
    return package.planner.plan(request, next(serving, last))


def _ideal_devices(vendor: str) -> Iterator[Device]:
    """Devices that lack nothing. If they all refuse a request, the package has an error."""
    limits = {name: 2**53 for name in DEFAULT_LIMITS if name.startswith("max")}
    features = {"features": sorted(FEATURES), "wgslLanguageFeatures": list(LANGUAGE_FEATURES)}
    for size in (32, 64, 128):
        facts = {"vendor": vendor, "subgroupMinSize": size, "subgroupMaxSize": size}
        yield device_from_json({**features, "limits": limits, "adapterInfo": facts})
