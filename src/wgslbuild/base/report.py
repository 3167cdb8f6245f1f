"""What a command found, as the API returns it and `--json` prints it."""

from dataclasses import dataclass, field
from typing import Any

from wgslbuild.base.diagnostics import ConfigError, Diagnostic, UnavailableError

# A failing cache never changes a result, so its warning does not fail `strict`.
REMOTE_CACHE_CODE = "remote-cache"


@dataclass(frozen=True)
class Report:
    diagnostics: list[Diagnostic] = field(default_factory=list)
    """Errors and warnings, sorted by place."""
    notes: list[Diagnostic] = field(default_factory=list)
    """Remarks that are no fault, even under `strict`."""
    counts: dict[str, int] = field(default_factory=dict)
    engines: list[dict[str, Any]] = field(default_factory=list)
    strict: bool = False
    details: dict[str, Any] = field(default_factory=dict)
    """A command's own members of the JSON report, such as `explain`."""

    @property
    def exit_status(self) -> int:
        """Returns 0, or 1 for a faulty file, 2 for wrong usage, or 3 if a check could not run."""
        codes = {
            diagnostic.code
            for diagnostic in self.diagnostics
            if self.strict or diagnostic.severity == "error"
        }
        codes.discard(REMOTE_CACHE_CODE)
        if ConfigError.default_code in codes:
            return ConfigError.exit_status
        if codes == {UnavailableError.default_code}:
            return UnavailableError.exit_status
        return 1 if codes else 0

    @property
    def ok(self) -> bool:
        return self.exit_status == 0

    def to_json(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "counts": {"entries": 0, "rendered": 0, "validated": 0, "written": 0} | self.counts,
            "engines": self.engines,
            "diagnostics": [diagnostic.to_json() for diagnostic in self.diagnostics],
            "notes": [note.to_json() for note in self.notes],
            **self.details,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any], strict: bool) -> "Report":
        common = ("ok", "counts", "engines", "diagnostics", "notes")
        return cls(
            diagnostics=[Diagnostic.from_json(item) for item in data["diagnostics"]],
            notes=[Diagnostic.from_json(item) for item in data["notes"]],
            counts=data["counts"],
            engines=data["engines"],
            strict=strict,
            details={name: value for name, value in data.items() if name not in common},
        )
