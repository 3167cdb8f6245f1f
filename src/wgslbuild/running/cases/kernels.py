"""Reads a kernel's case file, and finds the shaders that its cases run on."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, InputError, suggest
from wgslbuild.building.units.listing import list_units
from wgslbuild.building.units.shader import Shader, shader_of
from wgslbuild.building.units.unit import Unit
from wgslbuild.building.workspace import Workspace
from wgslbuild.inputs.project.config import GeneratorConfig
from wgslbuild.inputs.project.kernel_config import KernelConfig
from wgslbuild.running.capture import is_capture
from wgslbuild.running.cases.case import Case
from wgslbuild.running.cases.json_file import JsonCase
from wgslbuild.running.cases.json_format import read_case
from wgslbuild.running.cases.python_file import PythonCase
from wgslbuild.running.cases.scripts import Scripts
from wgslbuild.running.cases.variants import KernelVariant, reflected, variants_of

Table = KernelConfig | GeneratorConfig


class KernelSuite(NamedTuple):
    name: str
    file: str
    variants: list[KernelVariant]
    cases: list[Case]

    @property
    def tests(self) -> list[Case]:
        return [case for case in self.cases if not _is_benchmark(case)]

    @property
    def benchmarks(self) -> list[Case]:
        return list(filter(_is_benchmark, self.cases)) or self.tests


def _is_benchmark(case: Case) -> bool:
    return isinstance(case, PythonCase) and case.name.startswith("bench_")


def read_suite(
    workspace: Workspace, name: str, path: str, shaders: Sequence[Shader], scripts: Scripts
) -> KernelSuite:
    """Reads a Python file, a JSON file or a capture as the shaders' cases. Raises `InputError`."""
    files = workspace.db.files
    file, variants = files.display(path), [v for shader in shaders for v in variants_of(shader)]
    cases: list[Case]
    if path.lower().endswith(".py"):
        if shaders and not variants:
            raise InputError("it has no compute entry point", file=shaders[0].unit.file)
        cases = [
            PythonCase(name, function, file, line, path, arguments, variants, scripts)
            for function, line, arguments in scripts.list_cases(path)
        ]
    elif files.type_of(path) == "folder":
        from wgslbuild.running.cases.captured import captured_case

        cases = [captured_case(workspace, name, path, shaders)]
    else:
        contents = read_case(files.text(path), file)
        stem = os.path.splitext(os.path.basename(path))[0]
        cases = [JsonCase(name, stem, file, None, contents, shaders)]
    return KernelSuite(name, file, variants, cases)


def table_suite(
    workspace: Workspace, table: Table, scripts: Scripts, faults: list[Diagnostic]
) -> KernelSuite | None:
    """Reads a table's cases. What is wrong with it, its file or its kernels goes into `faults`."""
    if not workspace.options.run_project_code:
        problem = "was not run, because the project's code is not trusted"
        fault = table.table.diagnostic("cases", problem)
        faults.append(replace(fault, severity="warning", code="skipped"))
        return None
    shaders = reflected_shaders(workspace, units_of(workspace, table), faults)
    try:
        return read_suite(workspace, table.name, case_file(workspace, table), shaders, scripts)
    except InputError as error:
        faults += (replace(fault, code="test") for fault in error.diagnostics)
        return None


def case_file(workspace: Workspace, table: Table) -> str:
    files, path = workspace.db.files, workspace.project.path(table.cases or "")
    if files.type_of(path) != "file" and not is_capture(path):
        folder, name = os.path.split(path)
        hint = suggest(name, [neighbour for neighbour, *_ in files.listing(folder)])
        problem = f"names {files.display(path)}, which does not exist"
        raise InputError.of([table.table.diagnostic("cases", problem, hint)])
    return path


def reflected_shaders(
    workspace: Workspace, units: Sequence[Unit], faults: list[Diagnostic]
) -> list[Shader]:
    shaders = []
    for unit in units:
        try:
            reflected(shader := shader_of(workspace.db, unit))
            shaders.append(shader)
        except InputError as error:
            faults += error.diagnostics
    return shaders


def units_of(workspace: Workspace, table: Table) -> list[Unit]:
    units = list_units(workspace.db, workspace.project).units
    if isinstance(table, KernelConfig):
        return [unit for unit in units if table.settings.written[0] in unit.written]
    from wgslbuild.building.units.generated import GeneratedSource  # it is slow to load

    generated = (unit for unit in units if isinstance(unit.source, GeneratedSource))
    return [unit for unit in generated if unit.name.startswith(f"{table.name}/")]
