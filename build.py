#!/usr/bin/env python3
"""`python3 build.py ARGS` is `wgslbuild ARGS`, run from this checkout's .venv.

The first run creates that environment, and a change of dependencies updates it.
"""

from __future__ import annotations

import os
import sys

ROOT = os.path.dirname(os.path.abspath(__file__))
VENV = os.path.join(ROOT, ".venv")
PYTHON = os.path.join(VENV, *(("Scripts", "python.exe") if os.name == "nt" else ("bin", "python")))
PINS = os.path.join(ROOT, "requirements-dev.txt")
OLDEST_PYTHON = (3, 11)
COULD_NOT_RUN = 3


def set_up(development: bool = False) -> None:
    """Make .venv current. `development` adds what the tests need."""
    mark = os.path.join(VENV, "installed-dev" if development else "installed")
    # An environment holds absolute paths, so a checkout that has moved needs it made again.
    wanted = os.fsencode(ROOT) + _read(PINS) + _read(os.path.join(ROOT, "pyproject.toml"))
    if os.path.exists(PYTHON) and _read(mark) == wanted:
        return
    if sys.version_info < OLDEST_PYTHON:
        _give_up("wgslbuild needs Python 3.11 or later; run this script with one")
    print("Setting up .venv ...", file=sys.stderr)
    _run([sys.executable, "-m", "venv", VENV], "on Debian and Ubuntu, install python3-venv")
    install = ["install", "--quiet", "-r" if development else "-c", PINS, "-e", ROOT]
    _run([PYTHON, "-m", "pip", *install], "check the network and pip's message above")
    # pip compiles what it copies, but not an editable install.
    _run([PYTHON, "-m", "compileall", "-q", os.path.join(ROOT, "src")], "see the message above")
    for path in {mark, os.path.join(VENV, "installed")}:
        with open(path, "wb") as stream:
            stream.write(wanted)


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as stream:
            return stream.read()
    except FileNotFoundError:
        return b""


def _run(command: list[str], advice: str) -> None:
    import subprocess

    # Standard output may be a JSON report.
    if subprocess.call(command, stdout=sys.stderr):
        _give_up(f"could not set up .venv: '{command[2]}' failed; {advice}")


def _give_up(message: str) -> None:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(COULD_NOT_RUN)


def main() -> None:
    set_up()
    command = [PYTHON, "-P", "-m", "wgslbuild", *sys.argv[1:]]
    if os.name == "nt":  # its `exec` returns to the shell at once
        import subprocess

        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)


if __name__ == "__main__":
    main()
