"""Real Vite, webpack and esbuild, run on a folder."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import needs
from support.live_watcher import PATIENCE, eventually

BUNDLERS = ("vite@8.4.5", "webpack@5.114.2", "esbuild@0.28.2")


def node_modules():
    return needs.npm_packages(*BUNDLERS) / "node_modules"


def typescript_errors(folder):
    """The file and line of each error in app.mts, or in the types that it imports."""
    tsc = needs.npm_packages(*needs.TYPESCRIPT) / "node_modules/typescript/bin/tsc"
    options = "--strict --noEmit --skipDefaultLibCheck --module nodenext --lib es2022 app.mts"
    command = [needs.program("node", "nodejs"), tsc, *options.split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return [line.partition(",")[0] for line in done.stdout.splitlines() if " error " in line]


def _vite(*arguments):
    """The command and its environment, in which the plugin finds this `wgslbuild`."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [needs.program("node", "nodejs"), node_modules() / "vite/bin/vite.js", *arguments]
    return {"args": command, "env": {**os.environ, "PATH": path, "NO_COLOR": "1"}}


def vite_build(folder, *arguments):
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    return subprocess.run(**_vite("build", *arguments), cwd=folder, timeout=300, **output)


@contextlib.contextmanager
def vite_running(folder, *arguments):
    """Vite's process, with a function `log`."""
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(
            **_vite(*arguments),
            cwd=folder,
            stdin=subprocess.PIPE,  # Vite stops when its input ends
            stdout=log,
            stderr=log,
        )
        process.log = lambda: Path(log.name).read_text(encoding="utf-8")
        try:
            yield process
        finally:
            process.send_signal(signal.SIGTERM)
            process.communicate(timeout=PATIENCE)


@contextlib.contextmanager
def vite_dev(folder):
    """The dev server's process, with its `url`."""
    with vite_running(folder, "--host", "127.0.0.1", "--port", "0") as process:

        def url():
            assert process.poll() is None, process.log()
            return re.search(r"Local: +(\S+)\n", process.log())

        process.url = eventually(url)[1]
        yield process
