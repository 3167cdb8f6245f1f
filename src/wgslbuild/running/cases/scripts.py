"""Runs the user's Python, both case files and references, in a child process."""

import os
import pickle
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from wgslbuild.base.child import Child, ChildEnded
from wgslbuild.base.diagnostics import InputError
from wgslbuild.inputs.db.files import Files
from wgslbuild.inputs.project.options import Options

# The child keeps the time limit itself, so that it can say where it was. This is for when it
# cannot, and for starting up.
_GRACE_SECONDS = 15.0
_REFERENCE_SECONDS = 120.0
_PRINTED_LINES = 20


class Scripts:
    """Calls the user's functions, and raises `InputError` at the line of a failure. Close it."""

    def __init__(self, files: Files, timeout: float = Options.timeout) -> None:
        self.printed = ""
        """The end of what the last call printed."""
        self._files = files
        self._timeout = timeout
        self._child: Child | None = None
        self._folder = ""
        self._hung: dict[tuple[str | None, str], InputError] = {}

    def list_cases(self, path: str) -> list[tuple[str, int | None, list[str]]]:
        """The name, line and required arguments of each `test_` and `bench_` function."""
        return list(self._ask("list", path, (), None))

    def call_case(
        self, path: str, name: str, arguments: Mapping[str, Any], line: int | None
    ) -> Any:
        if (path, name) in self._hung:  # each variant would take as long to fail
            raise self._hung[path, name]
        return self._ask("case", path, (name, arguments), line)

    def call_reference(self, path: str | None, *arguments: Any) -> Any:
        """Asks the reference in the file at `path`, or onnxruntime if that is `None`."""
        return self._ask("reference", path, arguments, None)

    def close(self) -> None:
        if self._child:
            self._child.close()
        self._child = None

    def _ask(
        self, task: str, path: str | None, arguments: tuple[Any, ...], line: int | None
    ) -> Any:
        # Two folders may each have a helper module of the same name.
        if (folder := os.path.dirname(path or "")) != self._folder:
            self.close()
        self._child = self._child or Child("wgslbuild.running.cases.script_worker")
        self._folder = folder
        seconds = _REFERENCE_SECONDS if task == "reference" else self._timeout
        self._child.send(pickle.dumps((task, path, arguments, seconds)))
        try:
            status, answer, at, self.printed, read = self._child.receive(seconds + _GRACE_SECONDS)
            self._files.read_by_scripts.update(read)
        except ChildEnded as ended:
            status = "hung" if "no answer" in str(ended) else "crashed"
            answer, at, self.printed = f"it {ended}", None, ""
        if status == "done":
            return pickle.loads(answer)
        if status != "error":
            self.close()
        error = InputError(
            f"the {'reference' if task == 'reference' else 'case file'} failed: {answer}",
            file=path and self._files.display(path),
            line=at or line,
            hint="--timeout gives it longer" if status == "hung" and task != "reference" else None,
        )
        error.diagnostics = [replace(error.diagnostics[0], notes=printed_notes(self.printed))]
        if status == "hung" and task == "case":
            self._hung[path, arguments[0]] = error
        raise error


def printed_notes(printed: str) -> tuple[str, ...]:
    lines = printed.splitlines()
    shown = ["...", *lines[-_PRINTED_LINES:]] if len(lines) > _PRINTED_LINES else lines
    return tuple(f"printed: {line}" for line in shown)
