"""Which kernels, packages, cases and variants a run covers, and each package's reference."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from wgslbuild.base.cursor import misspelling
from wgslbuild.base.diagnostics import ConfigError, Diagnostic, InputError, suggest
from wgslbuild.building.units.listing import list_units
from wgslbuild.building.units.scan import scan_kernels
from wgslbuild.building.workspace import Workspace
from wgslbuild.packages.folder import PUBLISHED_FOLDER, TESTS, find_folder
from wgslbuild.packages.package import Package, open_package
from wgslbuild.running.cases import kernels
from wgslbuild.running.cases.case import Case, Suite
from wgslbuild.running.cases.kernels import KernelSuite
from wgslbuild.running.cases.lookup import named_kernel
from wgslbuild.running.cases.package import PackageCase, package_cases
from wgslbuild.running.cases.references import NoReference
from wgslbuild.running.cases.references.library import References
from wgslbuild.running.cases.scripts import Scripts


class Work(NamedTuple):
    """Each package and each kernel, with its chosen cases."""

    packages: list[tuple[Package, list[PackageCase]]]
    kernels: list[tuple[KernelSuite, list[Case]]]

    @property
    def suites(self) -> list[Suite]:
        suites = [kernel.of(cases) for kernel, cases in self.kernels]
        return suites + [
            Suite(package.name, cases[0].file, [v.id for v in package.manifest.variants], cases)
            for package, cases in self.packages
            if cases
        ]

    @property
    def cases(self) -> list[Case]:
        return [case for suite in self.suites for case in suite.cases]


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
        packaged = [case.contents for _, cases in work.packages for case in cases]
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
    workspace: Workspace,
    selection: Selection,
    file: str,
    scripts: Scripts,
    faults: list[Diagnostic],
    with_kernels: bool = True,
) -> Work:
    """The chosen tests if `file` is `TESTS`, and otherwise the chosen benchmarks.

    What is wrong with the files is added to `faults`.
    """
    files, tables = workspace.db.files, workspace.project.config.kernels_with_cases
    named, work = dict.fromkeys(selection.folders), Work([], [])
    paths = [
        p
        for p in selection.cases
        if p.lower().endswith((".json", ".py")) and files.type_of(os.path.abspath(p))
    ]
    suites: list[KernelSuite | None] = []
    if paths and with_kernels:
        selection = replace(selection, cases=[c for c in selection.cases if c not in paths])
        suites += _suites_of_files(workspace, list(named), paths, scripts, faults)
    else:
        folders = [name for name in named if all(name != table.name for table in tables)]
        if folders or not named:
            work.packages.extend(_load_packages(workspace, folders, file, scripts, faults))
        chosen = [table for table in tables if with_kernels and (table.name in named or not named)]
        if chosen:
            listed = list_units(workspace.db, workspace.project).diagnostics
            faults += (fault for fault in listed if fault.severity == "error")
        suites += (kernels.table_suite(workspace, table, scripts, faults) for table in chosen)
    work.kernels.extend((s, s.tests if file == TESTS else s.benchmarks) for s in suites if s)
    if any(work) and not any(fault.severity == "error" for fault in faults):
        selection.refuse_misspelt(work)
    return Work(
        [
            (
                package,
                [case for case in cases if selection.has_case(case.name, case.contents.preset)],
            )
            for package, cases in work.packages
        ],
        [
            (kernel, [case for case in cases if selection.has_case(case.name)])
            for kernel, cases in work.kernels
        ],
    )


def _suites_of_files(
    workspace: Workspace,
    names: list[str],
    paths: list[str],
    scripts: Scripts,
    faults: list[Diagnostic],
) -> Iterator[KernelSuite]:
    """Each case file that the command line names, on each kernel that it names."""
    if not names:
        raise ConfigError(
            f"--case {paths[0]} needs a kernel to run on", hint="name its file or its table"
        )
    tables = {table.name: table for table in workspace.project.config.kernels}
    for name in names:
        if name in tables:
            listed = list_units(workspace.db, workspace.project).units
            units = [unit for unit in listed if kernels.gives(tables[name], unit)]
        else:
            units = [named_kernel(workspace, name)]
        shaders = kernels.reflected_shaders(workspace, units, faults)
        for path in paths:
            yield kernels.read_suite(workspace, name, os.path.abspath(path), shaders, scripts)


def _load_packages(
    workspace: Workspace,
    folders: Sequence[str],
    file: str,
    scripts: Scripts,
    faults: list[Diagnostic],
) -> list[tuple[Package, list[PackageCase]]]:
    """The named packages, or else the project's, each with the cases in its `file`."""
    db, project, packages = workspace.db, workspace.project, {}
    references = _project_references(workspace, scripts)
    for path in folders or scan_kernels(project, db.files).packages:
        try:
            _refuse_if_meant_as_kernel(workspace, path)
            folder = find_folder(db, path).in_project(project)
            package = open_package(db, folder)
            suite = package.suite(file)
        except InputError as error:
            faults += error.diagnostics
            continue
        faults += suite.unsupported
        if not suite.cases:
            message = f"{package.name} has no cases in {file}"
            faults.append(Diagnostic("warning", "skipped", message, suite.file))
        cases = package_cases(package, file, references, is_benchmark=file != TESTS)
        packages[db.files.real_path(folder.path)] = package, cases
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


def _project_references(workspace: Workspace, scripts: Scripts) -> References:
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

    return References(scripts, file_for)


def _came_with(package: Package, path: Path) -> bool:
    """Whether a path is part of a download, which may bring a wgslbuild.toml of its own."""
    folder, path = (Path(package.files.files.real_path(str(p))) for p in (package.folder, path))
    if folder.match(PUBLISHED_FOLDER):
        return path.is_relative_to(folder.parents[1])
    return package.published and path.is_relative_to(folder)
