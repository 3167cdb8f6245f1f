"""For a wrong number: the line and invocation that wrote it, and a command to see their values."""

import os
import shlex
from collections.abc import Sequence
from typing import Any

from wgslbuild.building.units.shader import shader_of
from wgslbuild.building.workspace import Workspace
from wgslbuild.inputs.db.files import is_within
from wgslbuild.running.cases import kernels
from wgslbuild.running.cases.case import Trial
from wgslbuild.running.cases.json_file import JsonCase
from wgslbuild.running.cases.python_file import PythonCase
from wgslbuild.running.testing.results import LastWrite, Result


def last_write(
    workspace: Workspace, result: Result, trial: Trial, seen: Any, command: Sequence[str] | None
) -> LastWrite:
    """`seen` is what the simulator observed. `command` runs the case, and by default is `test`."""
    shader = shader_of(workspace.db, trial.units[trial.program.modules[seen["module"]].code])
    start, end, _ = seen["span"]
    span = shader.span(*shader.lines.position(start), end - start)
    invocation = ",".join(map(str, seen["invocation"])).removesuffix(",0").removesuffix(",0")
    message = f"on the simulator, invocation {invocation} last wrote `{seen['element']}` here"
    if not (words := list(command or _test_command(workspace, result))) or span.line is None:
        return LastWrite(span, message, None)
    options = workspace.options
    if os.path.abspath(options.project) != os.getcwd():
        words += "-C", options.project
    words += (word for name, path in options.paths.items() for word in (f"--{name}", path))
    words += (word for profile in options.profiles for word in ("--profile", profile))
    words += "--engine", "sim", "--print", f"{span.file}:{span.line}", "--invocation", invocation
    return LastWrite(span, message, f"see its values with: wgslbuild {shlex.join(words)}")


def _test_command(workspace: Workspace, result: Result) -> list[str]:
    from wgslbuild.running.cases.package import PackageCase  # it is slow to load

    case, files = result.case, workspace.db.files
    path = files.path(case.file)
    if isinstance(case, PackageCase):
        words = [_from_here(os.path.dirname(path))]
    elif isinstance(case, PythonCase | JsonCase):
        tables = [t for t in workspace.project.config.kernels_with_cases if t.name == case.suite]
        is_own = any(kernels.case_file(workspace, table) == path for table in tables)
        words = [case.suite] if is_own else [case.suite, "--case", _from_here(path)]
    else:
        return []
    return ["test", *words, "--case", case.name, "--variant", result.variant or "*"]


def _from_here(path: str) -> str:
    return os.path.relpath(path) if is_within(path, os.getcwd()) else path
