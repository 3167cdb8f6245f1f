"""What a run of `test`, `run` or `bench` found, and turning that into a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from wgslbuild import __version__
from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.base.report import Report
from wgslbuild.building.engines.engine import KINDS
from wgslbuild.building.engines.protocol import INSTALL_HINT
from wgslbuild.building.workspace import Workspace
from wgslbuild.inputs.db.tool import package_version
from wgslbuild.running.executors.pool import no_adapter
from wgslbuild.running.executors.protocol import Adapter

if TYPE_CHECKING:
    from wgslbuild.running.testing.outputs import Output

FALLBACK = "there is no adapter, so kernels ran on the simulator"


def describe_adapter(adapter: Adapter) -> str:
    return f"{adapter['name']} on {adapter['backend']}"


@dataclass
class Run:
    diagnostics: list[Diagnostic] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    engines: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each engine's status and adapter, by name, as the report lists them."""
    details: dict[str, Any] = field(default_factory=dict)
    outputs: "Mapping[str, Output]" = field(default_factory=dict)
    """The outputs of `wgslbuild run`, by binding name."""
    simulated: set[str] = field(default_factory=set)
    """The packages and kernels of which the simulator finished every run."""
    untested_variants: list[str] = field(default_factory=list)
    """Packages' variants that no case ran on, as `PACKAGE/VARIANT`."""

    @property
    def has_errors(self) -> bool:
        return any(diagnostic.severity == "error" for diagnostic in self.diagnostics)

    def note_engine(self, status: str, adapters: Sequence[Adapter]) -> None:
        name = adapters[0]["engine"]
        self.engines[name] = {
            "name": name,
            "status": status,
            "version": package_version(KINDS[name].package) if name in KINDS else __version__,
            "adapter": ", ".join(sorted({describe_adapter(adapter) for adapter in adapters})),
            "driver": ", ".join(sorted({adapter["driver"] for adapter in adapters})),
        }

    def note_missing(
        self, missing: Mapping[str, str], choice: str, falls_back: bool = False
    ) -> None:
        """`missing` has the reason for each engine that gave no results."""
        for name, reason in missing.items():
            self.engines[name] = {"name": name, "status": "unavailable", "reason": reason}
        if choice == "auto" and len(missing) == len(KINDS) and falls_back:
            self.diagnostics.append(Diagnostic("note", "simulated", FALLBACK, hint=INSTALL_HINT))
        elif missing and (choice != "auto" or len(missing) == len(KINDS)):
            self.diagnostics += no_adapter(list(missing)).diagnostics

    def report(self, workspace: Workspace) -> Report:
        made = workspace.report(self.diagnostics, self.counts, self.details)
        return replace(made, engines=[self.engines[name] for name in sorted(self.engines)])
