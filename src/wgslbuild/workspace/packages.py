"""A project's Hub packages in a build: their units, and the files to publish."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import tomli_w

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.db.files import join
from wgslbuild.db.query import ByValue, Database
from wgslbuild.outputs.names import DIGEST_FILES, OUT_NAMES
from wgslbuild.packages.folder import MANIFEST, PackageFolder
from wgslbuild.packages.publishing.bundle import bundle
from wgslbuild.packages.publishing.provenance import git_provenance
from wgslbuild.project.project import Project
from wgslbuild.units.passes import PackageUnits, package_units


class Published(NamedTuple):
    out: dict[str, bytes]
    lock_sections: bytes
    """Ids and digests, and no provenance, so that a commit does not make the lock stale."""
    diagnostics: list[Diagnostic]


def plan(db: Database, project: Project, paths: Sequence[str]) -> Iterator[PackageUnits]:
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
