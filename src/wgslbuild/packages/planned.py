"""A package's cases, planned on each device, down to the distinct shaders that they select.

One query finds what the cases reach, and then one for each variant renders it. So an edit to a
template renders only the variants that use it. The planner is imported only if one has to run.
"""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, InputError, Severity
from wgslbuild.base.spans import SourceMap
from wgslbuild.inputs.db.query import ByValue, Database, stored_query
from wgslbuild.packages.folder import MANIFEST, SUITES, PackageFolder
from wgslbuild.packages.targets import Targets
from wgslbuild.packages.uses import CaseName, ShaderUse, Slot

if TYPE_CHECKING:
    from wgslbuild.packages.coverage import CaseCoverage, Reach, VariantCoverage
    from wgslbuild.packages.hub.cases import HubCase
    from wgslbuild.packages.package import Package
    from wgslbuild.packages.shaders import RenderedVariant


class PlannedShader(NamedTuple):
    text: str
    file: str
    """Its template, as messages show it."""
    uses: list[ShaderUse[CaseName]]


class PlannedPackage(NamedTuple):
    name: str
    shaders: list[PlannedShader]
    broken: dict[str, str]
    """The template of each variant that could not be rendered."""
    diagnostics: list[Diagnostic]
    summary: dict[str, Any]
    """For the report of `package check`."""


@stored_query()
def plan_package(db: Database, folder: PackageFolder, profiles: Targets) -> PlannedPackage:
    """Raises `InputError` if the manifest is at fault or a limit is reached."""
    return _Planning(db, folder, profiles).plan()


def shader_texts(db: Database, folder: PackageFolder, targets: Targets) -> Iterator[Iterable[str]]:
    """Each variant's WGSL as soon as it is rendered. `plan_package` reuses the work."""
    with contextlib.suppress(InputError):  # `plan_package` will raise it
        yield from _Planning(db, folder, targets).texts()


@stored_query()
def shader_source_map(
    db: Database,
    folder: PackageFolder,
    profiles: Targets,
    text: str,
    use: ByValue[ShaderUse[CaseName]],
) -> SourceMap:
    """Source maps are rarely needed, so each is made by planning its case again."""
    from wgslbuild.packages.package import open_package

    package, (variant, _, _, case, target, *_) = open_package(db, folder), use.value
    request = package.suite(case.suite).cases[case.position].request
    passes = package.planner.plan(request, profiles.value[target].device, variant).passes
    return next(p.rendered for p in passes if p.rendered and p.wgsl == text).source_map()


