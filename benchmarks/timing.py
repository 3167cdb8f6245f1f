"""Timing whole processes, and printing each figure beside its baseline and its target."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

INSTALL = ContextVar("install", default=Path(sys.executable).parent)
"""The folder of the command that is being timed."""


@contextlib.contextmanager
def using(install: Path) -> Iterator[None]:
    token = INSTALL.set(install)
    try:
        yield
    finally:
        INSTALL.reset(token)


@contextlib.contextmanager
def two_cores() -> Iterator[None]:
    """Holds every process that is started to two cores, on systems that can."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:2])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def command() -> str:
    return str(INSTALL.get() / "wgslbuild")


class Run(NamedTuple):
    seconds: float
    peak_megabytes: float
    """Of the largest process."""
    out: str


def timed(arguments: Sequence[str | Path], cwd: Path | None = None) -> Run:
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        start = time.perf_counter()
        process = subprocess.Popen(arguments, cwd=cwd, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            sys.exit(f"{arguments} failed:\n{(out.read() + err.read()).decode()[-2000:]}")
        kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
        return Run(seconds, kilobytes / 1024, out.read().decode())


def build(project: Path, *flags: str | Path, expect: dict[str, Any]) -> Run:
    """One build, which must report the `counts` that make it the work being measured."""
    run = timed([command(), "build", "--json", *flags], project)
    report = json.loads(run.out)
    counts = report["counts"]
    if any(engine["status"] == "unavailable" for engine in report["engines"]):
        sys.exit(f"the default engines need an adapter, and the build had {report['engines']}")
    if any(counts[name] != value for name, value in expect.items()):
        sys.exit(f"expected {expect}, and the build reported {counts}")
    return run


class Paired(NamedTuple):
    ours: float
    baseline: float
    ratio: float
    """The median of each pair's ratio, which a slow moment on the machine affects least."""


def paired(ours: Callable[[], float], baseline: Callable[[], float], runs: int) -> Paired:
    pairs = [(ours(), baseline()) for _ in range(runs)]
    first, second = zip(*pairs, strict=True)
    ratio = statistics.median(a / b for a, b in pairs)
    return Paired(statistics.median(first), statistics.median(second), ratio)


def print_head() -> None:
    print(f"{'':<52}{'ours':>10}{'baseline':>11}{'ratio':>8}{'target':>8}")


def print_row(label: str, result: Paired, target: float, goal: float | None = None) -> None:
    times = f"{result.ours * 1000:>7.0f} ms{result.baseline * 1000:>8.0f} ms"
    verdict = "met" if result.ratio <= target else "MISSED"
    verdict += f", goal {goal:g} {'met' if result.ratio <= goal else 'missed'}" if goal else ""
    print(f"{label:<52}{times}{result.ratio:>8.3f}{target:>8g}  {verdict}", flush=True)


def print_amount(label: str, amount: float, unit: str, target: float) -> None:
    verdict = "met" if amount <= target else "MISSED"
    print(f"{label:<52}{amount:>7.1f} {unit:<21}{target:>8g}  {verdict}", flush=True)
