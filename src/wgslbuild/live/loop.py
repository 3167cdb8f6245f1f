"""The watch loop: build, tell, wait for a reason, and build again."""

import dataclasses
import gc
import itertools
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from typing import Literal, NamedTuple

from wgslbuild.base.diagnostics import ConfigError
from wgslbuild.base.report import Report
from wgslbuild.db import probe
from wgslbuild.db.files import Seen
from wgslbuild.live.baseline import Baseline, Change, Signatures
from wgslbuild.live.waiting import Waiter
from wgslbuild.outputs.tables import MANIFEST
from wgslbuild.project.options import Options
from wgslbuild.workspace.session import Build, Session

Cause = Literal["start", "change", "naga"]

_REMEMBERED_MANIFESTS = 64
_BUILDS_A_FULL_COLLECTION = 100


class Round(NamedTuple):
    """One build that is news to the user."""

    build: Build
    cause: Cause
    changed: list[str]
    """The inputs that were edited, added or removed, as messages show them."""
    seconds: float
    inputs: Mapping[str, Seen]
    """The files as this build read them, by path."""

    @property
    def report(self) -> Report:
        took = round(self.seconds * 1000, 1)
        details = {"cause": self.cause, "changed": self.changed, "milliseconds": took}
        return dataclasses.replace(self.build.report, details=self.build.report.details | details)


def watch(
    options: Options, poll: bool, notify: Callable[[str], None]
) -> Generator[Round, None, None]:
    """Never ends by itself. Closing it ends the engines' processes."""
    root = os.path.abspath(options.project)
    if not os.path.isdir(root):
        raise ConfigError(f"the project folder '{options.project}' does not exist")
    waiter = Waiter(root, poll, notify)
    try:
        # By its full path, as the working folder may be deleted and made again.
        with Session(dataclasses.replace(options, project=root)) as session:
            yield from _Loop(session, waiter).rounds()
    finally:
        waiter.close()


class _Loop:
    def __init__(self, session: Session, waiter: Waiter) -> None:
        self._session = session
        self._waiter = waiter
        self._naga_is_done = threading.Event()
        self._git_heads: list[str] = []
        self._manifest: str | None = None
        self._manifests: deque[str] = deque(maxlen=_REMEMBERED_MANIFESTS)
        session.on_late_verdicts(self._on_late_verdicts)

    def rounds(self) -> Iterator[Round]:
        files = self._session.files
        last: Report | None = None
        hashes: Mapping[str, str | None] = {}
        changes: list[Change] = []
        for number in itertools.count():
            self._naga_is_done.clear()
            heads = {path: probe.signature(path) for path in self._git_heads}
            started = time.perf_counter()
            build = self._session.build(wait_for_naga=False)
            seconds = time.perf_counter() - started
            baseline = self._baseline(build, heads)
            changed = _changed(hashes, baseline.hashes, changes) if last else []
            if last is None or changed or _is_news(build.report, last):
                is_late = last and _is_pending(last) and not changed
                cause: Cause = "start" if last is None else "naga" if is_late else "change"
                yield Round(
                    build, cause, sorted(map(files.display, changed)), seconds, files.inputs
                )
            last, hashes = build.report, baseline.hashes
            # A warm build frees as much as it allocates, so Python would hardly ever collect.
            gc.collect(0 if number % _BUILDS_A_FULL_COLLECTION else 2)
            self._note_manifest(build)
            also = [self._manifest] if self._manifest else []
            changes = self._waiter.wait(baseline, also, self._is_due)

    def _baseline(self, build: Build, heads: Signatures) -> Baseline:
        files, project = self._session.files, build.project
        on_touch = set(files.unreadable)
        # After a crash, a time limit or a full disk, saving the same text is a way to try again.
        if not self._session.steps.repeatable:
            on_touch.update(files.inputs)
        if not files.inputs:  # the project's folder is gone
            on_touch.add(self._session.options.project)
        generated = (project.out, project.digests, project.cache) if project else ()
        signatures: dict[str, probe.Signature | None] = {p: probe.signature(p) for p in on_touch}
        if project and files.commands:  # packages record the commit that they are built from
            self._git_heads = self._git_heads or _git_heads(project.kernels)
            signatures |= {path: heads.get(path) for path in self._git_heads}
        return Baseline(files, generated, signatures)

    def _on_late_verdicts(self) -> None:
        self._naga_is_done.set()
        self._waiter.stir()

    def _note_manifest(self, build: Build) -> None:
        self._manifest = None
        if build.project and build.report.ok:
            path = os.path.join(build.project.out, MANIFEST)
            if (seen := self._session.files.outputs.get(path)) and seen.hash:
                self._manifest = path
                self._manifests.append(seen.hash)

    def _is_due(self) -> bool:
        return self._naga_is_done.is_set() or self._was_overtaken()

    def _was_overtaken(self) -> bool:
        """A plain build that began before a save can end after us, and put old outputs back.

        Outputs that were never ours are left alone, so two watchers cannot fight.
        """
        found = probe.hash_file(self._manifest) if self._manifest else None
        return found in self._manifests and found != self._manifests[-1]


def _git_heads(folder: str) -> list[str]:
    """The files that a commit, a reset or a checkout writes."""
    found = probe.command_output(("git", "-C", folder, "rev-parse", "--absolute-git-dir"))
    if found is None:
        return []
    git = os.path.normpath(os.fsdecode(found).removesuffix("\n"))
    return [os.path.join(git, "HEAD"), os.path.join(git, "logs", "HEAD")]


def _changed(
    before: Mapping[str, str | None], after: Mapping[str, str | None], changes: list[Change]
) -> list[str]:
    """A file that is merely read for the first time, or no longer, has not changed."""
    noticed = {each.path for each in changes}

    def was_noticed(path: str) -> bool:
        while path not in noticed and path != (parent := os.path.dirname(path)):
            path = parent
        return path in noticed

    return [
        path
        for path in {path for path, _ in before.items() ^ after.items()}
        if before.get(path) != after.get(path)
        and ((path in before and path in after) or was_noticed(path))
    ]


def _is_pending(report: Report) -> bool:
    return any(engine["status"] == "pending" for engine in report.engines)


def _is_news(report: Report, last: Report) -> bool:
    work = any(report.counts[name] for name in ("rendered", "validated", "written"))
    is_settled = _is_pending(last) and not _is_pending(report)
    is_alike = report.counts["entries"] == last.counts["entries"]
    return work or is_settled or not is_alike or report.diagnostics != last.diagnostics
