"""Show which engines and adapters work on this machine, and what to install for the rest."""

import argparse
import contextlib
import os
import platform
import re
from collections.abc import Iterator
from typing import Any

from wgslbuild import __version__
from wgslbuild.base.diagnostics import Diagnostic, UnavailableError
from wgslbuild.base.report import Report
from wgslbuild.base.writing import write_atomically
from wgslbuild.building.engines.adapters import list_adapters
from wgslbuild.building.engines.engine import KINDS, Engine
from wgslbuild.building.engines.protocol import INSTALL_HINT
from wgslbuild.building.workspace import Workspace
from wgslbuild.cli import flags
from wgslbuild.cli.output import finish
from wgslbuild.inputs.db.tool import package_version
from wgslbuild.inputs.project.adapter_file import adapter_json
from wgslbuild.inputs.project.options import ENGINE_CHOICES
from wgslbuild.running.executors.executor import Executor
from wgslbuild.running.executors.protocol import DeviceFault

_ROLES = {"dawn": "Chrome's compiler, the judge", "naga": "Firefox's compiler, a second opinion"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--save-profile",
        metavar="FILE",
        help="write the first adapter's features and limits as JSON, for use as a device profile",
    )
    parser.add_argument("--engine", choices=ENGINE_CHOICES, help="all: fail unless both work")
    flags.add_project(parser, paths=False)
    flags.add_output(parser)


def run(args: argparse.Namespace) -> int:
    engines, faults = [], []
    with Workspace(flags.options_from(args), keep_cache=False) as workspace:
        for engine in workspace.checker.engines:
            engines.append(status := _status(engine, args.verbose))
            if engine.required and "reason" in status:
                message = f"{engine.name} cannot run: {status['reason']}"
                faults.append(Diagnostic("error", "unavailable", message, hint=status["fix"]))
    adapters = list_adapters()
    lines = list(_describe(engines, adapters))
    if adapters and any(engine["name"] == "dawn" and "adapter" in engine for engine in engines):
        lines += _dawn_refusal(adapters)
    if args.save_profile:
        if not adapters:
            raise UnavailableError("there is no adapter to save", hint=INSTALL_HINT)
        text = adapter_json(adapters[0]["features"], adapters[0]["limits"])
        write_atomically(os.path.join(args.project or "", args.save_profile), text.encode())
        lines.append(f"wrote {args.save_profile}; use it with --profile {args.save_profile}")
    report = Report(faults, engines=engines, details={"adapters": adapters})
    return finish(report, args, "\n".join(lines) + "\n")


def _status(engine: Engine, verbose: bool) -> dict[str, Any]:
    package = KINDS[engine.name].package
    status = {"name": engine.name, "status": "ran", "version": package_version(package)}
    hello, log = engine.probe()
    if verbose and log:
        status["log"] = "\n".join(log)
    if "adapter" in hello:
        return {**status, "adapter": hello["adapter"]}
    reinstall = f"install wgslbuild again, which brings the {package} that it needs"
    fix = INSTALL_HINT if hello["unavailable"] == "no adapter" else reinstall
    return {**status, "status": "unavailable", "reason": hello["unavailable"], "fix": fix}


def _dawn_refusal(adapters: list[dict[str, Any]]) -> Iterator[str]:
    """The adapters are those that naga sees, and Dawn asks more of a driver."""
    with contextlib.closing(Executor("dawn", None)) as gpu:
        try:
            gpu.open()
        except DeviceFault:
            yield "  Dawn refuses these adapters, so it checks kernels here but cannot run them"
        else:
            return
    for adapter in adapters:
        mesa = re.match(r"Mesa (\d+)", adapter["driver"])
        if mesa and adapter["name"].startswith("llvmpipe") and int(mesa[1]) <= 22:
            yield f"    Dawn refuses lavapipe {mesa[1]}; it runs on lavapipe 26"
    yield "    fix: install a newer driver, or run kernels with --engine naga"


def _describe(engines: list[dict[str, Any]], adapters: list[dict[str, Any]]) -> Iterator[str]:
    system = f"{platform.system()} {platform.machine()}"
    yield f"wgslbuild {__version__}, Python {platform.python_version()}, {system}\n\nEngines"
    for engine in engines:
        name = engine["name"]
        version = engine["version"] or "is not installed"
        yield f"  {name}: {_ROLES[name]} ({KINDS[name].package} {version})"
        if "reason" in engine:
            yield f"    unavailable: {engine['reason']}\n    fix: {engine['fix']}"
        else:
            yield f"    ready, on {engine['adapter']}"
        yield from (f"    printed: {line}" for line in engine.get("log", "").splitlines())
    yield "\nAdapters, for 'wgslbuild test' and 'wgslbuild bench'"
    for adapter in adapters:
        yield f"  {adapter['name']}: {adapter['kind']}, {adapter['backend']}, {adapter['driver']}"
        offers = (
            f"{label} {'yes' if feature in adapter['features'] else 'no'}"
            for label, feature in (("f16", "shader-f16"), ("subgroups", "subgroup"))
        )
        storage = adapter["limits"]["max-compute-workgroup-storage-size"]
        yield f"    {', '.join(offers)}, {storage} bytes of workgroup storage"
    if not adapters:
        yield f"  none\n    fix: {INSTALL_HINT}"
