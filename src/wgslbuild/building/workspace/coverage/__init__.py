"""What was never checked: lines that nothing renders or runs, and parameters that nothing reads."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import replace
from functools import cached_property

from wgslbuild.base.diagnostics import Diagnostic, InputError, WgslbuildError
from wgslbuild.base.writing import write_atomically
from wgslbuild.building.units.shader import Shader, shader_of
from wgslbuild.building.units.unit import Unit
from wgslbuild.building.workspace import Workspace
from wgslbuild.building.workspace.coverage.executed import executed_lines
from wgslbuild.building.workspace.coverage.parameters import unread_parameters
from wgslbuild.building.workspace.coverage.rendered import Counts, rendered_lines


class Coverage:
    """`executed` has the lines of WGSL that the simulator ran, if it was used at all."""

    def __init__(
        self,
        workspace: Workspace,
        units: Sequence[Unit],
        executed: Sequence[tuple[Unit, AbstractSet[int]]] | None = None,
    ) -> None:
        self._db = db = workspace.db
        self._is_asked_for = workspace.options.coverage
        self._executed = executed
        self._simulated = [(shader_of(db, unit), lines) for unit, lines in executed or ()]
        self._shaders: list[Shader] = []
        self._is_known = True
        """Not if a unit has no text, since it might have rendered any line."""
        for unit in units:
            try:
                self._shaders.append(shader_of(db, unit))
            except InputError:
                self._is_known = False

    @cached_property
    def _rendered(self) -> Counts:
        passes = (shader for shader, _ in self._simulated if shader.unit.origin == "pass")
        return rendered_lines(self._db, [*self._shaders, *passes])

    def diagnostics(self, unfinished: Collection[Unit] = ()) -> list[Diagnostic]:
        """Some cases of the `unfinished` units were not simulated, and might execute any line."""
        if not self._is_known:
            return []
        executed = executed_lines(self._simulated)
        partial = (shader for shader in self._shaders if executed and shader.unit in unfinished)
        for file in executed_lines((shader, frozenset()) for shader in partial):
            executed.pop(file, None)
        notes = [
            *_gaps(self._rendered, "no variant or case renders {}, so {} never compiled"),
            *unread_parameters(self._db, self._shaders),
            *_gaps(executed, "no case executes {}, so {} never tested"),
        ]
        return (
            [replace(note, severity="warning") for note in notes] if self._is_asked_for else notes
        )

    def write_lcov(self, path: str) -> list[Diagnostic]:
        """Gives what went wrong."""
        try:
            self._db.files.refuse_to_overwrite_input(os.path.abspath(path), "--lcov")
            write_atomically(path, self._lcov())
        except WgslbuildError as error:
            return error.diagnostics
        return []

    def _lcov(self) -> bytes:
        """A statement counts the shaders that executed it. Other lines count those that have it."""
        counts = {file: dict(lines) for file, lines in self._rendered.items()}
        if self._executed is not None:
            never_run = [(shader, frozenset[int]()) for shader in self._shaders]
            for file, lines in executed_lines([*self._simulated, *never_run]).items():
                counts.setdefault(file, {}).update(lines)
        records = []
        for file, lines in sorted(counts.items()):
            records += ["TN:", f"SF:{file}", *(f"DA:{n},{lines[n]}" for n in sorted(lines))]
            records += [f"LF:{len(lines)}", f"LH:{sum(map(bool, lines.values()))}", "end_of_record"]
        return "".join(f"{record}\n" for record in records).encode()


def _gaps(counts: Counts, message: str) -> Iterator[Diagnostic]:
    """One for each run of lines whose count is 0."""
    for file, lines in counts.items():
        for first, last in _runs(lines):
            words = (
                ("this line", "it was")
                if first == last
                else (f"lines {first} to {last}", "they were")
            )
            yield Diagnostic("note", "coverage", message.format(*words), file, first, end_line=last)


def _runs(counts: Mapping[int, int]) -> list[tuple[int, int]]:
    runs: list[tuple[int, int]] = []
    is_open = False
    for line, count in sorted(counts.items()):
        if not count:
            runs.append((runs.pop()[0] if is_open else line, line))
        is_open = not count
    return runs
