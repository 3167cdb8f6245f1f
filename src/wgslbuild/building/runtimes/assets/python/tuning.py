"""Picking the variant that `wgslbuild bench --tune` found fastest on an adapter like this one."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ._data import table

_FORMAT = 1


class Tuned(NamedTuple):
    key: str
    """For `get_kernel`."""
    constants: dict[str, Any]
    params: dict[str, Any]
    """Its parameters and its overrides' values, for working out the dispatch."""


def pick_tuned(
    tuning: Mapping[str, Any],
    info: Mapping[str, Any],
    group: str,
    params: Mapping[str, Any] | None = None,
    case: str | None = None,
) -> Tuned | None:
    """The fastest variant of a `[kernel.NAME]` table with these `params`, by tuning.json.

    `None` if no adapter like this one was tuned, or the winner has been edited since. With no
    `case`, the first benchmark case decides.
    """
    if (version := tuning.get("format")) != _FORMAT:
        raise ValueError(f"this runtime reads format {_FORMAT} of tuning.json, not {version}")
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
            if table("digests").get(winner["key"]) == winner["digest"]:
                return Tuned(winner["key"], winner["constants"], winner["params"])
    return None


def _likeness(adapter: Mapping[str, Any], info: Mapping[str, Any]) -> int:
    """Browsers often hide the name, and wgpu does not know the architecture."""
    if adapter["name"] and adapter["name"] in (info.get("description"), info.get("device")):
        return 3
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
