"""Which engines each choice runs. It imports little, so they can start before the stages load."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wgslbuild.building.engines.protocol import Role

Roles = tuple[tuple[str, "Role"], ...]
ROLES: dict[str, Roles] = {
    "auto": (("dawn", "judge"), ("naga", "quick")),
    "all": (("dawn", "judge"), ("naga", "thorough")),
    "dawn": (("dawn", "judge"),),
    "naga": (("naga", "judge"),),
}


def module_of(engine: str) -> str:
    return f"wgslbuild.building.engines.{engine}"


def start_engines(names: Iterable[str]) -> None:
    from wgslbuild.base.child import start_early

    for name in sorted(names, reverse=True):  # naga takes longer
        start_early(module_of(name))


def end_unclaimed() -> None:
    """End those that no build turned out to need. A no-op build has not imported `child`."""
    if child := sys.modules.get("wgslbuild.base.child"):
        child.end_unclaimed()
