"""Which variants each case reaches on each device, and what is left over on either side."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, InputError, Severity
from wgslbuild.hub.cases import Case, Suite
from wgslbuild.hub.dialect.faults import LimitError
from wgslbuild.hub.manifest.model import Variant
from wgslbuild.hub.planning.lint import unknown_names
from wgslbuild.hub.planning.plan import Selection
from wgslbuild.hub.planning.request import RefusedRequest
from wgslbuild.packages.checking.targets import Target
from wgslbuild.packages.folder import SUITES
from wgslbuild.packages.package import Package

_REASONS_SHOWN = 6


def measure_coverage(package: Package, targets: Mapping[str, Target]) -> dict[str, Any]:
    """JSON data. A variant's `uses` are `[suite, case index, target, whether it wins]`."""
    return _Coverage(package, targets).measure()


def misstated_shapes(package: Package, case: Case) -> Iterator[str]:
    """How a case's outputs differ from those that a caller would get."""
    ports = package.manifest.outputs
    ruled = tuple(
        name
        for name in case.outputs
        if name in ports and ports[name].shape
        if name not in case.inputs
    )
    given = {name: each for name, each in case.request.tensors.items() if name not in ruled}
    try:
        request = package.planner.complete(
            dataclasses.replace(case.request, tensors=given, outputs=ruled)
        )
    except RefusedRequest as refusal:
        yield f"states outputs that the manifest cannot infer: {refusal}"
        return
    for name in ruled:
        stated, inferred = list(case.outputs[name].shape), list(request.tensors[name].shape)
        if stated != inferred:
            yield f"gives '{name}' the shape {stated}; the manifest infers {inferred}"


class _Coverage:
    def __init__(self, package: Package, targets: Mapping[str, Target]) -> None:
        self._package = package
        self._targets = targets
        self._found = unknown_names(package.manifest, package.formulas)
        self._uses: dict[str, list[tuple[str, int, str, bool]]] = {
            variant.id: [] for variant in package.manifest.variants
        }
        self._obstacles: dict[str, dict[str, None]] = {name: {} for name in self._uses}
        self._unserved: list[dict[str, Any]] = []
        self._cases = 0

    def measure(self) -> dict[str, Any]:
        for name in SUITES:
            try:
                suite = self._package.suite(name)
            except InputError as error:
                self._found += error.diagnostics
                continue
            self._found += suite.unsupported
            self._cases += len(suite.cases)
            for case in suite.cases:
                self._case(name, suite, case)
        variants = self._package.manifest.variants
        compiled = {
            name: [use for use in uses if self._targets[use[2]].compiled]
            for name, uses in self._uses.items()
        }
        self._found += (
            gap for each in variants if (gap := self._gap(each, bool(compiled[each.id])))
        )
        return {
            "name": self._package.name,
            "variants": {
                each.id: {"shaders": each.shaders(), "uses": compiled[each.id]} for each in variants
            },
            "cases": self._cases,
            "unserved": self._unserved,
            "diagnostics": [found.to_json() for found in dict.fromkeys(self._found)],
        }

    def _case(self, suite_name: str, suite: Suite, case: Case) -> None:
        def report(severity: Severity, code: str, problem: str, **fields: Any) -> None:
            message = f"the case '{case.name}' {problem}"
            self._found.append(Diagnostic(severity, code, message, suite.file, case.line, **fields))

        failures: dict[str, list[str]] = {}
        served, applicable = False, False
        for name, target in self._targets.items():
            if unmet := case.requires.unmet(target.device):
                failures[name] = [f"it {unmet}"]
                continue
            applicable = True
            selection, failures[name] = self._select(case, target)
            if selection is not None:
                self._record(suite_name, case, name, selection)
                if selection.winner and not served:
                    for problem in self._disagreements(case, target):
                        report("warning", "case", problem)
                served = served or selection.winner is not None

        missed = [name for name, why in failures.items() if why and self._targets[name].compiled]
        if missed:
            self._unserved.append({"case": case.name, "file": suite_name, "profiles": missed})
            expected = served or not applicable or case.skip is not None
            report(
                "note" if expected else "warning",
                "unserved",
                f"is served by no variant on {', '.join(missed)}",
                notes=tuple(([case.skip] if case.skip else []) + failures[missed[-1]]),
            )

    def _select(self, case: Case, target: Target) -> tuple[Selection | None, list[str]]:
        """The selection, and why it has no winner."""
        try:
            selection = self._package.planner.select(case.request, target.device)
        except LimitError:
            raise
        except RefusedRequest as refusal:
            (found,) = refusal.diagnostics
            return None, [f"{found.message} ({found.hint})" if found.hint else found.message]
        except InputError as error:
            if case.skip is None and target.compiled:
                where: dict[str, Any] = {
                    "kernel": self._package.name,
                    "params": {"case": case.name},
                }
                self._found += (dataclasses.replace(each, **where) for each in error.diagnostics)
            return None, [error.diagnostics[0].message]
        reasons = [f"{name}: {reason}" for name, reason in selection.rejected.items()]
        return selection, [] if selection.winner else _first_few(reasons)

    def _record(self, suite: str, case: Case, target: str, selection: Selection) -> None:
        for name in self._uses:
            if name not in selection.eligible and name not in selection.superseded:
                self._obstacles[name][selection.rejected[name]] = None
            elif case.skip is None:
                self._uses[name].append((suite, case.index, target, name == selection.winner))

    def _disagreements(self, case: Case, target: Target) -> Iterator[str]:
        """Where a case contradicts the manifest in ways that planning does not notice."""
        yield from misstated_shapes(self._package, case)
        for metric in case.metrics:
            try:
                self._package.planner.evaluate(metric.value, case.request, target.device, case.vars)
            except InputError as error:
                yield f"has a faulty metric: {error}"

    def _gap(self, variant: Variant, compiled: bool) -> Diagnostic | None:
        uses = self._uses[variant.id]
        severity: Severity = "note" if uses else "warning"
        hint = None
        if not uses:
            problem, hint = "is reached by no case, so it is not compiled", "add a case for it"
        elif not compiled:
            problem = "is reached by no case on the chosen profiles, so it is not compiled"
        elif not any(wins for *_, wins in uses):
            problem = "is eligible for some cases, and chosen for none"
        else:
            return None
        document = self._package.formulas.document
        return Diagnostic(
            severity,
            "unchosen" if compiled else "unreached",
            f"the variant '{variant.id}' {problem}",
            document.file,
            *document.place(variant.path),
            variant=variant.id,
            hint=hint,
            notes=() if compiled else tuple(_first_few(list(self._obstacles[variant.id]))),
        )


def _first_few(reasons: list[str]) -> list[str]:
    more = len(reasons) - _REASONS_SHOWN
    return reasons[:_REASONS_SHOWN] + ([f"and {more} more"] if more > 0 else [])
