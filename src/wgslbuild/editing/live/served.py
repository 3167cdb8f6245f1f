"""The files that the server serves: the last version of each kernel that passed its checks."""

import os
import threading
from collections.abc import Mapping
from typing import NamedTuple, cast

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.document import JsonDocument
from wgslbuild.base.order import sorted_keys
from wgslbuild.base.paths import path_fault
from wgslbuild.base.refs import entry_digest
from wgslbuild.building.checks.checker import Checked
from wgslbuild.building.outputs.entries import Entry, make_entry
from wgslbuild.building.outputs.interface import interface_digest
from wgslbuild.building.outputs.tables import MANIFEST_FORMAT, index_files, runtime_groups
from wgslbuild.building.workspace.build import Build
from wgslbuild.inputs.db.files import Files
from wgslbuild.inputs.project.output_names import MANIFEST
from wgslbuild.inputs.project.project import Project
from wgslbuild.inputs.project.registry import Registry
from wgslbuild.language.wgsl.facts import ManifestEntry

_PACKAGE_FILES = ("packages/", "operators/", "js/operators.")


class PassedEntry(NamedTuple):
    entry: Entry
    source: bytes

    @property
    def kernel(self) -> str:
        return self.entry.kernel

    @property
    def digest(self) -> str:
        return self.entry.digest


class Served:
    """The outputs after one build. Any thread may read them."""

    def __init__(self, build: Build, last: "Served | None") -> None:
        products = build.products
        self.folder: str | None = last.folder if last else None
        """Where `out/` is on disk, if that is known and it holds no sources."""
        if build.project:
            self.folder = _own_folder(build.project)
        self.entries: Mapping[str, PassedEntry] = _passing(build)
        self._registry: Registry | None = products.registry
        self._files: Mapping[str, bytes] = products.out
        self._is_whole = build.report.ok
        self._lock = threading.Lock()
        if build.report.ok:
            return
        known = last.entries if last and last.entries else _read_from_disk(self.folder)
        renewed = {entry.kernel for entry in self.entries.values()}
        kept = {key: entry for key, entry in known.items() if entry.kernel not in renewed}
        self.entries = {**kept, **self.entries}
        # A package's files must agree with each other, so they wait for a build that passes.
        others = {
            name: data for name, data in self._files.items() if not name.startswith(_PACKAGE_FILES)
        }
        self._files = {**last._files, **others} if last else others
        if last and not products.out:
            self._registry = last._registry

    def file(self, name: str) -> bytes | None:
        """Returns a file by its path under `out/`."""
        with self._lock:
            if self._files and not self._is_whole:
                self._files, self._is_whole = self._mixed(), True
            return self._files.get(name)

    def _mixed(self) -> dict[str, bytes]:
        """The outputs, with each broken kernel replaced by its last passing version."""
        entries = {key: self.entries[key].entry for key in sorted_keys(list(self.entries))}
        if self._registry is None:  # an entry may date from when there was one
            entries = {
                key: entry if entry.derived else make_entry(entry.manifest, {}, derive=True)
                for key, entry in entries.items()
            }
        sources = {good.kernel: good.source.decode() for good in self.entries.values()}
        groups = runtime_groups(entries.values(), sources, self._registry)
        return {
            **{name: data for name, data in self._files.items() if not name.startswith("wgsl/")},
            **{name: data for group in groups for name, data in group.files().items()},
            **index_files(entries.values()),
            **{f"wgsl/{entry.kernel}": entry.source for entry in self.entries.values()},
        }


def _passing(build: Build) -> dict[str, PassedEntry]:
    products = build.products
    names = {checked.unit.name for checked in products.checked if _passes(checked)}
    return {
        key: PassedEntry(entry, products.out[f"wgsl/{entry.kernel}"])
        for key, entry in products.entries.items()
        if entry.kernel in names
    }


def _passes(checked: Checked) -> bool:
    judged = next(iter(checked.by_engine.values())) != "unchecked"
    return judged and not any(diagnostic.severity == "error" for diagnostic in checked.diagnostics)


def _own_folder(project: Project) -> str | None:
    inside = os.path.join(os.path.realpath(project.out), "")
    sources = (project.root, project.kernels, project.templates)
    holds_sources = any(
        (os.path.realpath(source) + os.sep).startswith(inside) for source in sources
    )
    return None if holds_sources else project.out


def _read_from_disk(out: str | None) -> dict[str, PassedEntry]:
    """The outputs of an earlier run, for a watcher that starts with a broken kernel."""
    if out is None:
        return {}
    files = Files(out)
    try:
        root = Cursor.root(JsonDocument(files.text(MANIFEST), MANIFEST))
        root.format_version(MANIFEST_FORMAT)
    except InputError:
        return {}
    entries = root["entries"].entries().items()
    return {key: passed for key, entry in entries if (passed := _verified(files, entry))}


def _verified(files: Files, entry: Cursor) -> PassedEntry | None:
    kernel, name = entry["kernel"].text(), entry["entry"].text()
    if not (kernel and name) or path_fault(kernel):
        return None
    try:
        source = files.text(f"wgsl/{kernel}")
    except InputError:
        return None
    manifest = {**entry.value, "interfaceDigest": ""}  # release 0.1.0 wrote none
    if ManifestEntry.__required_keys__ - manifest.keys():
        return None
    if entry_digest(source, name) != manifest["digest"]:
        return None
    manifest["interfaceDigest"] = interface_digest(manifest)
    return PassedEntry(make_entry(cast(ManifestEntry, manifest), {}, derive=True), source.encode())
