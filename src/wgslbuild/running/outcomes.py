"""The outcome of each case on each variant, and the diagnostics that report it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from wgslbuild.base.diagnostics import Diagnostic, InputError, plural, with_ellipsis
from wgslbuild.building.units.unit import Unit
from wgslbuild.running.protocol import Adapter, DeviceFault, Skip
from wgslbuild.running.references import NoReference

Status = Literal["passed", "failed", "skipped"]

TROUBLE = (Skip, NoReference, InputError, DeviceFault, MemoryError)
"""What ends one case and lets the run go on."""

_NAMED_CASES = 5


@dataclass(frozen=True)
class Outcome:
    package: str
    """Or the name of a `[kernel.NAME]` table."""
    case: str
    adapter: Adapter
    file: str
    line: int | None
    variant: str | None = None
    """`None` when the case did not get as far as choosing variants."""
    entry: str | None = None
    """Its key, if the case is an ordinary kernel's."""
    status: Status = "passed"
    message: str | None = None
    hint: str | None = None
    expected: bool = False
    """A skip that the package itself asks for."""
    origin: Literal["ran", "cache", "remote"] = "ran"
    findings: tuple[Diagnostic, ...] = ()
    """The simulator's."""
    executed: Sequence[tuple[Unit, Sequence[int]]] = ()
    """Each shader that was simulated, with the lines of its text that ran."""

    def ended_by(self, trouble: Exception) -> "Outcome":
        """One of `TROUBLE`, as a failure or a skip."""
        if isinstance(trouble, InputError):
            fault = trouble.diagnostics[0]
            file, line = (fault.file, fault.line) if fault.file else (self.file, self.line)
            return replace(
                self, status="failed", message=fault.message, hint=fault.hint, file=file, line=line
            )
        if isinstance(trouble, DeviceFault) and trouble.kind != "memory":
            return replace(self, status="failed", **_describe(trouble))
        if isinstance(trouble, Skip):
            return replace(self, status="skipped", message=str(trouble), expected=trouble.expected)
        if isinstance(trouble, NoReference):
            return replace(self, status="skipped", message=f"no expected values: {trouble}")
        holder = "adapter" if isinstance(trouble, DeviceFault) else "host"
        return replace(self, status="skipped", message=f"too large for the {holder}'s memory")

    def to_json(self) -> dict[str, Any]:
        return {
            **identity(self.package, self.case, self.variant, self.adapter),
            **({"entry": self.entry} if self.entry else {}),
            "status": self.status,
            "origin": self.origin,
            **({"message": self.message} if self.message else {}),
        }


def identity(package: str, case: str, variant: str | None, adapter: Adapter) -> dict[str, Any]:
    """How a report names one run, of a test or of a benchmark."""
    return {
        "package": package,
        "case": case,
        "variant": variant,
        "engine": adapter["engine"],
        "adapter": adapter["name"],
        "profile": adapter["profile"],
    }


def _describe(fault: DeviceFault) -> dict[str, Any]:
    if fault.kind == "invalid":
        return {"message": f"the device refused the plan: {fault}"}
    return {
        "message": str(fault),
        "hint": "look for a loop that never ends; --timeout gives a slow kernel longer",
    }


def count(outcomes: Iterable[Outcome]) -> dict[str, int]:
    """One for each case and variant, however many engines ran it. Any failure makes it one."""
    seen: dict[tuple[str, str], dict[str | None, set[Status]]] = {}
    for outcome in outcomes:
        variants = seen.setdefault((outcome.file, outcome.case), {})
        variants.setdefault(outcome.variant, set()).add(outcome.status)
    counts = {"passed": 0, "failed": 0, "skipped": 0}
    for variants in seen.values():
        if len(variants) > 1 and variants.get(None) == {"skipped"}:
            del variants[None]  # one engine could not run the case, and the other could
        for statuses in variants.values():
            counts[next(s for s in ("failed", "passed", "skipped") if s in statuses)] += 1
    return counts


def diagnose(outcomes: Iterable[Outcome], code: str) -> list[Diagnostic]:
    """Each failure, and each reason for skipping once with the cases that it covers."""
    diagnostics = []
    skips: dict[tuple[str, str | None], list[Outcome]] = {}
    for outcome in outcomes:
        if outcome.status == "skipped":
            skips.setdefault((outcome.file, outcome.message), []).append(outcome)
        elif outcome.status == "failed":
            variant = f", variant {outcome.variant}" if outcome.variant else ""
            profile = f" as {outcome.adapter['profile']}" if outcome.adapter["profile"] else ""
            diagnostics.append(
                Diagnostic(
                    "error",
                    code,
                    f"case '{outcome.case}'{variant}, on {outcome.adapter['engine']}{profile}: "
                    f"{outcome.message}",
                    outcome.file,
                    outcome.line,
                    kernel=outcome.package,
                    engine=outcome.adapter["engine"],
                    variant=outcome.variant,
                    hint=outcome.hint,
                )
            )
    for first, *others in skips.values():
        names = list(dict.fromkeys(f"'{skip.case}'" for skip in (first, *others)))
        listed = ", ".join(with_ellipsis(names, _NAMED_CASES))
        diagnostics.append(
            Diagnostic(
                "note" if first.expected else "warning",
                "skipped",
                f"skipped {plural(len(names), 'case')} ({listed}): {first.message}",
                first.file,
                first.line,
                kernel=first.package,
            )
        )
    return diagnostics
