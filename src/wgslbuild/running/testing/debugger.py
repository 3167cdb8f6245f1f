"""`--print`, `--counters` and `--dump`: a close look at one case on one variant."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wgslbuild.base.diagnostics import ConfigError, Diagnostic, UnavailableError, WgslbuildError
from wgslbuild.building.units.shader import Shader, shader_of
from wgslbuild.inputs.db.query import Database
from wgslbuild.running.cases.case import Trial
from wgslbuild.running.testing import costs
from wgslbuild.running.testing.dump import write_dump
from wgslbuild.running.testing.results import Result
from wgslbuild.running.testing.summary import Run

Line = tuple[str | None, int]
"""A line of a source. With no file, it is of the kernel's own."""


@dataclass
class Debugger:
    """A session asks it what the simulator should observe, and shows it each result."""

    db: Database
    lines: Sequence[Line]
    invocation: tuple[int, int, int]
    counters: bool
    dump: str | None

    def __post_init__(self) -> None:
        self._printed: dict[tuple[int, int], tuple[str, int]] = {}
        """For each module's index and line of WGSL to print, its file and line."""
        self._watched: Trial | None = None
        self._results: list[Result] = []
        self._observed: Result | None = None
        self._dumped: tuple[Result, Trial] | None = None

    def observe(self, trial: Trial) -> dict[str, Any]:
        """Says what the simulator should observe, in the first variant that has the lines."""
        if self._watched or not (self.lines or self.counters):
            return {}
        self._printed = dict(self._rendered_lines(trial))
        if self.lines and not self._printed:
            return {}
        self._watched = trial
        prints = {"lines": list(self._printed), "invocation": self.invocation}
        wanted = {"prints": self.lines and prints, "counters": self.counters}
        return {name: setting for name, setting in wanted.items() if setting}

    def _shaders(self, trial: Trial) -> list[Shader]:
        return [shader_of(self.db, trial.units[module.code]) for module in trial.program.modules]

    def _rendered_lines(self, trial: Trial) -> Iterator[tuple[tuple[int, int], tuple[str, int]]]:
        for index, shader in enumerate(self._shaders(trial) if self.lines else ()):
            for number, text in enumerate(shader.text.split("\n"), 1):
                span = shader.span(number, len(text) - len(text.lstrip()) + 1)
                for file, line in self.lines if text.strip() else ():
                    if line == span.line and self._names(file or shader.unit.file, span.file):
                        yield (index, number), (span.file, line)

    def _names(self, given: str, file: str) -> bool:
        """Tells whether `given` names the file. The end of its path is enough."""
        given = given.replace("\\", "/")
        whole = self.db.files.display(os.path.abspath(given))
        return file == whole or f"/{file}".endswith(f"/{given}")

    def saw(self, result: Result, trial: Trial | None) -> None:
        self._results.append(result)
        if result.observed:
            self._observed = result
        # The dump is of the first result with wrong numbers, or else of the first.
        kept = self._dumped and (self._dumped[0].failure or not result.failure)
        if self.dump and trial and result.outputs and not kept:
            self._dumped = result, trial

    def report(self, run: Run) -> None:
        """Adds `prints`, `counters` and `costs`, and writes the dump."""
        for step in (self._report_observed, self._write_dump):
            try:
                step(run)
            except WgslbuildError as error:  # the report still holds the case's own findings
                run.diagnostics += error.diagnostics
        variants = {result.variant for result in self._results if result.status != "skipped"}
        shown = self._observed or (self._dumped and self._dumped[0])
        if shown and len(variants) > 1:
            message = f"this shows {shown.variant}, one of {len(variants)} variants"
            hint = "choose one with --variant"
            run.diagnostics.append(Diagnostic("note", "skipped", message, hint=hint))

    def _report_observed(self, run: Run) -> None:
        simulated = [result for result in self._results if result.is_simulated]
        if not (self.lines or self.counters) or (run.has_errors and not simulated):
            return
        if self.lines and not self._printed and any(result.executed for result in simulated):
            named = ", ".join(f"{file}:{line}" if file else str(line) for file, line in self.lines)
            hint = "write FILE:LINE for a line of an included file"
            raise ConfigError(f"--print {named}: no shader here has code from there", hint=hint)
        if not (self._observed and self._watched):
            if all(result.status == "skipped" for result in simulated):
                reason = "".join(f": {result.message}" for result in simulated[:1])
                raise UnavailableError(f"there is nothing to show, as it was not simulated{reason}")
            return
        observed, shaders = self._observed.observed, self._shaders(self._watched)
        if self.counters:
            costs.report(observed["counters"], shaders, run)
        if self.lines:
            self._report_prints(observed["prints"], shaders, run)

    def _report_prints(self, seen: Mapping[str, Any], shaders: list[Shader], run: Run) -> None:
        invocation = ",".join(map(str, self.invocation))
        if not seen["dispatched"]:
            raise ConfigError(f"--invocation {invocation}: no invocation has this global id")
        prints = run.details["prints"] = []
        for shown in seen["prints"]:
            module, (_, end, first) = shown["module"], shown["span"]
            lines = range(first, shaders[module].lines.position(end)[0] + 1)
            file, line = next(filter(None, (self._printed.get((module, n)) for n in lines)))
            prints.append({"file": file, "line": line, "values": shown["values"]})
        if not prints or seen["count"] > len(prints):
            message = f"invocation {invocation} never ran a statement on that line"
            if prints:
                message = f"only the first {len(prints):,} of {seen['count']:,} prints are shown"
            run.diagnostics.append(Diagnostic("note", "skipped", message))

    def _write_dump(self, run: Run) -> None:
        if self.dump and self._dumped:
            write_dump(self.db, self.dump, *self._dumped)
            run.details["dump"] = self.dump
        elif self.dump and not run.has_errors:
            raise UnavailableError("there is nothing to dump, as no engine ran the case")
