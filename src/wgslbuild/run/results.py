"""What `test` and `bench` found, and its way into a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.base.report import Report
from wgslbuild.db.tool import package_version
from wgslbuild.engines.engine import KINDS
from wgslbuild.run.protocol import Adapter
from wgslbuild.run.targets import describe_adapter, no_adapter
from wgslbuild.workspace import Workspace


@dataclass
class Run:
    diagnostics: list[Diagnostic] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    engines: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By name, as the report lists them: each with its status and its adapter."""
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def has_errors(self) -> bool:
        return any(each.severity == "error" for each in self.diagnostics)

    def note_engine(self, status: str, adapters: Sequence[Adapter]) -> None:
        name = adapters[0]["engine"]
        self.engines[name] = {
            "name": name,
            "status": status,
            "version": package_version(KINDS[name].package),
            "adapter": ", ".join(sorted({describe_adapter(each) for each in adapters})),
            "driver": ", ".join(sorted({each["driver"] for each in adapters})),
        }

    def note_missing(self, missing: Mapping[str, str], choice: str) -> None:
        """`missing` has the reason for each engine that gave no results."""
        for name, reason in missing.items():
            self.engines[name] = {"name": name, "status": "unavailable", "reason": reason}
        if missing and (choice != "auto" or len(missing) == len(KINDS)):
            self.diagnostics += no_adapter(list(missing)).diagnostics

    def report(self, workspace: Workspace) -> Report:
        made = workspace.report(self.diagnostics, self.counts, self.details)
        return replace(made, engines=[self.engines[name] for name in sorted(self.engines)])
