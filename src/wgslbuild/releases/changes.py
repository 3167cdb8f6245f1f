"""`wgslbuild diff`: how each entry point and package changed between two snapshots."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.document import JsonDocument
from wgslbuild.base.order import sorted_keys
from wgslbuild.base.text import decode
from wgslbuild.releases.interface import Comparable, breaks, setting_changes
from wgslbuild.releases.snapshots import PACKAGES, Snapshot

Kind = Literal["breaking", "removed", "added", "code", "comments"]

KINDS: tuple[Kind, ...] = ("breaking", "removed", "added", "code", "comments")
"""The gravest first."""
BREAKS_HOSTS: tuple[Kind, ...] = ("breaking", "removed")

_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
_PACKAGE_FILES = "/build/webgpu/"
_PACKAGE_INTERFACE = ("inputs", "outputs", "args", "attributes")


class SnapshotChange(NamedTuple):
    key: str
    """An entry's key, or `packages/<name>`."""
    kind: Kind
    reasons: tuple[str, ...] = ()


def compare(old: Snapshot, new: Snapshot) -> list[SnapshotChange]:
    """Lists the changes by kind, then in the order of the digest table."""
    keys = sorted_keys(list(old.entries | new.entries))
    changes = [change for key in keys if (change := _entry_change(key, old, new))]
    recoded = {_kernel(change.key) for change in changes if change.kind != "comments"}
    changes = [
        change._replace(reasons=("its file's other entry points changed; its own code did not",))
        if change.kind == "comments" and _kernel(change.key) in recoded
        else change
        for change in changes
    ]
    if old.files is not None and new.files is not None:
        changes += _package_changes(_packages(old.files), _packages(new.files))
    return sorted(changes, key=lambda change: KINDS.index(change.kind))


def _kernel(key: str) -> str:
    return key.rpartition("#")[0]


def _entry_change(key: str, old: Snapshot, new: Snapshot) -> SnapshotChange | None:
    was, now = old.entries.get(key), new.entries.get(key)
    if was is None or now is None:
        return SnapshotChange(key, "added" if was is None else "removed")
    if was == now:
        return None
    before, after = _interface(key, old), _interface(key, new)
    is_known = before.is_known and after.is_known
    reasons = breaks(before, after) if is_known else []
    if not is_known and was["digest"] != now["digest"]:
        reasons = ["it changed, and one side does not know its bindings"]
    settings = tuple(setting_changes(before, after))
    if reasons:
        return SnapshotChange(key, "breaking", (*reasons, *settings))
    if was["digest"] == now["digest"] and not settings:
        return None
    same_code = was.get("semanticDigest", was["digest"]) == now.get("semanticDigest", now["digest"])
    return SnapshotChange(key, "comments" if same_code and not settings else "code", settings)


def _interface(key: str, snapshot: Snapshot) -> Comparable:
    try:
        return Comparable(snapshot.entries[key])
    except _MALFORMED:
        raise InputError(f"the manifest's entry {key} is malformed", file=snapshot.path) from None


_Packages = dict[str, dict[str, bytes]]


def _packages(files: Mapping[str, bytes]) -> _Packages:
    """Groups the packages' files, without metadata.json, which changes with every commit."""
    packages: _Packages = {}
    for path, data in files.items():
        package, _, name = path.partition(_PACKAGE_FILES)
        if path.startswith(f"{PACKAGES}/") and name not in ("", "metadata.json"):
            packages.setdefault(package, {})[name] = data
    return packages


def _package_changes(old: _Packages, new: _Packages) -> Iterator[SnapshotChange]:
    for key in sorted(old | new):
        was, now = old.get(key), new.get(key)
        if was is None or now is None:
            yield SnapshotChange(key, "added" if was is None else "removed")
        elif was != now:
            reasons = tuple(_port_breaks(_ports(key, was), _ports(key, now)))
            changed = (f"{n} changed" for n in sorted(was | now) if was.get(n) != now.get(n))
            yield (
                SnapshotChange(key, "breaking", reasons)
                if reasons
                else SnapshotChange(key, "code", (*changed,))
            )


def _ports(key: str, files: Mapping[str, bytes]) -> dict[str, dict[str, Any]]:
    """All that a caller passes or receives, by a name such as `inputs.x`."""
    file = f"{key}{_PACKAGE_FILES}manifest.json"
    root = Cursor.root(JsonDocument(decode(files.get("manifest.json", b""), file), file))
    root.is_object()
    types = {name: at.texts() for name, at in root["typeConstraints"].entries().items()}
    ports = {}
    for part in _PACKAGE_INTERFACE:
        for name, port in root[part].entries().items():
            dtype = port["dtype"].text()
            members = {k: at.value for k, at in port.entries().items() if k != "description"}
            ports[f"{part}.{name}"] = members | {"dtype": set(types.get(dtype or "", [dtype]))}
    root.faults.raise_faults()
    return ports


def _port_breaks(old: dict[str, dict[str, Any]], new: dict[str, dict[str, Any]]) -> Iterator[str]:
    for name, was in old.items():
        if name not in new:
            yield f"{name} was removed"
            continue
        now = new[name]
        if lost := was["dtype"] - now["dtype"]:
            yield f"{name} no longer takes {', '.join(sorted(map(str, lost)))}"
        fields = {key for key in was | now if was.get(key) != now.get(key)} - {"dtype"}
        if fields := fields - ({"optional"} if now.get("optional") else set()):
            yield f"{name} has another {', '.join(sorted(fields))}"
    for name, now in new.items():
        has_default = now.get("optional") or "default" in now or now.get("required") is False
        if name not in old and not has_default and name.startswith(("inputs.", "args.")):
            yield f"{name} is new and required"
