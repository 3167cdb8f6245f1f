"""Recording a Node or Python program. Both recorders wait in its environment for WebGPU to load."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence

from wgslbuild.base.diagnostics import ConfigError, Diagnostic
from wgslbuild.base.process_tree import process_tree
from wgslbuild.base.writing import write_atomically
from wgslbuild.running.capture.recording.settings import HOOKS, Settings

_SECONDS_TO_STOP = 2


def record_command(
    command: Sequence[str], settings: Settings, seconds: float | None, output_to_stderr: bool
) -> list[Diagnostic]:
    """Returns what went wrong with the program."""
    if not (program := shutil.which(command[0])):
        raise ConfigError(f"there is no program '{command[0]}'", hint="check its name and the PATH")
    with tempfile.TemporaryDirectory(prefix="wgslbuild-") as scratch:
        hook = os.path.join(scratch, "recorder.cjs")
        write_atomically(hook, settings.script("node.js").encode())
        preload = f"--require {json.dumps(hook, ensure_ascii=False)}"
        environment = {
            **os.environ,
            "NODE_OPTIONS": f"{preload} {os.environ.get('NODE_OPTIONS', '')}",
            "PYTHONPATH": os.pathsep.join(filter(None, (str(HOOKS), os.environ.get("PYTHONPATH")))),
            "WGSLBUILD_RECORDING": settings.to_json(),
        }
        stdout = sys.stderr if output_to_stderr else None
        with contextlib.ExitStack() as stack:
            try:
                tree = process_tree([program, *command[1:]], env=environment, stdout=stdout)
                process = stack.enter_context(tree)
            except OSError as error:
                raise ConfigError(f"cannot run '{command[0]}': {error.strerror}") from None
            try:
                status = process.wait(seconds)
            except subprocess.TimeoutExpired:
                _interrupt(process)
                return [Diagnostic("note", "application", f"it was stopped after {seconds:g} s")]
            except KeyboardInterrupt:
                _interrupt(process)
                raise
            finally:
                # What it left running would go on writing to the capture.
                _signal_all(process, "SIGKILL")
    if not status:
        return []
    how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
    hint = "what it did until then was recorded and checked"
    return [Diagnostic("error", "application", f"'{command[0]}' {how}", hint=hint)]


def _signal_all(process: "subprocess.Popen[bytes]", name: str) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, getattr(signal, name))


def _interrupt(process: "subprocess.Popen[bytes]") -> None:
    """It has a session of its own, so the terminal's Ctrl-C does not reach it."""
    _signal_all(process, "SIGINT")
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_SECONDS_TO_STOP)
