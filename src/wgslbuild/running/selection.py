"""Which kernels, packages, cases and variants a run covers, and each package's reference."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from wgslbuild.base.cursor import misspelling
from wgslbuild.base.diagnostics import ConfigError, Diagnostic, InputError, suggest
from wgslbuild.building.units.scan import scan_kernels
from wgslbuild.building.workspace import Workspace
from wgslbuild.packages.folder import PUBLISHED_FOLDER, TESTS, find_folder
from wgslbuild.packages.hub.cases import HubCase
from wgslbuild.packages.package import Package, open_package
from wgslbuild.running.kernel_cases.files import CaseFiles
from wgslbuild.running.kernel_cases.suites import KernelCase, KernelSuite, load_suites
from wgslbuild.running.references import NoReference
from wgslbuild.running.references.library import References
from wgslbuild.running.results import Run


class Work(NamedTuple):
    packages: list[tuple[Package, list[HubCase]]]
    kernels: list[tuple[KernelSuite, list[KernelCase]]]

    @property
    def has_cases(self) -> bool:
        return any(cases for _, cases in self.packages) or any(cases for _, cases in self.kernels)


@dataclass(frozen=True)
class Selection:
    """An empty list stands for all. Cases and variants are names or globs."""

    folders: Sequence[str] = ()
    """Packages' folders, or the names of `[kernel.NAME]` tables."""
    cases: Sequence[str] = ()
    variants: Sequence[str] = ()
    presets: Sequence[str] = ()

    def has_case(self, name: str, preset: str | None = None) -> bool:
        return _matches(name, self.cases) and _matches(preset or "", self.presets)

    def has_variant(self, variant: str) -> bool:
        """A kernel's name stands for all of its entries and sets of constants."""
        return any(_matches(name, self.variants) for name in (variant, variant.rsplit("#", 1)[0]))

    @property
    def is_narrowed(self) -> bool:
        return bool(self.cases or self.variants or self.presets)

    def nothing_matches(self) -> ConfigError:
        flags = " ".join(f"--{kind} {pattern}" for kind, pattern in self._patterns())
        return ConfigError(f"nothing that this device can run matches {flags}")

    def refuse_misspelt(self, work: Work) -> None:
        """A pattern that matches nothing would leave its tests out, and the run would pass."""
        packaged = [case for _, cases in work.packages for case in cases]
        names = {
            "case": [case.name for case in packaged],
            "preset": [case.preset for case in packaged if case.preset],
            "variant": [v.id for package, _ in work.packages for v in package.manifest.variants],
        }
        for suite, cases in work.kernels:
            names["case"] += (case.name for case in cases)
            names["variant"] += (name for v in suite.variants for name in (v.name, v.shader.name))
        for kind, pattern in self._patterns():
            if not any(_matches(name, [pattern]) for name in names[kind]):
                hint = suggest(pattern, set(names[kind]))
                raise ConfigError(f"no {kind} matches '{pattern}'", hint=hint)

    def _patterns(self) -> list[tuple[str, str]]:
        given = {"case": self.cases, "variant": self.variants, "preset": self.presets}
        return [(kind, pattern) for kind, patterns in given.items() for pattern in patterns]


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return not patterns or any(
        name == pattern or fnmatchcase(name, pattern) for pattern in patterns
    )


def gather(
    workspace: Workspace, selection: Selection, file: str, case_files: CaseFiles | None, run: Run
) -> Work:
    """The chosen cases of each package's `file`, and the like of each kernel.

    With no `case_files`, only packages. What is wrong with the files goes to `run`.
    """
    tables = workspace.project.config.kernels_with_cases
    named = dict.fromkeys(selection.folders)
    folders = [name for name in named if all(name != table.name for table in tables)]
    packages = _load_packages(workspace, folders, run) if folders or not named else []
    run.counts["packages"] = len(packages)
    work = Work([], [])
    if case_files:
        configs = [table for table in tables if table.name in named or not named]
        for kernel in load_suites(workspace, configs, case_files, run):
            work.kernels.append((kernel, kernel.tests if file == TESTS else kernel.benchmarks))
    for package in packages:
        try:
            suite = package.suite(file)
        except InputError as error:
            run.diagnostics += error.diagnostics
            continue
        run.diagnostics += suite.unsupported
        if not suite.cases:
            message = f"{package.name} has no cases in {file}"
            run.diagnostics.append(Diagnostic("warning", "skipped", message, suite.file))
        work.packages.append((package, suite.cases))
    if any(work) and not run.has_errors:
        selection.refuse_misspelt(work)
    return Work(
        [
            (package, [case for case in cases if selection.has_case(case.name, case.preset)])
            for package, cases in work.packages
        ],
        [
            (kernel, [case for case in cases if selection.has_case(case.name)])
            for kernel, cases in work.kernels
        ],
    )


def _load_packages(workspace: Workspace, folders: Sequence[str], run: Run) -> list[Package]:
    """The named packages, or else the project's."""
    project, packages = workspace.project, {}
    for path in folders or scan_kernels(project, workspace.db.files).packages:
        try:
            _refuse_if_meant_as_kernel(workspace, path)
            folder = find_folder(workspace.db, path).in_project(project)
            packages[workspace.db.files.real_path(folder.path)] = open_package(workspace.db, folder)
        except InputError as error:
            run.diagnostics += error.diagnostics
    return list(packages.values())


def _refuse_if_meant_as_kernel(workspace: Workspace, name: str) -> None:
    if workspace.db.files.type_of(os.path.abspath(name)):
        return
    tables = {config.name: config for config in workspace.project.config.kernels}
    if name in tables:
        hint = f'name a Python file there, such as cases = "cases/{name}.py"'
        raise InputError.of([tables[name].table.diagnostic(None, "has no 'cases'", hint)])
    if meant := misspelling(tuple(tables), name):
        raise InputError(f"there is no kernel or folder '{name}'", hint=f"did you mean '{meant}'?")


def project_references(workspace: Workspace) -> References:
    """Only the project's config names code to run: nothing in a package does."""
    project = workspace.project

    def file_for(package: Package) -> Path | None:
        named = project.config.references.get(package.name)
        if named is None:
            return None
        if not workspace.options.run_project_code:
            raise NoReference("the project's code is not trusted")
        file = Path(project.path(named))
        if _came_with(package, file) or _came_with(package, Path(project.root)):
            return None
        if workspace.db.files.type_of(str(file)) != "file":
            problem = f"names '{named}' for {package.name}, and there is no such file"
            raise ConfigError.of([project.config.table.diagnostic("references", problem)])
        return file

    return References(file_for, workspace.db.files.display)


def _came_with(package: Package, path: Path) -> bool:
    """Whether a path is part of a download, which may bring a wgslbuild.toml of its own."""
    folder, path = (Path(package.files.files.real_path(str(p))) for p in (package.folder, path))
    if folder.match(PUBLISHED_FOLDER):
        return path.is_relative_to(folder.parents[1])
    return package.published and path.is_relative_to(folder)
