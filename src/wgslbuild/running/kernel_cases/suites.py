"""The cases of each kernel or generator that has some, on all of its variants."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, InputError, suggest
from wgslbuild.building.units.generated import GeneratedSource
from wgslbuild.building.units.listing import list_units
from wgslbuild.building.units.shader import shader_of
from wgslbuild.building.units.unit import Unit
from wgslbuild.building.workspace import Workspace
from wgslbuild.inputs.project.config import GeneratorConfig
from wgslbuild.inputs.project.kernel_config import KernelConfig
from wgslbuild.running.entries import reflected
from wgslbuild.running.kernel_cases.files import CaseFiles, CaseFunction
from wgslbuild.running.kernel_cases.trial import KernelTrial
from wgslbuild.running.kernel_cases.variants import KernelVariant, variants_of
from wgslbuild.running.outcomes import TROUBLE, Outcome
from wgslbuild.running.protocol import Adapter
from wgslbuild.running.results import Run
from wgslbuild.running.testing.trial import Suite
from wgslbuild.webgpu.device import Device

Table = KernelConfig | GeneratorConfig


class KernelCase(NamedTuple):
    kernel: str
    file: str
    function: CaseFunction
    variants: Sequence[KernelVariant]
    files: CaseFiles

    @property
    def name(self) -> str:
        return self.function.name

    def trials(
        self, adapter: Adapter, profile: Device | None, wants: Callable[[str], bool]
    ) -> Iterator[Outcome | KernelTrial]:
        whole = Outcome(self.kernel, self.name, adapter, self.file, self.function.line)
        declined = 0
        for variant in self.variants:
            if not wants(variant.name):
                continue
            outcome = replace(whole, variant=variant.name, entry=variant.key)
            offered = {
                "params": variant.params,
                "entry": variant.entry,
                "kernel": variant.shader.name,
            }
            try:
                case = self.files.call(self.function, offered) if self._is_for(variant) else None
                if case is None:
                    declined += 1
                else:
                    yield KernelTrial(outcome, variant, case)
            except TROUBLE as trouble:
                yield outcome.ended_by(trouble)
        if declined and declined == len(self.variants):  # as when its `return` was forgotten
            yield whole.ended_by(InputError("it returns None for every variant"))

    def _is_for(self, variant: KernelVariant) -> bool:
        """A function that does not take `entry` is for the only one, or for `main`."""
        entries = {entry.name for entry, _ in variant.shader.pipelines()}
        if "entry" in self.function.arguments or len(entries) == 1:
            return True
        if "main" not in entries:
            hint = f"write {self.name}(params, entry), and return None for the other entries"
            raise InputError("the kernel has several entries, and none is 'main'", hint=hint)
        return variant.entry == "main"


class KernelSuite(NamedTuple):
    name: str
    file: str
    variants: list[KernelVariant]
    cases: list[KernelCase]

    @property
    def tests(self) -> list[KernelCase]:
        return [case for case in self.cases if case.name.startswith("test_")]

    @property
    def benchmarks(self) -> list[KernelCase]:
        return [case for case in self.cases if case.name.startswith("bench_")] or self.tests

    def of(self, cases: Sequence[KernelCase]) -> Suite:
        return Suite(self.name, self.file, [variant.name for variant in self.variants], cases)


def load_suites(
    workspace: Workspace, configs: Sequence[Table], files: CaseFiles, run: Run
) -> list[KernelSuite]:
    """What is wrong with a table, its file or its kernels goes to `run`."""
    run.counts["kernels"] = len(configs)
    if configs:
        faults = list_units(workspace.db, workspace.project).diagnostics
        run.diagnostics += (fault for fault in faults if fault.severity == "error")
    suites = []
    for config in configs:
        if not workspace.options.run_project_code:
            problem = "was not run, because the project's code is not trusted"
            fault = config.table.diagnostic("cases", problem)
            run.diagnostics.append(replace(fault, severity="warning", code="skipped"))
            continue
        try:
            path = _case_file(workspace, config)
            functions = files.functions(path)
        except InputError as error:
            run.diagnostics += (replace(fault, code="test") for fault in error.diagnostics)
            continue
        file, variants = workspace.db.files.display(path), _variants(workspace, config, run)
        cases = [KernelCase(config.name, file, function, variants, files) for function in functions]
        suites.append(suite := KernelSuite(config.name, file, variants, cases))
        if not suite.tests:
            message = f"{config.name} has no test cases"
            hint = "a case is a function whose name starts with test_"
            run.diagnostics.append(Diagnostic("warning", "skipped", message, file, hint=hint))
    return suites


def _case_file(workspace: Workspace, config: Table) -> str:
    files, path = workspace.db.files, workspace.project.path(config.cases or "")
    if files.type_of(path) != "file":
        folder, name = os.path.split(path)
        hint = suggest(name, [neighbour for neighbour, *_ in files.listing(folder)])
        problem = f"names {files.display(path)}, which does not exist"
        raise InputError.of([config.table.diagnostic("cases", problem, hint)])
    return path


def _variants(workspace: Workspace, config: Table, run: Run) -> list[KernelVariant]:
    variants: list[KernelVariant] = []
    for unit in list_units(workspace.db, workspace.project).units:
        if _gives(config, unit):
            try:
                shader = shader_of(workspace.db, unit)
                reflected(shader)
                variants += variants_of(shader)
            except InputError as error:
                run.diagnostics += error.diagnostics
    return variants


def _gives(config: Table, unit: Unit) -> bool:
    if isinstance(config, KernelConfig):
        return config.settings.written[0] in unit.written
    return isinstance(unit.source, GeneratedSource) and unit.name.startswith(f"{config.name}/")
