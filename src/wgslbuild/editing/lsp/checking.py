"""Checking the open files, in steps so short that a newer edit can cancel the rest."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from lsprotocol import types

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.base.spans import Span
from wgslbuild.building.checks.checker import Checked, Started
from wgslbuild.building.checks.fallbacks import check_whole_groups
from wgslbuild.building.engines.engine import usable_cores
from wgslbuild.building.units.sources import is_plain
from wgslbuild.building.units.unit import Unit
from wgslbuild.editing.lsp.diagnostics import convert
from wgslbuild.editing.lsp.document import ProjectFile
from wgslbuild.editing.lsp.inactive import InactiveLines
from wgslbuild.editing.lsp.places import Places
from wgslbuild.editing.lsp.projects import OpenProject
from wgslbuild.editing.lsp.publisher import ByPath, Publisher
from wgslbuild.inputs.project.config import CONFIG_NAME

# With no more than this left to check, showing a part of the result would only flicker.
_FEW_UNITS = 16
# After this long, it is quicker to start a new compiler than to wait for text that is gone.
_STALE_JOB_SECONDS = 1.0
# Only a finished run knows all that is still in use, and steady typing may let none finish.
_MOST_RUNS_BETWEEN_SWEEPS = 50


class Check:
    """One run over one project's open files."""

    def __init__(self, opened: OpenProject, places: Places, publisher: Publisher) -> None:
        self._opened = opened
        self._checker = opened.workspace.checker
        self._places = places
        self._publisher = publisher
        self._checked: dict[Unit, Checked] = {}
        self._readers: dict[str, list[Unit]] = {}
        """By the name of each open source file."""
        self._diagnostics: list[Diagnostic] = []

    async def run(self, paths: list[str]) -> ByPath:
        try:
            await self._let_older_jobs_end()
            for path in paths:
                document = ProjectFile(self._opened, path)
                await self._check(document)
                if self._publisher.is_waiting(path):
                    self._publisher.show_early(path, self._report(document, is_final=True))
        except asyncio.CancelledError:
            if self._opened.runs_since_sweep > _MOST_RUNS_BETWEEN_SWEEPS:
                self._opened.sweep()
            raise
        result = self._report(ProjectFile(self._opened, paths[0]), is_final=True)
        self._opened.sweep()
        return result

    async def _let_older_jobs_end(self) -> None:
        """Otherwise typing faster than the compiler would build up a queue."""

        def is_idle() -> bool:
            done, jobs = self._checker.progress()
            return done == jobs

        if not await _until(is_idle, _STALE_JOB_SECONDS):
            self._checker.close()

    async def _check(self, document: ProjectFile) -> None:
        # What is at fault with no file to blame, such as "nothing to build", is the config's.
        self._diagnostics += (
            fault for fault in document.faults if fault.file or document.is_config
        )
        await self._check_units(document)
        if not self._readers[document.name] and (unit := document.alone()):
            document.candidates, document.reads = [unit], lambda _: True
            await self._check_units(document)
        readers = self._readers[document.name]
        # Outside a project, a Jinja file may as well be a web page's.
        is_ours = self._opened.is_real or ".wgsl" in document.name.lower()
        if document.is_code and is_ours and not readers:
            self._diagnostics.append(_why_unchecked(document))
        if document.is_code and not all(is_plain(unit.source) for unit in readers):
            inactive = InactiveLines(document)
            for unit in readers:
                inactive.add(self._checked[unit])
                await asyncio.sleep(0)
            self._diagnostics += inactive.diagnostics()

    async def _check_units(self, document: ProjectFile) -> None:
        # What failed before the edit is the most likely to fail again.
        suspects = self._publisher.failing_variants()
        queue = deque(sorted(document.spread(), key=lambda unit: unit.name not in suspects))
        readers = self._readers[document.name] = []
        started: deque[Started] = deque()
        shown: set[tuple[str | None, int | None]] = set()
        most_ahead = 2 * usable_cores()
        while queue or started:
            if started and (
                not queue or len(started) >= most_ahead or self._checker.is_done(started[0])
            ):
                await _until(partial(self._checker.is_done, started[0]))
                checked = self._checker.wait(started.popleft())
                self._checked[checked.unit] = checked
                errors = {(d.file, d.line) for d in checked.diagnostics if d.severity == "error"}
                is_waiting = self._publisher.is_waiting(document.path)
                if is_waiting and len(queue) > _FEW_UNITS and not errors <= shown:
                    shown |= errors
                    part = self._report(document, is_final=False)
                    self._publisher.show_early(document.path, part, is_final=False)
            elif document.reads(unit := queue.popleft()):
                readers.append(unit)
                if unit not in self._checked:
                    started += self._checker.start([unit])
            await asyncio.sleep(0)
        # In a build's order, so that the same variant speaks for the others.
        reading = set(readers)
        readers[:] = (unit for unit in document.candidates if unit in reading)

    def _report(self, document: ProjectFile, is_final: bool) -> ByPath:
        """All that is known so far. What has no place of its own is shown in `document`."""
        units = dict.fromkeys(unit for readers in self._readers.values() for unit in readers)
        checked = [self._checked[unit] for unit in units if unit in self._checked]
        faults = [fault for result in checked for fault in result.diagnostics]
        if project := self._opened.project:
            shaders = [result.shader for result in checked if result.shader and result.compiles]
            faults += check_whole_groups(self._opened.db, project, shaders)
        report = self._opened.workspace.report([*self._diagnostics, *faults])
        sources = {result.unit.name: result.unit.file for result in checked}
        by_source: dict[str | None, list[Unit]] = {}
        for result in checked:
            by_source.setdefault(result.unit.file, []).append(result.unit)
        by_path: dict[str, list[types.Diagnostic]] = {}
        for fault in (*report.diagnostics, *report.notes):
            file = fault.file or document.name
            if fault.code == "unlisted" and not fault.line and self._readers.get(file):
                continue  # a build passes over this file, but it has just been checked alone
            peers = self._readers.get(file) or by_source.get(sources.get(fault.kernel or ""), [])
            converted = convert(fault, file, self._places, peers, is_final)
            by_path.setdefault(self._places.path(file), []).append(converted)
        return by_path


def _why_unchecked(document: ProjectFile) -> Diagnostic:
    """Why a file was not checked. With no message, it would seem to have passed."""
    for fault in document.faults:
        if fault.severity == "error" and fault.file:
            message = f"this file is not checked, and {fault.file} has an error"
            warning = Diagnostic("warning", "unchecked", message, document.name)
            return warning.with_related(fault.message, Span(fault.file, fault.line, fault.column))
    message = "no variant reads this file, so it is not checked"
    hint = f"give it variants in {CONFIG_NAME}, or include it in a file that has some"
    return Diagnostic("note", "unchecked", message, document.name, hint=hint)


async def _until(is_true: Callable[[], bool], seconds: float = float("inf")) -> bool:
    """Polls, more slowly as time passes. A thread that waited could not be cancelled."""
    start = time.monotonic()
    while not is_true():
        waited = time.monotonic() - start
        if waited > seconds:
            return False
        await asyncio.sleep(min(max(waited / 20, 0.0005), 0.05))
    return True