class _Planning:
    def __init__(self, db: Database, folder: PackageFolder, targets: Targets) -> None:
        from wgslbuild.packages.package import open_package

        self._db = db
        self._folder = folder
        self._targets = targets
        self._package = open_package(db, folder)
        self._diagnostics: list[Diagnostic] = []
        self._cases: list[tuple[CaseName, HubCase]] = []
        self._files: dict[str, str | None] = {}
        """Each pass's template as messages show it, or `None` if it could not be read."""
        self._file_faults: dict[str, list[Diagnostic]] = {}
        self._shaders: dict[str, list[ShaderUse[CaseName]]] = {}

    def texts(self) -> Iterator[Iterable[str]]:
        reaches = self._coverage().reaches
        for variant in self._package.manifest.variants:
            if all(map(self._template_file, variant.shaders())):
                yield self._rendered(variant.id, reaches[variant.id]).shaders

    def plan(self) -> PlannedPackage:
        folder, coverage = self._folder, self._coverage()
        self._diagnostics += coverage.diagnostics
        results = list(zip(self._cases, coverage.cases, strict=True))
        for (name, case), result in results:
            self._report_case(name, case, result)
        broken = {}
        for variant in self._package.manifest.variants:
            files = [self._template_file(path) for path in variant.shaders()]
            self._diagnostics += (
                replace(fault, kernel=f"{self._package.name}/{variant.id}")
                for path in variant.shaders()
                for fault in self._file_faults.get(path, ())
            )
            if not (all(files) and self._render(variant.id, coverage.reaches[variant.id])):
                broken[variant.id] = next(filter(None, files), folder.label(MANIFEST))
        shaders = [
            PlannedShader(text, self._files[uses[0].template] or "", uses)
            for text, uses in self._shaders.items()
        ]
        summary = {
            "name": self._package.name,
            "profiles": [name for name, target in self._targets.value.items() if target.compiled],
            "cases": len(self._cases),
            "variants": list(coverage.reaches),
            "shaders": len(shaders),
            "unreached": [name for name, reaches in coverage.reaches.items() if not reaches],
            "unserved": [
                {"case": name.name, "file": name.suite, "profiles": result.unserved}
                for (name, _), result in results
                if result.unserved
            ],
        }
        diagnostics = list(dict.fromkeys(self._diagnostics))
        return PlannedPackage(self._package.name, shaders, broken, diagnostics, summary)

    def _coverage(self) -> "VariantCoverage":
        from wgslbuild.packages.coverage import anonymous, measure_coverage

        self._read_cases()
        cases = ByValue([anonymous(case) for _, case in self._cases])
        about = self._folder.label(MANIFEST)
        return measure_coverage(self._db, self._folder, cases, self._targets, about=about)

    def _read_cases(self) -> None:
        for name in SUITES:
            try:
                suite = self._package.suite(name)
            except InputError as error:
                self._diagnostics += error.diagnostics
                continue
            self._diagnostics += suite.unsupported
            self._cases += ((CaseName(case.name, name, case.index), case) for case in suite.cases)

    def _report_case(self, name: CaseName, case: "HubCase", result: "CaseCoverage") -> None:
        def report(severity: Severity, code: str, problem: str, *notes: str) -> None:
            message, file = f"the case '{case.name}' {problem}", self._folder.label(name.suite)
            self._diagnostics.append(
                Diagnostic(severity, code, message, file, case.line, notes=notes)
            )

        for error in result.errors:
            self._diagnostics.append(
                replace(error, kernel=self._package.name, params={"case": case.name})
            )
        for problem in result.disagreements:
            report("warning", "case", problem)
        if result.unserved:
            problem = f"is served by no variant on {', '.join(result.unserved)}"
            report(
                "note" if result.is_expected else "warning", "unserved", problem, *result.reasons
            )

    def _template_file(self, path: str) -> str | None:
        if path not in self._files:
            try:
                source = self._folder.source(path)
            except InputError as error:
                source = None
                self._file_faults[path] = error.diagnostics
            else:
                self._file_faults[path] = [] if source else [_absent(self._package, path)]
            self._files[path] = source.files[path].label if source else None
        return self._files[path]

    def _rendered(self, variant: str, reaches: "list[Reach]") -> "RenderedVariant":
        from wgslbuild.packages.shaders import render_variant

        requests = [(self._cases[case][1].request, target, wins) for case, target, wins in reaches]
        about = f"{self._package.name}/{variant}"
        return render_variant(
            self._db, self._folder, variant, ByValue(requests), self._targets, about=about
        )

    def _render(self, variant: str, reaches: "list[Reach]") -> bool:
        """Whether every request could be rendered."""
        kernel = f"{self._package.name}/{variant}"
        names = [self._cases[reach.case][0] for reach in reaches]
        rendered = self._rendered(variant, reaches)
        for index, fault in rendered.diagnostics:
            params = None
            if index is not None:
                params = {"case": names[index].name, "profile": reaches[index].target}
            self._diagnostics.append(replace(fault, kernel=kernel, params=params))
        for text, uses in rendered.shaders.items():
            self._shaders.setdefault(text, []).extend(with_case_names(use, names) for use in uses)
        return not any(
            fault.severity == "error" and fault.code != "limit" for _, fault in rendered.diagnostics
        )


def with_case_names(use: ShaderUse[int], names: list[CaseName]) -> ShaderUse[CaseName]:
    slots = [Slot(*slot[:3], names[slot.case], slot.fields) for slot in use.slots]
    return ShaderUse(*use[:3], names[use.case], use.target, use.threads, slots)


def _absent(package: "Package", path: str) -> Diagnostic:
    folder, variants = package.files, package.manifest.variants
    shared = f" or in {folder.files.display(folder.templates)}" if folder.templates else ""
    message = f"a pass uses the template '{path}', which is not in the package{shared}"
    step = next(step for variant in variants for step in variant.passes() if step.shader == path)
    at, hint = (*step.path, "shader"), folder.hint_if_missing
    placed = package.formulas.document.diagnostic("error", "input", at, "", hint)
    return replace(placed, message=message)
