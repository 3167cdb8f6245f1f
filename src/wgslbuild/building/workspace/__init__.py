"""The workspace, which the commands, the API, the watcher and the pytest fixture all use.

The stages are imported when they are first used, so that a build with nothing to do loads none.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from wgslbuild.base.diagnostics import Diagnostic, WgslbuildError
from wgslbuild.base.report import Report
from wgslbuild.building.engines.roles import ROLES, end_unclaimed, start_engines
from wgslbuild.building.workspace import replay
from wgslbuild.inputs.db.disk import Disk
from wgslbuild.inputs.db.records import DEFAULT_CACHE
from wgslbuild.inputs.db.trace import FILE, OUTPUT
from wgslbuild.inputs.project.options import Options

if TYPE_CHECKING:
    from wgslbuild.building.checks.checker import Checked, Checker
    from wgslbuild.building.units.listing import UnitListing
    from wgslbuild.building.units.unit import Unit
    from wgslbuild.building.workspace.build import Build
    from wgslbuild.inputs.db.query import Database
    from wgslbuild.inputs.db.remote_process import RemoteProcess
    from wgslbuild.inputs.project.project import Project


class Workspace:
    """One project, with the results and engines that its runs share.

    Use it in a `with` block, which ends the engines' processes, and on one thread at a time.
    A run starts with `begin` and ends with `report`. `build` and `check` do both themselves.
    """

    def __init__(self, options: Options, keep_cache: bool = True, disk: Disk | None = None) -> None:
        self.options = options
        self.root = os.path.abspath(options.project)
        self.saved: replay.SavedBuild | None = None
        """What `update` last saved or found, if the same inputs must give the same result."""
        self._disk = disk or Disk()
        self._keep_cache = keep_cache
        self._project: Project | None = None
        self._checker: Checker | None = None
        self._remote: RemoteProcess | None = None
        if options.remote_cache:
            from wgslbuild.inputs.db import remote_process

            url, read_only = options.remote_cache, options.remote_read_only
            self._remote = remote_process.RemoteProcess(url, read_only)

    def __enter__(self) -> Self:
        if self._remote:
            self._remote.start()  # it loads while the stages do
        return self

    def __exit__(self, *_: object) -> None:
        if self._checker:
            self._checker.close()
        end_unclaimed()
        if self._remote:
            self._remote.close()
        if "db" in vars(self):
            self.db.store.cache.flush()

    @cached_property
    def db(self) -> "Database":
        from wgslbuild.inputs.db.query import Database

        db = Database(self.root, self._disk)
        db.store.remote, db.store.trust_remote = self._remote, self.options.trust_remote
        return db

    @property
    def checker(self) -> "Checker":
        if self._checker is None:
            from wgslbuild.building.checks.checker import Checker

            self._checker = Checker(self.options, self.db, self._engine())
        return self._checker

    @property
    def project(self) -> "Project":
        """Returns the project as this run read it."""
        return self._project or self.begin()

    def progress(self) -> tuple[int, int]:
        """How many engine jobs are done, and the total. Any thread may call it."""
        return self._checker.progress() if self._checker else (0, 0)

    def on_late_verdicts(self, callback: Callable[[], None]) -> None:
        """Sets what another thread calls once naga ends what a build did not wait for."""
        self.checker.on_late_verdicts(callback)

    def edit(self, path: str, text: str | None) -> None:
        """From the next run on, read this text in place of the file. `None` undoes that."""
        from wgslbuild.inputs.db.overlay import Overlay

        files = self.db.files
        if not isinstance(files.disk, Overlay):
            files.disk = Overlay(files.disk)
        files.disk.edit(os.path.normpath(files.path(path)), text)

    def begin(self, wait_for_naga: bool = True) -> "Project":
        """Start a run. Raises if the config is at fault."""
        from wgslbuild.inputs.db.cache import DEFAULT_MAX_BYTES, Cache
        from wgslbuild.inputs.project.project import load_project

        self._project = None
        self.db.begin()
        if self._checker:
            self._checker.begin()
        self._project = project = load_project(self.db, self.options)
        if self._checker:
            self._checker.choose(self._engine())
        if not (wait_for_naga or self.options.strict):
            self.checker.wait_for_naga = False
        if self._keep_cache:
            megabytes = project.config.cache_megabytes
            limit = megabytes << 20 if megabytes else DEFAULT_MAX_BYTES
            self.db.store.cache = Cache(project.cache, limit)
        return project

    def units(self, file: str | None = None) -> "UnitListing":
        """All of the project's units, packages' too, or only those that read one file."""
        from wgslbuild.building.workspace.selection import select_units

        return select_units(self.db, self.project, file)

    def findings(self, units: "Sequence[Unit]") -> "list[Checked]":
        """Run every check on these units, and on no others."""
        return [self.checker.wait(started) for started in self.checker.start(units)]

    def build(
        self, write: bool = True, wait_for_naga: bool = True, is_last: bool = False
    ) -> "Build":
        """Faults come back in the report. Nothing is written unless it is `ok`.

        With `is_last`, the engines' processes end while the outputs are being written.
        """
        from wgslbuild.building.workspace.build import Build, run_build
        from wgslbuild.building.workspace.products import Products

        try:
            self.begin(wait_for_naga)
            return run_build(self, write, is_last)
        except WgslbuildError as error:
            return Build(self.report(error.diagnostics), Products(), self._project)

    def update(self) -> Report:
        """Builds, but returns only the report, so a stored trace may answer it."""
        options, self.saved = self.options, None
        # Another machine may add to a remote cache at any time, so no result of one is final.
        if self._remote or not self._keep_cache:
            return self.build().report
        # A trace covers the config, so a hit in the default cache folder avoids reading it.
        usual = os.path.normpath(os.path.join(self.root, options.paths.get("cache", DEFAULT_CACHE)))
        is_first = True
        for cache in self._cache_folders(usual):
            if not (stored := replay.load(options, cache, self._disk, self.root)):
                continue
            if restored := replay.restore(options, stored):
                report, self.saved = restored
                return report
            is_first = False
            stored.reuse_tool_hash()
            self.db.files.known_files = stored.trace.seen[FILE]
            self.db.files.known_outputs = stored.trace.seen[OUTPUT]
        if self._project and self.db.store.cache.is_new and not options.shard:
            start_engines(name for name, _ in ROLES[self._engine()])
        build = self.build(is_last=True)
        if build.project and build.products.out:
            self.saved = replay.save(options, build, self.db, is_first)
        return build.report

    def check(self, files: Sequence[str]) -> Report:
        """Validate files, named from the working folder, or variants."""
        from wgslbuild.building.checks.fallbacks import check_whole_groups
        from wgslbuild.building.checks.tally import with_tally
        from wgslbuild.building.units.listing import UnitListing
        from wgslbuild.building.workspace.named import named_units, unchecked_strings

        try:
            units, faults = named_units(self.db, self.begin(), files)
            checked = self.findings(units)
        except WgslbuildError as error:
            return self.report(error.diagnostics)
        shaders = [result.shader for result in checked if result.shader]
        counts = {"entries": sum(len(s.entries) for s in shaders), "kernels": len(shaders)}
        faults += (diagnostic for result in checked for diagnostic in result.diagnostics)
        faults += check_whole_groups(self.db, self.project, shaders)
        named = UnitListing(units, [], faults)
        unchecked, errors = unchecked_strings(self.db, self.project, files, named)
        report = self.report([*faults, *errors, *(item.note for item in unchecked)], counts)
        return with_tally(report, checked, unchecked, self.options.verbose)

    def report(
        self,
        diagnostics: Iterable[Diagnostic],
        counts: dict[str, int] | None = None,
        details: dict[str, Any] | None = None,
    ) -> Report:
        """End a run: set accepted findings aside, and merge those that variants share."""
        from wgslbuild.building.checks.accepted import set_aside_accepted
        from wgslbuild.building.checks.merge import merge_variants
        from wgslbuild.inputs.db.explain import save_log
        from wgslbuild.inputs.db.store import RENDER_STEP

        store = self.db.store
        engines, unavailable = self.checker.finish()
        reasons = save_log(store, self.root, self.options.explain)
        store.cache.flush()
        shown, accepted = [*diagnostics, *unavailable], 0
        if self._project:
            shown, accepted = set_aside_accepted(self.db, self._project, shown)
        details = dict(details or {})
        if self._remote:
            details["remoteCache"], warnings = self._remote.finish()
            shown += warnings
        if self.options.explain:
            details["explain"] = reasons
        work = {"rendered": store.runs[RENDER_STEP], "validated": self.checker.validated}
        merged = merge_variants(shown)
        return Report(
            diagnostics=[diagnostic for diagnostic in merged if diagnostic.severity != "note"],
            notes=[diagnostic for diagnostic in merged if diagnostic.severity == "note"],
            counts={"entries": 0, **work, "written": 0, **(counts or {})}
            | ({"accepted": accepted} if accepted else {}),
            engines=engines,
            strict=self.options.strict,
            details=details,
        )

    def _engine(self) -> str:
        configured = self._project.config.engine if self._project else None
        choice = configured if configured and self.options.engine == "auto" else self.options.engine
        return choice if self.options.second_opinion or choice == "naga" else "dawn"

    def _cache_folders(self, usual: str) -> Iterable[str]:
        yield usual
        try:
            configured = self.begin().cache
        except WgslbuildError:
            return
        if configured != usual:
            yield configured
