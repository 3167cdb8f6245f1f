"""Which kernels, packages, cases and variants a run covers, and each package's reference."""

import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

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
    packages_only: bool = False

    def has_case(self, case: Case) -> bool:
        preset = case.contents.preset if isinstance(case, PackageCase) else None
        return _matches(case.name, self.cases) and _matches(preset or "", self.presets)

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


@contextlib.contextmanager
def gather(
    workspace: Workspace, selection: Selection, file: str, faults: list[Diagnostic]
) -> Iterator[Work]:
    """This shard's chosen tests if `file` is `TESTS`, and otherwise the chosen benchmarks.

    They can be used until the context ends. What is wrong with their files is added to `faults`.
    """
    with Scripts(workspace.db.files, workspace.options.timeout) as scripts:
        reader, names = _Reader(workspace, scripts, faults), list(dict.fromkeys(selection.folders))
        if paths := list(filter(reader.is_case_file, selection.cases)):
            selection = replace(selection, cases=[c for c in selection.cases if c not in paths])
            packages, suites = [], list(reader.given_files(names, paths))
        else:
            packages = reader.packages(names, file)
            suites = [] if selection.packages_only else reader.tables(names)
        work = Work(packages, [(s, s.tests if file == TESTS else s.benchmarks) for s in suites])
        if any(work) and not any(fault.severity == "error" for fault in faults):
            selection.refuse_misspelt(work)
        part, parts = workspace.options.shard or (1, 1)
        shards = itertools.cycle(range(1, parts + 1))
        lists: list[list[Any]] = [cases for _, cases in work.packages]
        for cases in lists + [cases for _, cases in work.kernels]:
            cases[:] = [case for case in cases if selection.has_case(case) and next(shards) == part]
        yield work


class _Reader(NamedTuple):
    workspace: Workspace
    scripts: Scripts
    faults: list[Diagnostic]

    def is_case_file(self, name: str) -> bool:
        is_file = self.workspace.db.files.type_of(os.path.abspath(name)) == "file"
        return is_file and name.lower().endswith((".json", ".py"))

    def given_files(self, names: list[str], paths: list[str]) -> Iterator[KernelSuite]:
        """Each case file that the command line names, on each kernel that it names."""
        workspace, scripts, faults = self
        if not names:
            raise ConfigError(f"--case {paths[0]} needs a kernel: name its file or its table")
        tables = {table.name: table for table in workspace.project.config.kernels}
        for name in names:
            table = tables.get(name)
            units = kernels.units_of(workspace, table) if table else [named_kernel(workspace, name)]
            shaders = kernels.reflected_shaders(workspace, units, faults)
            for path in paths:
                yield kernels.read_suite(workspace, name, os.path.abspath(path), shaders, scripts)

    def tables(self, names: list[str]) -> list[KernelSuite]:
        """The cases of the named tables, or else of all that have some."""
        workspace, scripts, faults = self
        tables = workspace.project.config.kernels_with_cases
        if chosen := [table for table in tables if table.name in names or not names]:
            listed = list_units(workspace.db, workspace.project).diagnostics
            faults += (fault for fault in listed if fault.severity == "error")
        suites = (kernels.table_suite(workspace, table, scripts, faults) for table in chosen)
        return [suite for suite in suites if suite]

    def packages(self, names: list[str], file: str) -> list[tuple[Package, list[PackageCase]]]:
        """The named packages, or else the project's, each with the cases in its `file`."""
        workspace, scripts, faults = self
        db, project, packages = workspace.db, workspace.project, {}
        references = _project_references(workspace, scripts)
        tables = {table.name for table in project.config.kernels_with_cases}
        folders = [name for name in names if name not in tables]
        for path in folders if names else scan_kernels(project, db.files).packages:
            try:
                _refuse_if_meant_as_kernel(workspace, path)
                folder = find_folder(db, path).in_project(project)
                suite = (package := open_package(db, folder)).suite(file)
            except InputError as error:
                faults += error.diagnostics
                continue
            faults += suite.unsupported
            if not suite.cases:
                message = f"{package.name} has no cases in {file}"
                faults.append(Diagnostic("warning", "skipped", message, suite.file))
            cases = package_cases(package, file, references)
            packages[db.files.real_path(folder.path)] = package, cases
        return list(packages.values())


def _refuse_if_meant_as_kernel(workspace: Workspace, name: str) -> None:
    if kind := workspace.db.files.type_of(os.path.abspath(name)):
        if kind == "file" and name.lower().endswith((".wgsl", ".wesl")):
            raise InputError(
                "to test a kernel's file, give --case a JSON or Python file", file=name
            )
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
