"""The flags that commands share, and the `Options` that they add up to."""

import argparse
import re
from typing import Any

from wgslbuild.inputs.project.options import ENGINE_CHOICES, PATH_NAMES, Options

_PATH_HELP = {
    "kernels": "plain WGSL and packages (default: kernels)",
    "templates": "templates (default: templates)",
    "registry": "a Doppler registry that names the entries to build",
    "out": "generated files (default: out)",
    "digests": "digest tables and the lock file (default: digests)",
    "cache": "the local cache (default: .wgslbuild)",
}


def add_project(parser: argparse.ArgumentParser, paths: bool = True) -> None:
    about = "The paths that follow -C here are relative to it." if paths else None
    group = parser.add_argument_group("project", about)
    group.add_argument("-C", dest="project", metavar="DIR", help="the project (default: here)")
    for name in PATH_NAMES if paths else ():
        metavar = "FILE" if name == "registry" else "DIR"
        group.add_argument(f"--{name}", dest=f"{name}_path", metavar=metavar, help=_PATH_HELP[name])


def add_checking(parser: argparse.ArgumentParser, simulator: bool = False) -> None:
    group = parser.add_argument_group("checking")
    engines = "auto (default): Dawn, and naga if it has an adapter; all: fail without both"
    if simulator:
        engines += "; both add the simulator's warnings; sim: the simulator alone, with errors"
    choices = (*ENGINE_CHOICES, "sim") if simulator else ENGINE_CHOICES
    group.add_argument("--engine", choices=choices, help=engines)
    group.add_argument(
        "--profile",
        dest="profiles",
        action="append",
        metavar="NAME",
        help="a device that every kernel must fit: a name, or an adapter's .json (repeatable)",
    )
    group.add_argument("--strict", action="store_true", help="warnings fail too")
    group.add_argument(
        "-j", "--jobs", type=_count, metavar="N", help="processes for each engine (default: cores)"
    )
    group.add_argument(
        "--timeout", type=seconds, metavar="SECONDS", help="time allowed a kernel (default: 30)"
    )


def add_sharing(parser: argparse.ArgumentParser, shard: bool = True) -> None:
    group = parser.add_argument_group("sharing work")
    group.add_argument(
        "--remote-cache",
        metavar="URL",
        help="an HTTP cache that a team shares; its token goes in WGSLBUILD_CACHE_TOKEN",
    )
    group.add_argument("--remote-read-only", action="store_true", help="never write to that cache")
    if shard:
        group.add_argument(
            "--shard",
            type=_shard,
            metavar="I/N",
            help="do part I of N of the work; write no output",
        )


def add_coverage(parser: argparse.ArgumentParser, what: str) -> None:
    group = parser.add_argument_group("coverage")
    group.add_argument("--coverage", action="store_true", help=f"warn of {what}")
    group.add_argument("--lcov", metavar="FILE", help="write each line's count in lcov's format")


def add_output(parser: argparse.ArgumentParser, for_ci: bool = False) -> None:
    """`for_ci` is for a command that prints only through `output.finish` unless it is `text`."""
    group = parser.add_argument_group("output")
    forms = group.add_mutually_exclusive_group()
    forms.add_argument("--json", action="store_true", help="print a JSON report and nothing else")
    if for_ci:
        forms.add_argument(
            "--format",
            choices=("text", "github", "sarif"),
            help="print diagnostics as text (default), GitHub annotations or SARIF",
        )
    group.add_argument(
        "-v", "--verbose", action="store_true", help="show notes, and what the engines printed"
    )


def options_from(args: argparse.Namespace, **fixed: Any) -> Options:
    """A flag that the command lacks, or that was not given, keeps its default."""
    given = {name: value for name, value in vars(args).items() if value is not None}
    chosen = {name: given[name] for name in Options.__dataclass_fields__ if name in given}
    chosen["paths"] = {n: given[f"{n}_path"] for n in PATH_NAMES if f"{n}_path" in given}
    chosen["profiles"] = tuple(chosen.get("profiles", ()))
    if chosen.get("engine") == "sim":  # it compiles nothing, so Dawn still judges the WGSL
        chosen["engine"] = "dawn"
    return Options(**chosen | fixed)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def seconds(text: str) -> float:
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text) or not 0 < float(text) < 1e6:
        raise argparse.ArgumentTypeError(
            f"'{text}' is not a number of seconds between 0 and 1000000"
        )
    return float(text)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"'{text}' is not I/N with I from 1 to N, such as 2/4")
    return int(match[1]), int(match[2])
