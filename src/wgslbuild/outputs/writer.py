"""Bringing the output folders up to date, so that a kill or a full disk leaves nothing half done.

Every changed file is first written to a staging folder. Only when all are there are they renamed
into place. `out/` lists the files that we made, because only those may be pruned, and that must
not depend on the cache.
"""

import contextlib
import errno
import json
import os
from collections.abc import Iterable
from typing import NamedTuple

from wgslbuild.base.diagnostics import ConfigError
from wgslbuild.base.paths import path_fault
from wgslbuild.base.writing import cannot_write, folder_lock, path_token
from wgslbuild.db.files import Files, join

OWNED_LIST = ".wgslbuild-outputs"
_OWNED_FORMAT = 1
_STAGING = ".wgslbuild-staging"
# Either shows that a build has written to a folder. A copy may have left the hidden one behind.
_LANDMARKS = (OWNED_LIST, "kernel-refs.json")


class Outputs(NamedTuple):
    """Each folder, and its files by name. They are put in place in that order, `out` last."""

    digests: str
    digest_files: dict[str, bytes]
    out: str
    out_files: dict[str, bytes]


def write_outputs(outputs: Outputs, cache: str, files: Files) -> int:
    """Returns how many files were written."""
    _refuse_inputs((join(outputs.out, name) for name in outputs.out_files), files)
    _refuse_inputs((join(outputs.digests, name) for name in outputs.digest_files), files)
    with contextlib.ExitStack() as stack:
        try:
            roots = {os.path.realpath(root) for root in (outputs.out, outputs.digests)}
            for root in sorted(roots):  # one order, so that two builds cannot deadlock
                os.makedirs(root, exist_ok=True)
                stack.enter_context(folder_lock(root))
            return _write(outputs, cache, files, stack)
        except OSError as error:
            path = error.filename2 or error.filename or outputs.out
            raise cannot_write(files.display(path), error) from None


def _write(outputs: Outputs, cache: str, files: Files, stack: contextlib.ExitStack) -> int:
    out, digests = outputs.out_files, outputs.digest_files
    out_folder = _Folder(outputs.out, cache, "out", files)
    digests_folder = _Folder(outputs.digests, cache, "digests", files)
    stack.callback(out_folder.clear_staging)
    stack.callback(digests_folder.clear_staging)

    final_list = _owned_list(out)
    is_current = out_folder.holds(OWNED_LIST, final_list)
    owned = set(out) if is_current else _read_owned(join(outputs.out, OWNED_LIST), files)
    obsolete = sorted(
        name for name in owned - out.keys() if join(outputs.out, name) not in files.inputs
    )
    # Where letter case does not count, pruning `A` would take a current `a` with it.
    doomed = {name.lower() for name in obsolete}

    changed = [
        out_folder.stage(name, data)
        for name, data in out.items()
        if not out_folder.holds(name, data) or name.lower() in doomed
    ]
    _refuse_strangers(outputs.out, changed, files)
    changed[:0] = (
        digests_folder.stage(name, data)
        for name, data in digests.items()
        if not digests_folder.holds(name, data)
    )
    # New files are listed before they exist, and old ones until they are gone.
    claim = [] if is_current else [out_folder.stage(OWNED_LIST, _owned_list(owned | out.keys()))]
    settle = [out_folder.stage(OWNED_LIST, final_list)] if owned - out.keys() else []

    _check_replaceable([*claim, *changed], [join(outputs.out, name) for name in obsolete])
    _commit(claim, files)
    for name in obsolete:
        out_folder.prune(name)
    _commit([*changed, *settle], files)
    return len(changed)


_Staged = tuple[str, str, bytes]
"""The staged file, its destination and its content."""


