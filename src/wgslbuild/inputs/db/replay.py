"""The stored trace of a whole build. While it matches the disk, the build need not run.

Its paths are relative, and contents are compared where `stat` results differ, so it also matches a
fresh checkout with a restored cache. The no-op build uses this module, so it imports little.
"""

import os
import sys

from wgslbuild.inputs.db import records
from wgslbuild.inputs.db.disk import Disk
from wgslbuild.inputs.db.trace import INPUT_KINDS, Trace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


class StoredTrace:
    def __init__(self, cache: str, key: str, trace: Trace, record: "dict[str, Any]") -> None:
        self.cache = cache
        self.key = key
        self.trace = trace
        self._record = record

    @classmethod
    def create(cls, cache: str, key: str, trace: Trace) -> "StoredTrace":
        return cls(cache, key, trace, {"id": os.urandom(16), **_install()})

    @classmethod
    def load(cls, cache: str, key: str, disk: Disk, root: str) -> "StoredTrace | None":
        record = records.load(cache, key)
        return cls(cache, key, Trace(disk, root, record["seen"]), record) if record else None

    @property
    def id(self) -> bytes:
        """Ties the trace to the records of its build's results."""
        identifier: bytes = self._record["id"]
        return identifier

    def attach(self, name: str, value: object, blobs: "Sequence[bytes]" = ()) -> None:
        """Store a result of this build beside its trace. It is made of Python's plain types."""
        records.save(self.cache, f"{name} {self.key}", (self.id, value), blobs)

    def attached(self, name: str) -> "tuple[Any, list[bytes]]":
        """Returns an attached record, or `None` if it is missing or belongs to another build."""
        record, blobs = records.load_with_blobs(self.cache, f"{name} {self.key}")
        return (record[1], blobs) if record and record[0] == self.id else (None, [])

    def holds(self, *also: str) -> bool:
        """Whether the inputs and the tool are unchanged, and the kinds of entry in `also`."""
        if self.trace.has_changed(*INPUT_KINDS):
            return False
        git_holds = self.trace.start_git_check()
        rest_holds = self._is_same_tool() and not self.trace.has_changed(*also)
        return git_holds() and rest_holds

    def save(self) -> None:
        self._record["seen"] = {kind: self.trace.without_values(kind) for kind in self.trace.seen}
        records.save(self.cache, self.key, self._record)

    def reuse_tool_hash(self) -> None:
        from wgslbuild.inputs.db.tool import Install, reuse_install

        if self._is_same_install():
            reuse_install(Install(self._record["tool"], self._record["tool files"]))

    def _is_same_install(self) -> bool:
        stat, signatures = Disk().stat, self._record["tool files"]
        return self._record["install"] == _location() and all(
            stat(path) == signature for path, signature in signatures.items()
        )

    def _is_same_tool(self) -> bool:
        if self._is_same_install():
            return True
        install = _install()
        if install["tool"] != self._record["tool"]:
            return False
        self._record |= install
        self.trace.refreshed = True
        return True


def _install() -> "dict[str, Any]":
    from wgslbuild.inputs.db.tool import this_install, tool_hash

    return {"install": _location(), "tool": tool_hash(), "tool files": this_install().signatures}


def _location() -> tuple[str | None, ...]:
    return sys.executable, os.path.abspath(__file__), os.environ.get("PYTHONPATH")
