"""Asks case files for their cases, in a child process."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from wgslbuild.base.child import Child, ChildEnded
from wgslbuild.base.diagnostics import InputError, suggest
from wgslbuild.inputs.db.files import Files
from wgslbuild.running.kernel_cases.values import decode

# The child keeps the time limit itself, so that it can say where it was. This is for when it
# cannot, and for starting up.
_GRACE_SECONDS = 15.0


class CaseFunction(NamedTuple):
    path: str
    name: str
    line: int | None
    arguments: tuple[str, ...]


class CaseFiles:
    """Its methods raise `InputError` at the file's line. Close it when the run ends."""

    def __init__(self, files: Files, timeout: float) -> None:
        self._files = files
        self._timeout = timeout
        self._child: Child | None = None
        self._folder = ""
        self._hung: dict[CaseFunction, InputError] = {}

    def functions(self, path: str) -> list[CaseFunction]:
        """Those whose names start with `test_` or `bench_`."""
        listed = self._ask(CaseFunction(path, "", None, ()), {})
        return [
            CaseFunction(path, name, line, tuple(arguments)) for name, line, arguments in listed
        ]

    def call(self, function: CaseFunction, offered: Mapping[str, Any]) -> Any:
        """It gets those of `offered` that it takes."""
        for name in function.arguments:
            if name not in offered:
                raise InputError(
                    f"it takes '{name}', and a case may take only: {', '.join(offered)}",
                    hint=suggest(name, offered) or f"a parameter is read as params['{name}']",
                )
        if function in self._hung:  # each variant would take as long to fail
            raise self._hung[function]
        return decode(self._ask(function, {name: offered[name] for name in function.arguments}))

    def close(self) -> None:
        if self._child:
            self._child.close()
        self._child = None

    def _ask(self, function: CaseFunction, arguments: dict[str, Any]) -> Any:
        # Two folders may each have a helper module of the same name.
        if (folder := os.path.dirname(function.path)) != self._folder:
            self.close()
        self._child = self._child or Child("wgslbuild.running.kernel_cases.worker")
        self._folder = folder
        self._child.send((function.path, function.name, arguments, self._timeout))
        try:
            status, answer, line = self._child.receive(self._timeout + _GRACE_SECONDS)
        except ChildEnded as ended:
            status, answer, line = "hung" if "no answer" in str(ended) else "", f"it {ended}", None
        if status == "done":
            return answer
        error = InputError(
            f"the case file failed: {answer}",
            file=self._files.display(function.path),
            line=line or function.line,
            hint="--timeout gives it longer" if status == "hung" else None,
        )
        if status == "hung":
            self._hung[function] = error
        if status != "error":
            self.close()
        raise error
