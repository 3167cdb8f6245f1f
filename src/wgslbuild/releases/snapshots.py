"""One side of a comparison: a release, a manifest, an `out/` folder or a project's working tree."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from wgslbuild.base.diagnostics import InputError
from wgslbuild.inputs.project.options import Options
from wgslbuild.inputs.project.output_names import MANIFEST, REFS
from wgslbuild.releases.integrity import check_contents
from wgslbuild.releases.manifest import Entries, read_entries
from wgslbuild.releases.reading import (
    GZIP_MAGIC,
    ReleaseContents,
    read_archive,
    read_file,
    read_folder,
    unpacked_folder,
)

PACKAGES = "packages"

# These errors leave the entries complete, and a diff should show a rise in limits.
_HARMLESS_ERRORS = ("limit", "feature", "pin")


class Snapshot(NamedTuple):
    path: str
    entries: Entries
    files: Mapping[str, bytes] | None
    """By their paths under `out/`. `None` when there is only a manifest."""


def load_snapshot(path: str, options: Options) -> Snapshot:
    """`options` apply if the path is a project."""
    if not os.path.isdir(path):
        data = read_file(path)
        if data.startswith(GZIP_MAGIC):
            return _of_release(read_archive(data, path))
        return Snapshot(path, read_entries(data, path), None)
    if folder := unpacked_folder(path):
        return _of_release(read_folder(folder))
    # A web project may have a manifest.json of another kind, but not beside the refs.
    manifest, packages = os.path.join(path, MANIFEST), os.path.join(path, PACKAGES)
    if os.path.isfile(manifest) and os.path.isfile(os.path.join(path, REFS)):
        files = read_folder(packages).files if os.path.isdir(packages) else {}
        entries = read_entries(read_file(manifest), manifest)
        return Snapshot(path, entries, {f"{PACKAGES}/{name}": files[name] for name in files})
    return _of_project(path, options)


def _of_release(contents: ReleaseContents) -> Snapshot:
    return Snapshot(contents.path, check_contents(contents).entries, contents.files)


def _of_project(path: str, options: Options) -> Snapshot:
    from wgslbuild.building.workspace import Workspace

    # Comparing with a folder must not run that folder's commands.
    is_own = os.path.realpath(path) == os.path.realpath(options.project)
    options = replace(options, project=path, engine="dawn", run_project_code=is_own)
    with Workspace(options) as workspace:
        build = workspace.build(write=False)
    if not is_own and build.project and build.project.config.generators:
        hint = "build it yourself, and name its out/ folder"
        raise InputError("this project has generators, which are not run", file=path, hint=hint)
    errors = [
        replace(diagnostic, file=os.path.normpath(os.path.join(path, diagnostic.file or "")))
        for diagnostic in build.report.diagnostics
        if diagnostic.severity == "error" and diagnostic.code not in _HARMLESS_ERRORS
    ]
    if errors:
        raise InputError.of(errors)
    out = build.products.out
    return Snapshot(path, read_entries(out[MANIFEST], path), out)
