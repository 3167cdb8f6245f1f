"""Which packages, cases and variants a run covers, and which reference each package has."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from wgslbuild.base.diagnostics import ConfigError, Diagnostic, InputError, suggest
from wgslbuild.hub.cases import Case
from wgslbuild.packages.folder import PUBLISHED_FOLDER, find_folder
from wgslbuild.packages.package import Package, open_package
from wgslbuild.run.references.library import References
from wgslbuild.run.results import Run
from wgslbuild.units.scan import scan_kernels
from wgslbuild.workspace import Workspace

Work = list[tuple[Package, list[Case]]]


@dataclass(frozen=True)
class Selection:
    """An empty list stands for all. Cases and variants are names or globs."""

    folders: Sequence[str] = ()
    cases: Sequence[str] = ()
    variants: Sequence[str] = ()
    presets: Sequence[str] = ()

    def has_case(self, case: Case) -> bool:
        return _matches(case.name, self.cases) and _matches(case.preset or "", self.presets)

    def has_variant(self, variant: str) -> bool:
        return _matches(variant, self.variants)

    @property
    def is_narrowed(self) -> bool:
        return bool(self.cases or self.variants or self.presets)

    def nothing_matches(self) -> ConfigError:
        flags = " ".join(f"--{kind} {pattern}" for kind, pattern in self._patterns())
        return ConfigError(f"nothing that this device can run matches {flags}")

    def refuse_misspelt(self, work: Work) -> None:
        """A pattern that matches nothing would leave its tests out, and the run would pass."""
        names = {
            "case": [case.name for _, cases in work for case in cases],
            "preset": [case.preset for _, cases in work for case in cases if case.preset],
            "variant": [each.id for package, _ in work for each in package.manifest.variants],
        }
        for kind, pattern in self._patterns():
            if not any(_matches(name, [pattern]) for name in names[kind]):
                hint = suggest(pattern, set(names[kind]))
                raise ConfigError(f"no {kind} matches '{pattern}'", hint=hint)

    def _patterns(self) -> list[tuple[str, str]]:
        given = {"case": self.cases, "variant": self.variants, "preset": self.presets}
        return [(kind, pattern) for kind, patterns in given.items() for pattern in patterns]


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return not patterns or any(name == each or fnmatchcase(name, each) for each in patterns)


def gather(workspace: Workspace, selection: Selection, file: str, run: Run) -> Work:
    """The chosen cases of each package's `file`. What is wrong with the files goes to `run`."""
    packages = _load_packages(workspace, selection.folders, run)
    run.counts["packages"] = len(packages)
    work: Work = []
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
        work.append((package, suite.cases))
    if work and not run.has_errors:
        selection.refuse_misspelt(work)
    return [(package, list(filter(selection.has_case, cases))) for package, cases in work]


def _load_packages(workspace: Workspace, folders: Sequence[str], run: Run) -> list[Package]:
    """The named packages, or else the project's."""
    project, packages = workspace.project, {}
    for path in folders or scan_kernels(project, workspace.db.files).packages:
        try:
            folder = find_folder(workspace.db, path).in_project(project)
            packages[workspace.db.files.real_path(folder.path)] = open_package(workspace.db, folder)
        except InputError as error:
            run.diagnostics += error.diagnostics
    return list(packages.values())


def project_references(workspace: Workspace) -> References:
    """Only the project's config names code to run: nothing in a package does."""
    project = workspace.project

    def file_for(package: Package) -> Path | None:
        named = project.config.references.get(package.name)
        if named is None:
            return None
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
