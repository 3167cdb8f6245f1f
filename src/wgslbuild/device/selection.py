"""Which packages, cases and variants a run covers, and which reference each package has."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from wgslbuild.base.diagnostics import ConfigError, Diagnostic, InputError
from wgslbuild.device.references.library import References
from wgslbuild.graph.context import Context
from wgslbuild.hub.cases import Case
from wgslbuild.hub.folder import PUBLISHED_FOLDER, PackageFolder, find_folder
from wgslbuild.hub.package import Package
from wgslbuild.sources.scan import scan_kernels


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
        given = {"--case": self.cases, "--variant": self.variants, "--preset": self.presets}
        flags = " ".join(f"{flag} {each}" for flag, values in given.items() for each in values)
        return ConfigError(f"nothing that this device can run matches {flags}")


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return not patterns or any(name == each or fnmatchcase(name, each) for each in patterns)


def load_packages(
    context: Context, folders: Sequence[str]
) -> tuple[list[Package], list[Diagnostic]]:
    """The named packages, or else the project's, and the faults of those that do not load."""
    project = context.project
    paths = [each if os.path.exists(each) else project.path(each) for each in folders]
    packages, faults = [], []
    for path in paths or scan_kernels(project, context.files).packages:
        try:
            packages.append(Package(_open_folder(context, Path(path))))
        except InputError as error:
            faults += error.diagnostics
    return list({each.folder.resolve(): each for each in packages}.values()), faults


def _open_folder(context: Context, directory: Path) -> PackageFolder:
    """Only a source folder under the project's kernels can use its templates."""
    found, project = find_folder(directory), context.project
    own = Path(found.path).resolve().is_relative_to(Path(project.kernels).resolve())
    templates = project.templates if own and not found.is_published() else None
    return PackageFolder(found.path, context.files, templates)


def project_references(context: Context) -> References:
    """Only the project's config names code to run: nothing in a package does."""
    project = context.project

    def file_for(package: Package) -> Path | None:
        named = project.config.references.get(package.name)
        if named is None:
            return None
        file = Path(project.path(named))
        if _came_with(package, file) or _came_with(package, Path(project.root)):
            return None
        if not file.is_file():
            problem = f"names '{named}' for {package.name}, and there is no such file"
            raise ConfigError.of([project.config.table.diagnostic("references", problem)])
        return file

    return References(file_for, context.files.display)


def _came_with(package: Package, path: Path) -> bool:
    """Whether a path is part of a download, which may bring a wgslbuild.toml of its own."""
    folder = package.folder.resolve()
    if folder.match(PUBLISHED_FOLDER):
        return path.resolve().is_relative_to(folder.parents[1])
    return package.published and path.resolve().is_relative_to(folder)
