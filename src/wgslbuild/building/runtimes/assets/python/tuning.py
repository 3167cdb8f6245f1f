"""Picking the variant that `wgslbuild bench --tune` found fastest on an adapter like this one."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ._data import table
from .catalog import get_kernel
from .device import DeviceError, check_device
from .kernel import AnyKernel

_FORMAT = 1
_SAME_NAME = 3


class Tuned(NamedTuple):
    key: str
    """For `get_kernel`."""
    constants: dict[str, Any]
    params: dict[str, Any]
    """Its parameters and its overrides' values, for working out the dispatch."""


def pick_tuned(
    tuning: Mapping[str, Any],
    info: Any,
    group: str,
    params: Mapping[str, Any] | None = None,
    case: str | None = None,
) -> Tuned | None:
    """The fastest variant of a `[kernel.NAME]` table with these `params`, by tuning.json.

    `info` is a device, an adapter, or only an adapter's `info`, which does not say what it can run.
    `None` if no adapter like this one has a winner that it can run and that is unedited. With no
    `case`, the first benchmark case decides.
    """
    if (version := tuning.get("format")) != _FORMAT:
        raise ValueError(f"this runtime reads format {_FORMAT} of tuning.json, not {version}")
    device, guess = None, None
    if hasattr(info, "features"):
        device, info = info, getattr(info, "adapter", info).info
    adapters = [adapter for adapter in tuning["adapters"] if _likeness(adapter, info)]
    for adapter in sorted(adapters, key=lambda adapter: -_likeness(adapter, info)):
        wanted = [
            winner
            for winner in adapter["winners"]
            if winner["group"] == group
            and case in (None, winner["case"])
            and _holds(winner["params"], params or {})
        ]
        winners = [winner for winner in wanted if winner["case"] == wanted[0]["case"]]
        if len(winners) > 1:
            names = ", ".join(winner["variant"] for winner in winners)
            raise ValueError(
                f"{names} compute different things; give the parameters that tell them apart"
            )
        for winner in winners:
            if table("digests").get(winner["key"]) != winner["digest"]:
                continue
            kernel = get_kernel(winner["key"])
            tuned = Tuned(winner["key"], winner["constants"], winner["params"])
            if device is None:
                if _likeness(adapter, info) == _SAME_NAME or _runs_anywhere(kernel):
                    return tuned
                guess = guess or tuned
            elif _can_run(device, kernel, tuned.constants):
                return tuned
    return guess


def _runs_anywhere(kernel: AnyKernel) -> bool:
    needs = kernel.required_features, kernel.required_language_features, kernel.required_limits
    return not any(needs)


def _can_run(device: Any, kernel: AnyKernel, constants: Mapping[str, Any]) -> bool:
    try:
        check_device(device, kernel, constants)
    except DeviceError:
        return False
    return True


def _likeness(adapter: Mapping[str, Any], info: Mapping[str, Any]) -> int:
    """Browsers often hide the name, and wgpu does not know the architecture."""
    if adapter["name"] and adapter["name"] in (info.get("description"), info.get("device")):
        return _SAME_NAME
    if not adapter["vendor"] or adapter["vendor"] != info.get("vendor", "").lower():
        return 0
    architecture = info.get("architecture", "").lower()
    if not (adapter["architecture"] and architecture):
        return 1
    return 2 if adapter["architecture"] == architecture else 0


def _holds(value: Any, wanted: Any) -> bool:
    """Of a parameter that is a table, only the members that are given count."""
    if isinstance(wanted, Mapping):
        return isinstance(value, Mapping) and all(
            name in value and _holds(value[name], member) for name, member in wanted.items()
        )
    return bool(value == (list(wanted) if isinstance(wanted, tuple) else wanted))
