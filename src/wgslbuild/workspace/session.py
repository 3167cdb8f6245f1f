"""A session: the files, cache and engines that builds of one project share."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from wgslbuild.base.diagnostics import ConfigError, Diagnostic, InputError, WgslbuildError
from wgslbuild.base.report import Report
from wgslbuild.checks.accepted import ACCEPTED_FILE, AcceptedFindings
from wgslbuild.checks.checker import Checker
from wgslbuild.checks.merge import merge_variants
from wgslbuild.db.cache import DEFAULT_MAX_BYTES, Cache
from wgslbuild.db.files import Files
from wgslbuild.db.sheet import Sheet
from wgslbuild.db.steps import Steps
from wgslbuild.outputs.staleness import stale_digests
from wgslbuild.outputs.writer import write_outputs
from wgslbuild.project.options import Options
from wgslbuild.project.project import Project, load_project
from wgslbuild.units.templates import RENDER_STEP
from wgslbuild.workspace.context import Context
from wgslbuild.workspace.kernel_checks import Checked, check_module
from wgslbuild.workspace.named_files import apply_settings, read_named
from wgslbuild.workspace.pipeline import Products, run_pipeline

if TYPE_CHECKING:
    from wgslbuild.db.remote import RemoteCache


@dataclass(frozen=True)
class Build:
    report: Report
    products: Products
    project: Project | None
    """`None` if the config could not be read."""


class Session:
    """Use it in a `with` block, which ends the engines' processes. One thread at a time."""

    def __init__(
        self, options: Options, keep_cache: bool = True, files: Files | None = None
    ) -> None:
        self.options = options
        root = os.path.abspath(options.project)
        self.files = files or Files(root)
        self.steps = Steps(Cache(None), root)
        self.steps.explain = options.explain
        self.steps.trust_remote = options.trust_remote
        self._remote = self.steps.remote = _remote_cache(options)
        self.checker = Checker(options, self.steps)
        self._keep_cache = keep_cache
        self._is_first_build = True
        self._context: Context | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.checker.close()
        if self._remote:
            self._remote.close()
        self.steps.cache.flush()

    def on_late_verdicts(self, callback: Callable[[], None]) -> None:
        """Called on another thread when naga has finished what a build did not wait for."""
        for engine in self.checker.engines:
            if not engine.required:
                engine.on_idle = callback

    def begin(self, wait_for_naga: bool = True) -> Context:
        """Start a run of any command. `report` ends it."""
        self._context = None
        self.files.begin()
        self.steps.begin()
        self.checker.begin(wait_for_naga or self.options.strict)
        project = load_project(self.options, self.files, self.steps)
        if self._keep_cache:
            megabytes = project.config.cache_megabytes
            self.steps.cache = Cache(
                project.cache, megabytes << 20 if megabytes else DEFAULT_MAX_BYTES
            )
        self._context = Context(self.options, project, self.files, self.steps, self.checker)
        return self._context

    def build(self, write: bool = True, wait_for_naga: bool = True) -> Build:
        """Faults come back in the report. Nothing is written unless it is `ok`."""
        try:
            context = self.begin(wait_for_naga)
            if self._keep_cache and self._is_first_build:
                self.steps.sheet, self._is_first_build = Sheet(context.project.cache), False
            products = run_pipeline(context)
        except WgslbuildError as error:
            project = self._context.project if self._context else None
            return Build(self.report(error.diagnostics), Products(), project)
        project, options = context.project, self.options
        if options.check and all(
            each.severity != "error" or each.code == "pin" for each in products.diagnostics
        ):
            products.diagnostics += stale_digests(project.digests, products.digests, self.files)
        report = self.report(products.diagnostics, products.counts)
        if report.ok and write and not options.check and not options.shard:
            try:
                written = write_outputs(products.outputs(project), project.cache, self.files)
                report.counts["written"] = written
            except WgslbuildError as error:
                self.steps.repeatable = False
                report = replace(report, diagnostics=[*report.diagnostics, *error.diagnostics])
        return Build(report, products, project)

    def check(self, paths: Sequence[str]) -> tuple[Report, list[Checked]]:
        """Validate loose files, named from the working folder."""
        try:
            context = self.begin()
            kernels, found = read_named(context, paths)
            apply_settings(context, kernels)
        except WgslbuildError as error:
            return self.report(error.diagnostics), []
        checked = [check_module(context, module) for module in self.checker.submit(kernels)]
        found += (each for kernel in checked for each in kernel.diagnostics)
        entries = sum(len(kernel.module.entries) for kernel in checked)
        return self.report(found, {"entries": entries, "kernels": len(kernels)}), checked

    def report(
        self,
        diagnostics: Iterable[Diagnostic],
        counts: dict[str, int] | None = None,
        details: dict[str, Any] | None = None,
    ) -> Report:
        engines, unavailable = self.checker.finish()
        self.steps.cache.flush()
        found, accepted = self._set_aside_accepted([*diagnostics, *unavailable])
        if unavailable or self.files.unreadable:
            self.steps.repeatable = False
        details = dict(details or {})
        if self._remote:
            details["remoteCache"], warnings = self._remote.finish()
            found += warnings
        merged = merge_variants(found)
        work = {"rendered": self.steps.ran.get(RENDER_STEP, 0), "validated": self.checker.validated}
        if self.options.explain:
            details["explain"] = [each._asdict() for each in self.steps.explanations]
        return Report(
            diagnostics=[each for each in merged if each.severity != "note"],
            notes=[each for each in merged if each.severity == "note"],
            counts={"entries": 0, **work, "written": 0, **(counts or {})}
            | ({"accepted": accepted} if accepted else {}),
            engines=engines,
            strict=self.options.strict,
            details=details,
        )

    def _set_aside_accepted(self, found: list[Diagnostic]) -> tuple[list[Diagnostic], int]:
        if self._context is None:
            return found, 0
        project = self._context.project
        path = project.path(project.config.accepted or ACCEPTED_FILE)
        try:
            if self.files.read(path) is None:
                return found, 0
            return AcceptedFindings(self.files.text(path), self.files.display(path)).sift(found)
        except (ConfigError, InputError) as error:
            return [*found, *error.diagnostics], 0


def _remote_cache(options: Options) -> "RemoteCache | None":
    if not options.remote_cache:
        return None
    from wgslbuild.db.remote import RemoteCache

    return RemoteCache(options.remote_cache, options.remote_read_only)
