"""A project's Hub packages in a build: their units, and the files to publish."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import tomli_w

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.building.units.passes import PackageUnits, package_units, units_for_targets
from wgslbuild.building.workspace import Workspace
from wgslbuild.building.workspace.preparing import prepare_units
from wgslbuild.building.workspace.spreading import spare_cores
from wgslbuild.inputs.db.files import join
from wgslbuild.inputs.db.query import ByValue, Database
from wgslbuild.inputs.project.output_names import DIGEST_FILES, OUT_NAMES
from wgslbuild.inputs.project.project import Project
from wgslbuild.packages.folder import MANIFEST, PackageFolder
from wgslbuild.packages.planned import plan_package, shader_texts
from wgslbuild.packages.publishing.bundle import bundle, read_contents
from wgslbuild.packages.publishing.provenance import git_provenance
from wgslbuild.packages.targets import Targets, targets_of
from wgslbuild.packages.uses import ENTRY


class Published(NamedTuple):
    out: dict[str, bytes]
    lock_sections: bytes
    """Ids and digests, and no provenance, so that a commit does not make the lock stale."""
    diagnostics: list[Diagnostic]


def spread(workspace: Workspace, paths: Sequence[str]) -> Iterable[str]:
    """Yields each package. If several were never planned, workers plan those in parallel."""
    db, project = workspace.db, workspace.project
    targets, spare = targets_of(db, project), spare_cores(db, workspace.options)
    folders = (PackageFolder(db, path, project.templates) for path in paths)
    if not spare or sum(not plan_package.is_known(db, folder, targets) for folder in folders) < 2:
        return paths
    from wgslbuild.inputs.db.workers import prepared

    jobs = [(path, project.templates, targets) for path in paths]
    kept = len(jobs) // (spare + 1)  # this process's share
    return (path for path, _, _ in prepared(db, prepare_package, jobs, spare, kept))


def compile_early(workspace: Workspace, paths: Iterable[str]) -> Iterator[str]:
    """The packages in turn. The engines start on a new one's shaders while it is being planned."""
    db, project = workspace.db, workspace.project
    targets = targets_of(db, project)
    for path in paths:
        folder = PackageFolder(db, path, project.templates)
        if not plan_package.is_known(db, folder, targets):
            for texts in shader_texts(db, folder, targets):
                workspace.checker.compile_early(texts, ENTRY)
        yield path


def prepare_package(db: Database, job: tuple[str, str, Targets]) -> None:
    path, templates, targets = job
    folder = PackageFolder(db, path, templates)
    prepare_units(db, units_for_targets(db, folder, targets, True).units)
    read_contents(db, folder)


def plan(db: Database, project: Project, paths: Iterable[str]) -> Iterator[PackageUnits]:
    return (package_units(db, project, PackageFolder(db, p, project.templates)) for p in paths)


def publish(db: Database, project: Project, paths: Sequence[str]) -> Published:
    """Call it after all other inputs have been read, since they decide the provenance."""
    provenance = ByValue(_provenance(db, project))
    out: dict[str, bytes] = {}
    locked: dict[str, Any] = {}
    diagnostics: list[Diagnostic] = []
    owners: dict[str, tuple[str, PackageFolder]] = {}
    for path, package in zip(paths, plan(db, project, paths), strict=True):
        if not package.summary:
            continue
        name, folder = package.summary["name"], PackageFolder(db, path, project.templates)
        first_name, first = owners.setdefault(name.lower(), (name, folder))
        try:
            if first is not folder:
                raise InputError(
                    f"{first.label(MANIFEST)} is also the operator '{first_name}'",
                    file=folder.label(MANIFEST),
                    hint="change one's 'domain' or 'name'",
                )
            metadata, files = bundle(db, folder, project.config.license, provenance)
        except InputError as error:
            diagnostics += error.diagnostics
            continue
        out |= {f"packages/{name}/{file}": data for file, data in files.items()}
        locked[name] = {"id": metadata["id"], "files": metadata["digest"]["files"]}
    sections = tomli_w.dumps({"package": dict(sorted(locked.items()))})
    return Published(out, f"\n{sections}".encode(), diagnostics)


def _provenance(db: Database, project: Project) -> dict[str, Any] | None:
    present = db.files.contents()
    generated = [project.out, project.digests, project.cache]
    generated += (join(project.out, name) for name in OUT_NAMES)
    generated += (join(project.digests, name) for name in DIGEST_FILES)
    inputs = [name for name in db.files_read() if name in present]
    return git_provenance(db.files, project, inputs, generated)
