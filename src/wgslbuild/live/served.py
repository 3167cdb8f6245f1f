"""What the server hands out: each kernel's last good version, whatever state the others are in."""

import json
import os
import threading
from collections.abc import Mapping
from typing import NamedTuple

from wgslbuild.base.paths import path_fault
from wgslbuild.db.files import join
from wgslbuild.outputs.entries import Entry, entry_from_manifest
from wgslbuild.outputs.interface import interface_digest
from wgslbuild.outputs.order import sorted_keys
from wgslbuild.outputs.refs import entry_digest
from wgslbuild.outputs.tables import MANIFEST, MANIFEST_FORMAT, index_files
from wgslbuild.project.project import Project
from wgslbuild.project.registry import Registry
from wgslbuild.runtimes.generate import Generator
from wgslbuild.runtimes.routes import route_files
from wgslbuild.wgsl.facts import ManifestEntry
from wgslbuild.workspace.kernel_checks import Checked
from wgslbuild.workspace.session import Build

_PACKAGES = "packages/"


class Good(NamedTuple):
    entry: Entry
    source: bytes

    @property
    def kernel(self) -> str:
        return self.entry.manifest["kernel"]

    @property
    def digest(self) -> str:
        return self.entry.manifest["digest"]


class Served:
    """The outputs after one build. Any thread may read them."""

    def __init__(self, build: Build, last: "Served | None") -> None:
        products = build.products
        self.folder: str | None = last.folder if last else None
        """Where `out/` is on disk, if that is known and it holds no sources."""
        if build.project:
            self.folder = _own_folder(build.project)
        self.entries: Mapping[str, Good] = _passing(build)
        self._registry: Registry | None = products.registry
        self._files: Mapping[str, bytes] = products.out
        self._is_whole = build.report.ok
        self._lock = threading.Lock()
        if build.report.ok:
            return
        known = last.entries if last and last.entries else _read_from_disk(self.folder)
        renewed = {each.kernel for each in self.entries.values()}
        kept = {key: each for key, each in known.items() if each.kernel not in renewed}
        self.entries = {**kept, **self.entries}
        # A package's files vouch for each other, so they wait for a build that passes.
        others = {
            name: data for name, data in self._files.items() if not name.startswith(_PACKAGES)
        }
        self._files = {**last._files, **others} if last else others
        if last and not products.out:
            self._registry = last._registry

    def file(self, name: str) -> bytes | None:
        """By its path under `out/`."""
        with self._lock:
            if self._files and not self._is_whole:
                self._files, self._is_whole = self._mixed(), True
            return self._files.get(name)

    def _mixed(self) -> dict[str, bytes]:
        """The outputs of a build in which each broken kernel was still as it last passed."""
        entries = {key: self.entries[key].entry for key in sorted_keys(list(self.entries))}
        described = {key: entry.manifest for key, entry in entries.items()}
        sources = {good.kernel: good.source.decode() for good in self.entries.values()}
        return {
            **{name: data for name, data in self._files.items() if not name.startswith("wgsl/")},
            **Generator().generate(described, sources, self._registry),
            # These come from the rule files alone.
            **{name: self._files[name] for name in route_files([]) if name in self._files},
            **index_files(entries.values()),
            **{f"wgsl/{each.kernel}": each.source for each in self.entries.values()},
        }


def _passing(build: Build) -> dict[str, Good]:
    products = build.products
    names = {each.module.kernel.name for each in products.kernels if _passes(each)}
    return {
        key: Good(entry, products.out[f"wgsl/{name}"])
        for key, entry in products.entries.items()
        if (name := entry.manifest["kernel"]) in names
    }


def _passes(checked: Checked) -> bool:
    judged = next(iter(checked.by_engine.values())) != "unchecked"
    return judged and not any(each.severity == "error" for each in checked.diagnostics)


def _own_folder(project: Project) -> str | None:
    inside = os.path.join(os.path.realpath(project.out), "")
    sources = (project.root, project.kernels, project.templates)
    holds_sources = any((os.path.realpath(each) + os.sep).startswith(inside) for each in sources)
    return None if holds_sources else project.out


def _read_from_disk(out: str | None) -> dict[str, Good]:
    """What an earlier run left, for a watcher that starts on a broken kernel."""
    if out is None:
        return {}
    try:
        with open(os.path.join(out, MANIFEST), "rb") as stream:
            manifest = json.load(stream)
        described = manifest["entries"] if manifest["format"] == MANIFEST_FORMAT else {}
        return {key: good for key, each in described.items() if (good := _verified(out, key, each))}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def _verified(out: str, key: str, described: ManifestEntry) -> Good | None:
    described["interfaceDigest"] = interface_digest(described)  # earlier releases wrote none
    if ManifestEntry.__required_keys__ - described.keys() or path_fault(described["kernel"]):
        return None
    try:
        with open(join(out, f"wgsl/{described['kernel']}"), "rb") as stream:
            source = stream.read()
        is_intact = entry_digest(source.decode(), described["entry"]) == described["digest"]
    except (OSError, ValueError):
        return None
    return Good(entry_from_manifest(key, described), source) if is_intact else None
