"""The timing of one plan, and whether the difference between two timings is more than noise."""

import statistics
from dataclasses import dataclass, field
from typing import Any

from wgslbuild.running.executors.protocol import Adapter, Timing
from wgslbuild.running.testing.results import identity

# Two timings of one plan in separate runs often differ by this much, however steady each is.
_NOISE_FLOOR = 0.05


@dataclass(frozen=True)
class Measurement:
    package: str
    case: str
    variant: str
    adapter: Adapter
    chosen: bool
    """Whether a package's planner picks this variant for the case, or `--tune` a kernel's."""
    tunables: dict[str, Any]
    timing: Timing
    work: list[tuple[str, str, float]]
    """Each metric's name and unit, and the bytes or operations of one run."""
    speedup: float | None = None
    """Its speed over the baseline's, if that has this case and variant."""
    tuning: "Tuning | None" = None
    measured_bytes: int | None = None
    """What its bandwidth is based on, if the case states no bytes."""

    @property
    def median(self) -> float:
        return statistics.median(self.timing.seconds)

    @property
    def spread(self) -> float:
        """The interquartile range over the median."""
        low, _, high = statistics.quantiles(self.timing.seconds, method="inclusive")
        return (high - low) / self.median

    @property
    def rates(self) -> list[tuple[str, str, float]]:
        return [(name, unit, amount / self.median / 1e9) for name, unit, amount in self.work]

    def beats(self, other: "Measurement") -> bool:
        return clearly_faster(self.median, self.spread, other.median, other.spread)

    def to_json(self) -> dict[str, Any]:
        return {
            **identity(self.package, self.case, self.variant, self.adapter),
            "chosen": self.chosen,
            "tunables": self.tunables,
            "medianMs": self.median * 1e3,
            "minMs": min(self.timing.seconds) * 1e3,
            "spread": self.spread,
            "samples": len(self.timing.seconds),
            "clock": self.timing.clock,
            "metrics": [{"name": n, "value": value, "unit": u} for n, u, value in self.rates],
            **({"measuredBytes": self.measured_bytes} if self.measured_bytes else {}),
            **({"speedup": self.speedup} if self.speedup else {}),
            **({"tuning": self.tuning.to_json()} if self.tuning else {}),
        }


@dataclass
class Tuning:
    """The search of one variant's settings on one case."""

    timed: list[Measurement] = field(default_factory=list)
    """A measurement of each distinct plan, fastest first."""
    rejected: list[tuple[dict[str, Any], str]] = field(default_factory=list)
    """Settings that did not run, or were faster than `best` and did not pass the tests, and why."""
    best: Measurement | None = None

    def to_json(self) -> dict[str, Any]:
        def brief(timed: Measurement) -> dict[str, Any]:
            return {key: timed.to_json()[key] for key in ("tunables", "medianMs", "spread")}

        return {
            "best": self.best and brief(self.best),
            "rejected": [{"tunables": setting, "reason": why} for setting, why in self.rejected],
            "timed": [brief(measurement) for measurement in self.timed],
        }


def clearly_faster(median: float, spread: float, other: float, other_spread: float) -> bool:
    return other > median * (1 + max(_NOISE_FLOOR, (spread + other_spread) / 2))


def format_seconds(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    return f"{seconds * scale:.4g} {unit}"


def format_tunables(tunables: dict[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in tunables.items())
