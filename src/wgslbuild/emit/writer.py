"""Bringing the output folders up to date, so that a kill or a full disk leaves nothing half done.

Every changed file is first written to a staging folder. Only when all are there are they renamed
into place, the manifest last. `out/` lists the files that we made, because only those may be
pruned, and that must not depend on the cache.
"""

import contextlib
import errno
import json
import os
from collections.abc import Iterable, Mapping

from wgslbuild.base.diagnostics import ConfigError
from wgslbuild.base.disk import cannot_write, folder_lock, path_token
from wgslbuild.base.hashing import content_hash
from wgslbuild.base.paths import path_fault
from wgslbuild.emit.tables import MANIFEST
from wgslbuild.project.project import Project
from wgslbuild.store.files import Files, join

OWNED_LIST = ".wgslbuild-outputs"
_OWNED_FORMAT = 1
_STAGING = ".wgslbuild-staging"


def write_outputs(
    project: Project, out: Mapping[str, bytes], digests: Mapping[str, bytes], files: Files
) -> int:
    """Returns how many files were written."""
    for root, outputs in ((project.out, out), (project.digests, digests)):
        _refuse_inputs((join(root, name) for name in outputs), files)
    with contextlib.ExitStack() as stack:
        try:
            roots = {os.path.realpath(root) for root in (project.out, project.digests)}
            for root in sorted(roots):  # one order, so that two builds cannot deadlock
                os.makedirs(root, exist_ok=True)
                stack.enter_context(folder_lock(root))
            return _write(project, out, digests, files, stack)
        except OSError as error:
            path = error.filename2 or error.filename or project.out
            raise cannot_write(files.display(path), error) from None


def _write(
    project: Project,
    out: Mapping[str, bytes],
    digests: Mapping[str, bytes],
    files: Files,
    stack: contextlib.ExitStack,
) -> int:
    out_folder = _Folder(project.out, project.cache, "out", files)
    digests_folder = _Folder(project.digests, project.cache, "digests", files)
    stack.callback(out_folder.clear_staging)
    stack.callback(digests_folder.clear_staging)

    final_list = _owned_list(out)
    is_current = out_folder.holds(OWNED_LIST, final_list)
    owned = set(out) if is_current else _read_owned(join(project.out, OWNED_LIST))
    obsolete = sorted(
        name for name in owned - out.keys() if join(project.out, name) not in files.inputs
    )
    # Where letter case does not count, pruning `A` would take a current `a` with it.
    doomed = {name.lower() for name in obsolete}

    changed = [
        out_folder.stage(name, out[name])
        for name in sorted(out, key=lambda name: name == MANIFEST)
        if name.lower() in doomed or not out_folder.holds(name, out[name])
    ]
    changed[:0] = (
        digests_folder.stage(name, data)
        for name, data in digests.items()
        if not digests_folder.holds(name, data)
    )
    # New files are listed before they exist, and old ones until they are gone.
    claim = [] if is_current else [out_folder.stage(OWNED_LIST, _owned_list(owned | out.keys()))]
    settle = [out_folder.stage(OWNED_LIST, final_list)] if owned - out.keys() else []

    _check_replaceable([*claim, *changed], [join(project.out, name) for name in obsolete])
    _commit(claim, files)
    for name in obsolete:
        out_folder.prune(name)
    _commit([*changed, *settle], files)
    return len(changed)


_Staged = tuple[str, str, str]
"""The staged file, its destination and its hash."""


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
            files.output_hash(folder)  # so that the no-op shortcut sees one that is left

    def holds(self, name: str, data: bytes) -> bool:
        return self._files.output_hash(join(self._root, name)) == content_hash(data)

    def stage(self, name: str, data: bytes) -> _Staged:
        self._staging = self._staging or self._make_staging()
        self._count += 1
        staged, target = os.path.join(self._staging, str(self._count)), join(self._root, name)
        try:
            with open(staged, "wb") as stream:
                stream.write(data)
        except OSError as error:
            raise OSError(error.errno, error.strerror, target) from None
        return staged, target, content_hash(data)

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
    for source, target, hashed in staged:
        os.replace(source, target)
        files.wrote(target, hashed)


def _owned_list(names: Iterable[str]) -> bytes:
    listed = json.dumps(sorted(names), separators=(",\n", ":"))
    return f'{{"format": {_OWNED_FORMAT}, "files":\n{listed}}}\n'.encode()


def _read_owned(path: str) -> set[str]:
    try:
        with open(path, "rb") as stream:
            names = json.load(stream)["files"]
        return {name for name in names if not path_fault(name)}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return set()
