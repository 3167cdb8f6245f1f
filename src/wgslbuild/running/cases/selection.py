"""Which kernels, packages, cases and variants a run covers."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from wgslbuild.base.cursor import misspelling
from wgslbuild.base.diagnostics import ConfigError, Diagnostic, InputError, suggest
from wgslbuild.building.units.listing import list_units
from wgslbuild.building.units.scan import scan_kernels
from wgslbuild.building.workspace import Workspace
from wgslbuild.packages.folder import TESTS, find_folder
from wgslbuild.packages.package import Package, open_package
from wgslbuild.running.cases import kernels
from wgslbuild.running.cases.case import Case
from wgslbuild.running.cases.kernels import KernelSuite
from wgslbuild.running.cases.lookup import named_kernel
from wgslbuild.running.cases.package import PackageCase, package_cases
from wgslbuild.running.cases.references.library import References
from wgslbuild.running.cases.scripts import Scripts


class Work(NamedTuple):
    packages: list[Package]
    kernels: list[KernelSuite]
    cases: list[Case]
    """The cases that the selection and the shard have chosen."""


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
        return _matches(case.name, self.cases) and _matches(_preset(case), self.presets)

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
        """Refuses a pattern that matches nothing, since the run would pass without its tests."""
        variants = [variant for suite in work.kernels for variant in suite.variants]
        names = {
            "case": [case.name for case in work.cases],
            "preset": list(filter(None, map(_preset, work.cases))),
            "variant": [v.id for package in work.packages for v in package.manifest.variants]
            + [name for variant in variants for name in (variant.name, variant.shader.name)],
        }
        for kind, pattern in self._patterns():
            if not any(_matches(name, [pattern]) for name in names[kind]):
                hint = suggest(pattern, set(names[kind]))
                raise ConfigError(f"no {kind} matches '{pattern}'", hint=hint)

    def _patterns(self) -> list[tuple[str, str]]:
        given = {"case": self.cases, "variant": self.variants, "preset": self.presets}
        return [(kind, pattern) for kind, patterns in given.items() for pattern in patterns]


def _preset(case: Case) -> str:
    return case.contents.preset or "" if isinstance(case, PackageCase) else ""


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return not patterns or name in patterns or any(fnmatchcase(name, glob) for glob in patterns)


@contextlib.contextmanager
def gather(
    workspace: Workspace, selection: Selection, file: str, faults: list[Diagnostic]
) -> Iterator[Work]:
    """Gives this shard's chosen tests if `file` is `TESTS`, and otherwise its benchmarks.

    They can be used until the context ends. What is wrong with their files is added to `faults`.
    """
    with contextlib.closing(Scripts(workspace.db.files, workspace.options.timeout)) as scripts:
        reader, names = _Reader(workspace, scripts, faults), list(dict.fromkeys(selection.folders))
        if paths := list(filter(reader.is_case_file, selection.cases)):
            selection = replace(selection, cases=[c for c in selection.cases if c not in paths])
            packages, suites = [], list(reader.given_files(names, paths))
        else:
            packages = reader.packages(names, file)
            suites = [] if selection.packages_only else reader.tables(names)
        references = References(scripts, workspace)
        packaged = [case for one in packages for case in package_cases(one, file, references)]
        own = [c for suite in suites for c in (suite.tests if file == TESTS else suite.benchmarks)]
        faults += (
            _no_tests(suite, bool(paths)) for suite in suites if file == TESTS and not suite.tests
        )
        work = Work(packages, suites, [*own, *packaged])
        if any(work) and not any(fault.severity == "error" for fault in faults):
            selection.refuse_misspelt(work)
        part, parts = workspace.options.shard or (1, 1)
        chosen = set(list(filter(selection.has_case, [*packaged, *own]))[part - 1 :: parts])
        yield work._replace(cases=[case for case in work.cases if case in chosen])


def _no_tests(suite: KernelSuite, is_named: bool) -> Diagnostic:
    """It is an error if the command line names the file, since nothing else would run."""
    message = f"{suite.name} has no test cases"
    hint = "a case is a function whose name starts with test_"
    return Diagnostic("error" if is_named else "warning", "skipped", message, suite.file, hint=hint)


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

    def packages(self, names: list[str], file: str) -> list[Package]:
        """The named packages, or else the project's, if their `file` of cases can be read."""
        workspace, _, faults = self
        db, project, packages = workspace.db, workspace.project, {}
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
            packages[db.files.real_path(folder.path)] = package
        return list(packages.values())


def _refuse_if_meant_as_kernel(workspace: Workspace, name: str) -> None:
    if kind := workspace.db.files.type_of(os.path.abspath(name)):
        if kind == "file" and name.lower().endswith((".wgsl", ".wesl")):
            problem = "to test a kernel's file, give --case a JSON or Python file"
            raise InputError(problem, file=name)
        return
    tables = {config.name: config for config in workspace.project.config.kernels}
    if name in tables:
        hint = f'name a Python file there, such as cases = "cases/{name}.py"'
        raise InputError.of([tables[name].table.diagnostic(None, "has no 'cases'", hint)])
    if meant := misspelling(tuple(tables), name):
        raise InputError(f"there is no kernel or folder '{name}'", hint=f"did you mean '{meant}'?")
