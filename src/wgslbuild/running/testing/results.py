"""What one engine made of one case on one variant."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.base.spans import Span
from wgslbuild.building.units.unit import Unit
from wgslbuild.running.cases.case import Case
from wgslbuild.running.executors.protocol import SIMULATOR, Adapter, DeviceFault, Skip
from wgslbuild.running.testing.outputs import Output

Status = Literal["passed", "failed", "skipped"]
Failure = Literal["numbers", "error", "step-limit", "crash"]
"""Wrong outputs; a case that could not run; and the simulator giving up, or failing itself."""


class LastWrite(NamedTuple):
    """Where a wrong number was written."""

    span: Span
    message: str
    hint: str | None


@dataclass(frozen=True)
class Result:
    case: Case
    adapter: Adapter
    variant: str | None = None
    """`None` when the case did not get as far as choosing variants."""
    entry: str | None = None
    """The entry's key, unless the case is a package's."""
    status: Status = "passed"
    failure: Failure | None = None
    message: str | None = None
    """Why it failed or was skipped."""
    last_write: LastWrite | None = None
    """It is known only if the simulator gets wrong numbers too."""
    errors: Sequence[Diagnostic] = ()
    """For any failure but wrong numbers, the errors at their own places."""
    expected: bool = False
    """For a skip, whether the kernel or the case itself asks for it."""
    has_expected_values: bool = True
    origin: Literal["ran", "cache", "remote"] = "ran"
    printed: str = ""
    remarks: Sequence[Diagnostic] = ()
    """Findings about the case itself."""
    difference: str | None = None
    """How the outputs with no expected values differ from those of the first engine."""
    findings: Sequence[Diagnostic] = ()
    """What the simulator found in the kernel."""
    faults: Sequence[str] = ()
    """The codes of those findings that are errors, and have not been accepted."""
    executed: Sequence[tuple[Unit, Sequence[int]]] = ()
    """Each shader that was simulated, with the lines of its text that ran."""
    outputs: Mapping[str, Output] = field(default_factory=dict)
    """They are left out unless the session keeps outputs."""
    observed: Mapping[str, Any] = field(default_factory=dict)

    @property
    def engine(self) -> str:
        return self.adapter["engine"]

    @property
    def is_simulated(self) -> bool:
        return self.engine == SIMULATOR

    @property
    def is_finished(self) -> bool:
        """Whether the simulator ran it to its end, or had no need to."""
        return bool(self.executed or self.expected)

    @property
    def where(self) -> str:
        """The engine, and the profile that it was held to."""
        profile = self.adapter["profile"]
        return f"{self.engine} as {profile}" if profile else self.engine

    def skipped(self, reason: str, expected: bool = False) -> "Result":
        return replace(self, status="skipped", failure=None, message=reason, expected=expected)

    def ended_by(self, trouble: Exception) -> "Result":
        """Turns one of `TROUBLE` into a failure or a skip."""
        if isinstance(trouble, Skip):
            return self.skipped(str(trouble), trouble.expected)
        failure: Failure = "error"
        if isinstance(trouble, InputError):
            errors = trouble.diagnostics
            failure = "step-limit" if errors[0].code == "step-limit" else failure
        elif isinstance(trouble, DeviceFault) and trouble.kind != "memory":
            prefix = "the device refused the plan: " if trouble.kind == "invalid" else ""
            hint = "look for a loop that never ends; --timeout gives a slow kernel longer"
            error = self.case.diagnostic("error", "test", prefix + str(trouble))
            errors = [replace(error, hint=hint) if trouble.kind == "lost" else error]
            failure = "crash" if trouble.kind == "crash" else failure
        else:
            holder = "adapter" if isinstance(trouble, DeviceFault) else "host"
            return self.skipped(f"too large for the {holder}'s memory")
        return replace(
            self, status="failed", failure=failure, message=errors[0].message, errors=errors
        )

    def to_json(self) -> dict[str, Any]:
        return {
            **identity(self.case.suite, self.case.name, self.variant, self.adapter),
            **({"entry": self.entry} if self.entry else {}),
            "status": self.status,
            "origin": self.origin,
            **({} if self.has_expected_values else {"compared": False}),
            **({"message": self.message} if self.message else {}),
        }


def identity(suite: str, case: str, variant: str | None, adapter: Adapter) -> dict[str, Any]:
    """How a report names one run, of a test or of a benchmark."""
    return {
        "package": suite,
        "case": case,
        "variant": variant,
        "engine": adapter["engine"],
        "adapter": adapter["name"],
        "profile": adapter["profile"],
    }