class _Folder:
    def __init__(self, root: str, cache: str, role: str, files: Files) -> None:
        self._root = root
        self._files = files
        self._inside = os.path.join(root, f"{_STAGING}-{role}")
        self._outside = os.path.join(cache, f"staging-{role}-{path_token(root)}")
        self._staging: str | None = None
        self._count = 0
        self.clear_staging()  # of a build that was killed
        for folder in (self._inside, self._outside):
            files.output_holds(folder, b"")  # so that the no-op shortcut sees one that is left

    def holds(self, name: str, data: bytes) -> bool:
        return self._files.output_holds(join(self._root, name), data)

    def stage(self, name: str, data: bytes) -> _Staged:
        self._staging = self._staging or self._make_staging()
        self._count += 1
        staged, target = os.path.join(self._staging, str(self._count)), join(self._root, name)
        try:
            with open(staged, "wb") as stream:
                stream.write(data)
        except OSError as error:
            raise OSError(error.errno, error.strerror, target) from None
        return staged, target, data

    def prune(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
            os.remove(join(self._root, name))
        while "/" in name:
            name = name.rpartition("/")[0]
            try:
                os.rmdir(join(self._root, name))
            except FileNotFoundError:
                continue
            except OSError:
                break

    def clear_staging(self) -> None:
        for folder in (self._inside, self._outside):
            with contextlib.suppress(OSError):
                for name in os.listdir(folder):
                    os.remove(os.path.join(folder, name))
                os.rmdir(folder)

    def _make_staging(self) -> str:
        """Out of sight in the cache, provided that a rename gets from there to here."""
        try:
            os.mkdir(self._inside)
        except OSError as error:
            raise OSError(error.errno, error.strerror, self._root) from None
        try:
            os.rename(self._inside, self._outside)
        except OSError:
            return self._inside
        return self._outside


def _refuse_inputs(targets: Iterable[str], files: Files) -> None:
    for path in targets:
        if path in files.inputs and files.inputs[path].hash:
            raise ConfigError(
                "this input would be overwritten by an output",
                file=files.display(path),
                hint="move it, or choose other folders with --out and --digests",
            )


def _refuse_strangers(out: str, changed: list[_Staged], files: Files) -> None:
    """A folder such as `public/` may have a `manifest.json` of its own. `out/` is always ours."""
    if out == join(files.root, "out") or any(os.path.exists(join(out, n)) for n in _LANDMARKS):
        return
    for _, target, _ in changed:
        if files.outputs[target].hash:
            raise ConfigError(
                "an output would overwrite this file, which no build wrote",
                file=files.display(target),
                hint="delete it, or give the outputs a folder of their own with --out",
            )


def _check_replaceable(staged: list[_Staged], obsolete: list[str]) -> None:
    """Find what would stop a rename before the first is made."""
    targets = [target for _, target, _ in staged]
    going = set(obsolete)
    for folder in {os.path.dirname(path) for path in (*targets, *obsolete)}:
        while not os.path.lexists(folder) or folder in going:
            folder = os.path.dirname(folder)
        if not os.path.isdir(folder):
            raise OSError(errno.ENOTDIR, "a file is where a folder must go", folder)
        if not os.access(folder, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES), folder)
    for target in filter(os.path.isdir, targets):
        if not any(path.startswith(target + os.sep) for path in obsolete):
            raise OSError(errno.EISDIR, "a folder is where this file must go", target)


def _commit(staged: list[_Staged], files: Files) -> None:
    for folder in {os.path.dirname(target) for _, target, _ in staged}:
        os.makedirs(folder, exist_ok=True)
    for source, target, data in staged:
        os.replace(source, target)
        files.wrote(target, data)


def _owned_list(names: Iterable[str]) -> bytes:
    listed = json.dumps(sorted(names), separators=(",\n", ":"))
    return f'{{"format": {_OWNED_FORMAT}, "files":\n{listed}}}\n'.encode()


def _read_owned(path: str, files: Files) -> set[str]:
    try:
        with open(path, "rb") as stream:
            listed = json.load(stream)
        if listed["format"] > _OWNED_FORMAT:
            raise ConfigError(
                f"it has format {listed['format']}; this wgslbuild reads {_OWNED_FORMAT}",
                file=files.display(path),
                hint="upgrade wgslbuild, or delete that folder",
            )
        return {name for name in listed["files"] if not path_fault(name)}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return set()
