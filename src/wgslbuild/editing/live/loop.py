"""The watch loop: build, report, wait for a change, and build again."""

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
from wgslbuild.building.workspace import Workspace
from wgslbuild.building.workspace.build import Build
from wgslbuild.editing.live.baseline import BuildBaseline, FileChange
from wgslbuild.editing.live.waiting import Waiter
from wgslbuild.inputs.db.files import Files
from wgslbuild.inputs.db.trace import FILE, OUTPUT, Trace
from wgslbuild.inputs.project.options import Options
from wgslbuild.inputs.project.output_names import MANIFEST

Cause = Literal["start", "change", "naga"]

_REMEMBERED_MANIFESTS = 64
_BUILDS_PER_FULL_COLLECTION = 100
# Every build writes these. So if one is gone, it was deleted, and not pruned by another watcher.
_LANDMARKS = (MANIFEST, "js/package.json")
_DELETING_SECONDS = 0.2
_MAX_GENERATOR_RERUNS = 4


class Round(NamedTuple):
    """One build whose result is shown to the user."""

    build: Build
    cause: Cause
    changed: list[str]
    """The inputs that were edited, added or removed, as messages show them."""
    seconds: float
    inputs: Mapping[str, bytes]
    """The files as this build read them, by the names that messages show."""

    @property
    def report(self) -> Report:
        took = round(self.seconds * 1000, 1)
        details = {"cause": self.cause, "changed": self.changed, "milliseconds": took}
        return dataclasses.replace(self.build.report, details=self.build.report.details | details)


def watch(
    options: Options, poll: bool, notify: Callable[[str], None]
) -> Generator[Round, None, None]:
    """Yields a round for each build, and never ends by itself.

    Closing it ends the engines' processes.
    """
    root = os.path.abspath(options.project)
    if Files(root).type_of(".") != "folder":
        raise ConfigError(f"the project folder '{options.project}' does not exist")
    waiter = Waiter(root, poll, notify)
    try:
        # By its full path, as the working folder may be deleted and made again.
        with Workspace(dataclasses.replace(options, project=root)) as workspace:
            yield from _WatchLoop(workspace, waiter, notify).rounds()
    finally:
        waiter.close()


class _WatchLoop:
    def __init__(self, workspace: Workspace, waiter: Waiter, notify: Callable[[str], None]) -> None:
        self._notify = notify
        self._generator_reruns = 0
        self._workspace = workspace
        self._waiter = waiter
        self._naga_is_done = threading.Event()
        self._manifest: str | None = None
        self._landmarks: list[str] = []
        """The paths of those that the last build wrote, or left in place."""
        self._manifests: deque[str] = deque(maxlen=_REMEMBERED_MANIFESTS)
        workspace.on_late_verdicts(self._on_late_verdicts)

    def rounds(self) -> Iterator[Round]:
        files = self._workspace.db.files
        last: Report | None = None
        changes: list[FileChange] = []
        for number in itertools.count():
            self._naga_is_done.clear()
            started = time.perf_counter()
            build = self._workspace.build(wait_for_naga=False)
            seconds = time.perf_counter() - started
            baseline = BuildBaseline(files.trace)
            changed = _changed(files.last, files.trace, changes) if last else []
            if last is None or changed or _is_news(build.report, last):
                is_late = last and _is_pending(last) and not changed
                cause: Cause = "start" if last is None else "naga" if is_late else "change"
                yield Round(build, cause, changed, seconds, files.contents())
            last = build.report
            # A warm build frees as much as it allocates, so Python would hardly ever collect.
            gc.collect(0 if number % _BUILDS_PER_FULL_COLLECTION else 2)
            self._note_outputs(build)
            self._stop_generator_loop(build, baseline)
            changes = self._waiter.wait(baseline, self._landmarks, self._is_due)
            if self._was_deleted():
                self._let_deletion_finish()

    def _stop_generator_loop(self, build: Build, baseline: BuildBaseline) -> None:
        """A generator that writes among its own inputs makes every build ask for another."""
        changes = baseline.changes() if build.project and build.project.config.generators else []
        self._generator_reruns = self._generator_reruns + 1 if changes else 0
        if self._generator_reruns > _MAX_GENERATOR_RERUNS:
            self._generator_reruns = 0
            baseline.overlook_changes()
            self._notify(
                f"{self._workspace.db.files.display(changes[0].path)} changes during every build, "
                "so the next waits for a save; if a generator writes it, take it out of 'inputs'"
            )

    def _on_late_verdicts(self) -> None:
        self._naga_is_done.set()
        self._waiter.notify()

    def _note_outputs(self, build: Build) -> None:
        paths = [os.path.join(build.project.out, n) for n in _LANDMARKS] if build.project else []
        self._manifest, self._landmarks = None, []
        files = self._workspace.db.files
        if paths and build.report.ok:
            name = files.display(paths[0])
            if seen := files.trace.seen[OUTPUT].get(name):
                self._manifest, self._landmarks = name, paths
                self._manifests.append(seen[2])
        else:
            self._landmarks = list(filter(self._exists, paths))

    def _is_due(self) -> bool:
        return self._naga_is_done.is_set() or self._was_overtaken() or self._was_deleted()

    def _was_overtaken(self) -> bool:
        """Whether another build, started before a save, finished later and wrote old outputs.

        Outputs that were never ours are left alone, so two watchers cannot fight.
        """
        names = [self._manifest] if self._manifest else []
        changes = self._workspace.db.files.trace.changes(OUTPUT, names)
        return any(fingerprint in self._manifests for _, (_, _, fingerprint, _) in changes)

    def _exists(self, path: str) -> bool:
        return self._workspace.db.files.disk.stat(path)[0] >= 0

    def _was_deleted(self) -> bool:
        return not all(map(self._exists, self._landmarks))

    def _let_deletion_finish(self) -> None:
        """A build that wrote into a folder while it was being deleted would lose files."""
        trace, left = self._workspace.db.files.trace, -1
        outputs = list(map(trace.path, trace.seen[OUTPUT]))
        while left != (left := sum(map(self._exists, outputs))):
            time.sleep(_DELETING_SECONDS)


def _changed(before: Trace, after: Trace, changes: list[FileChange]) -> list[str]:
    """A file that is merely read for the first time, or no longer, has not changed."""
    noticed = {change.path for change in changes}
    old, new = ({name: seen[2] for name, seen in t.seen[FILE].items()} for t in (before, after))

    def was_noticed(path: str) -> bool:
        while path not in noticed and path != (parent := os.path.dirname(path)):
            path = parent
        return path in noticed

    return sorted(
        name
        for name in {name for name, _ in old.items() ^ new.items()}
        if old.get(name) != new.get(name)
        and ((name in old and name in new) or was_noticed(after.path(name)))
    )


def _is_pending(report: Report) -> bool:
    return any(engine["status"] == "pending" for engine in report.engines)


def _is_news(report: Report, last: Report) -> bool:
    work = any(report.counts[name] for name in ("rendered", "validated", "written"))
    is_settled = _is_pending(last) and not _is_pending(report)
    is_alike = report.counts["entries"] == last.counts["entries"]
    return work or is_settled or not is_alike or report.diagnostics != last.diagnostics
