"""One entry point against one device profile, as data for a table."""

from typing import TypedDict

from wgslbuild.building.checks.limits import excesses, lacking_features
from wgslbuild.language.wgsl.facts import EntryFacts
from wgslbuild.webgpu.device import Device


class Fit(TypedDict):
    fits: bool | None
    """Under every listed set of constants. `None` if nothing is broken but something is unknown."""
    limits: dict[str, int]
    """What it needs of each limit that it breaks."""
    features: list[str]
    """The device and language features that it needs and the profile lacks."""


def fit(entry: EntryFacts | None, profile: Device) -> Fit:
    """`entry` is `None` for a kernel that could not be reflected."""
    if entry is None:
        return {"fits": None, "limits": {}, "features": []}
    limits: dict[str, int] = {}
    fits: bool | None = True
    for (limit, amount, _, exact), _, _ in excesses(entry, profile.limits, profile.compatibility):
        if amount > limits.get(limit, profile.limits[limit]):
            limits[limit] = amount
        if not exact:
            fits = None
    features = [shortfall.name for shortfall in lacking_features(entry, profile)]
    return {"fits": False if limits or features else fits, "limits": limits, "features": features}
