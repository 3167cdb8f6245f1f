"""The editor's open buffers, and the workspace that each belongs to."""

import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple
from urllib.parse import quote

from pygls.uris import from_fs_path, to_fs_path

from wgslbuild.base.diagnostics import Diagnostic, WgslbuildError
from wgslbuild.building.workspace import Workspace
from wgslbuild.inputs.db import trace
from wgslbuild.inputs.db.disk import Disk
from wgslbuild.inputs.db.files import is_within
from wgslbuild.inputs.db.overlay import Overlay
from wgslbuild.inputs.project.config import CONFIG_NAME
from wgslbuild.inputs.project.options import Options
from wgslbuild.inputs.project.project import Project

_TOP = os.path.abspath(os.sep)


class EditorBuffer(NamedTuple):
    uri: str
    version: int
    has_bom: bool


class OpenProject:
    """A workspace and its current run. The one at the top of the disk holds all lone files."""

    def __init__(self, options: Options, disk: Disk) -> None:
        self.workspace = Workspace(options, keep_cache=False, disk=disk)
        self.db = self.workspace.db
        self.is_real = self.workspace.root != _TOP
        self.is_stale = True
        self.project: Project | None = None
        """`None` while the config has `faults`."""
        self.faults: list[Diagnostic] = []
        self.runs_since_sweep = 0

    def current(self) -> "OpenProject":
        """Requests share the run that the last change started, and so its results."""
        if self.is_stale:
            self.is_stale = False
            self.runs_since_sweep += 1
            try:
                self.project, self.faults = self.workspace.begin(), []
            except WgslbuildError as error:
                self.project, self.faults = None, error.diagnostics
        return self

    def sweep(self) -> None:
        self.workspace.checker.finish()
        self.db.sweep()
        self.runs_since_sweep = 0

    def close(self) -> None:
        self.workspace.checker.close()


class Projects:
    def __init__(self, options: Options, one_project: bool) -> None:
        self.options = options
        self.folders: Sequence[str] = ()
        """Those that the editor has opened."""
        self.buffers: dict[str, EditorBuffer] = {}
        """By path, with the last edited last."""
        self._only_root = os.path.abspath(options.project) if one_project else None
        self._disk = Overlay(Disk())
        self._open: dict[str, OpenProject] = {}

    def edit(self, uri: str, text: str, version: int) -> None:
        path = path_of(uri)
        self.buffers.pop(path, None)
        self.buffers[path] = EditorBuffer(uri, version, text.startswith("\ufeff"))
        self._disk.edit(path, text)

    def close_buffer(self, uri: str) -> None:
        self.buffers.pop(path_of(uri), None)
        self._disk.edit(path_of(uri), None)

    def uri_of(self, path: str) -> str:
        """Returns a file's URI, spelt as the editor spells it if it has the file open."""
        return self.buffers[path].uri if path in self.buffers else from_fs_path(path) or path

    def invalidate(self) -> None:
        for opened in self._open.values():
            opened.is_stale = True

    def changed_on_disk(self) -> bool:
        kinds = trace.TYPE, trace.LINK, trace.FOLDER, trace.FILE
        return any(opened.db.files.trace.has_changed(*kinds) for opened in self._open.values())

    def project_of(self, path: str) -> OpenProject:
        return self._project_at(self._only_root or self._root_of(path))

    def open_files(self) -> dict[OpenProject, list[str]]:
        """The last edited first. Projects with no open file are closed."""
        by_project: dict[OpenProject, list[str]] = {}
        for path in reversed(self.buffers):
            by_project.setdefault(self.project_of(path), []).append(path)
        for root, opened in list(self._open.items()):
            if opened not in by_project:
                self._open.pop(root).close()
        return by_project

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def _project_at(self, root: str) -> OpenProject:
        if root not in self._open:
            self._open[root] = OpenProject(replace(self.options, project=root), self._disk)
        return self._open[root].current()

    def _root_of(self, path: str) -> str:
        above = [str(folder) for folder in PurePath(path).parents]
        for folder in self._configured(above):
            return folder
        # A config's paths may lead out of its folder.
        for folder in self._configured([*self.folders, *self._open]):
            project = self._project_at(folder).project
            if project and any(is_within(path, source) for source in _source_folders(project)):
                return folder
        # A project needs no config.
        for root, name in map(os.path.split, above):
            if name in ("kernels", "templates") and self._is_folder(os.path.join(root, "kernels")):
                return root
        return _TOP

    def _configured(self, folders: Sequence[str]) -> Iterator[str]:
        for folder in folders:
            if stat.S_ISREG(self._disk.stat(os.path.join(folder, CONFIG_NAME))[4]):
                yield folder

    def _is_folder(self, path: str) -> bool:
        return stat.S_ISDIR(self._disk.stat(path)[4])


def _source_folders(project: Project) -> list[str]:
    packages = map(project.path, project.config.wesl_packages.values())
    return [project.kernels, project.templates, *packages]


def path_of(uri: str) -> str:
    """A buffer that is no file, such as `untitled:1`, is given a path outside every project."""
    path = to_fs_path(uri)
    return os.path.normpath(path or os.path.join(_TOP, quote(uri, safe="") + ".wgsl"))
