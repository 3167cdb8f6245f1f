"""Work on a Hub kernel package. DIR holds build/webgpu/, is that folder, or is under kernels/."""

import argparse
import dataclasses
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wgslbuild.base.diagnostics import Diagnostic, InputError, plural
from wgslbuild.base.document import JsonDocument
from wgslbuild.base.report import Report
from wgslbuild.cli import flags
from wgslbuild.cli.output import finish
from wgslbuild.inputs.db.files import Files, join
from wgslbuild.inputs.db.query import Database
from wgslbuild.packages.folder import METADATA, PackageFolder, find_folder, json_document
from wgslbuild.packages.hub.jsonlayout import format_json

if TYPE_CHECKING:
    from wgslbuild.inputs.project.project import Project


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    parsers = {}
    for action in (_verify, _check, _metadata, _plan):
        name = action.__name__.removeprefix("_")
        parsers[name] = own = actions.add_parser(
            name, help=action.__doc__, description=action.__doc__, allow_abbrev=False
        )
        own.set_defaults(action=action)
        own.add_argument("folder", type=Path, metavar="DIR", help="the package's folder")
        flags.add_project(own, paths=False)
        flags.add_output(own, for_ci=action in (_verify, _check))
    flags.add_checking(parsers["check"])
    for name in ("verify", "metadata", "plan"):
        parsers[name].add_argument("--strict", action="store_true", help="warnings fail too")
    parsers["metadata"].add_argument("--write", action="store_true", help="save it in the package")
    plan = parsers["plan"]
    plan.add_argument("--request", required=True, metavar="FILE", help="tensors and attributes")
    plan.add_argument("--device", metavar="FILE", help="features and limits (default: WebGPU's)")
    plan.add_argument("--variant", metavar="ID", help="plan this eligible variant, not the winner")


def run(args: argparse.Namespace) -> int:
    status: int = args.action(args)
    return status


def _open(args: argparse.Namespace) -> tuple[PackageFolder, "Project | None"]:
    """A folder under the project's kernels can use its templates. No other package can."""
    options = flags.options_from(args)
    db = Database(os.path.abspath(options.project))
    folder = find_folder(db, args.folder)
    if folder.is_published():
        return folder, None
    from wgslbuild.inputs.project.project import load_project

    project = load_project(db, options)
    folder = folder.in_project(project)
    return folder, project if folder.templates else None


def _print(document: Any) -> None:
    sys.stdout.buffer.write(format_json(document).encode())


def _verify(args: argparse.Namespace) -> int:
    """compare the files, the id and the variants map with metadata.json"""
    from wgslbuild.packages.publishing.verify import verify_package

    diagnostics, result = verify_package(
        find_folder(Database(os.path.abspath(args.project or ".")), args.folder)
    )
    report = Report(diagnostics, strict=args.strict, details={"package": result})
    return finish(report, args, f"{'ok' if report.ok else 'failed'}: {_verified(result)}\n")


def _verified(result: dict[str, Any]) -> str:
    states = {True: "matches", False: "differs", None: "is not checked"}
    faults = [f"{len(result[s])} {s}" for s in ("missing", "changed", "unlisted") if result[s]]
    files = f"{plural(result['files'], 'file')} listed, {', '.join(faults) or 'all match'}"
    identity, variants = states[result["idMatches"]], states[result["variantsMatch"]]
    return f"{result['id']}: {files}; the id {identity}; the variants map {variants}"


def _check(args: argparse.Namespace) -> int:
    """verify, then plan every case on each profile and compile what it reaches"""
    from wgslbuild.building.units.passes import package_units
    from wgslbuild.building.workspace import Workspace
    from wgslbuild.cli.progress import progress_bar
    from wgslbuild.cli.terminal import wants_colour
    from wgslbuild.cli.text import format_summary, strip_control_characters
    from wgslbuild.packages.publishing.verify import verify_package

    folder, project = _open(args)
    diagnostics: list[Diagnostic] = []
    result: dict[str, Any] = {}
    lines = []
    if folder.is_published():
        try:
            diagnostics, result = verify_package(folder)
            lines.append(_verified(result))
        except InputError as error:
            diagnostics = error.diagnostics
    workspace = Workspace(flags.options_from(args), keep_cache=project is not None)
    with workspace, progress_bar(workspace.progress):
        folder = PackageFolder(workspace.db, folder.path, folder.templates)
        package = package_units(workspace.db, workspace.begin(), folder)
        checked = workspace.findings(package.units)
        diagnostics = [
            *diagnostics,
            *package.diagnostics,
            *(d for unit in checked for d in unit.diagnostics),
        ]
        result |= package.summary
        shaders = result.get("shaders", 0)
        counts = {"entries": shaders, "packages": 1, "shaders": shaders}
        report = workspace.report(diagnostics, counts, {"package": result})
    if "cases" in result:
        lines.append(
            f"{plural(result['cases'], 'case')} on {', '.join(result['profiles'])}:"
            f" {plural(len(result['variants']), 'variant')}, {plural(shaders, 'distinct shader')}"
        )
    lines += (note.message for note in report.notes if note.code in ("unserved", "unreached"))
    summary = format_summary(report, wants_colour(sys.stdout), args.verbose)
    return finish(
        report, args, "".join(f"{strip_control_characters(line)}\n" for line in lines) + summary
    )


def _metadata(args: argparse.Namespace) -> int:
    """print the metadata.json that these files should have"""
    from wgslbuild.base.writing import write_atomically
    from wgslbuild.packages.publishing.contents import derive_metadata

    folder, project = _open(args)
    metadata, warnings = derive_metadata(folder, {"license": project and project.config.license})
    if not args.write:
        _print(metadata)
    elif project:
        hint = (
            "run 'wgslbuild build', which writes the package and its metadata under out/packages/"
        )
        raise InputError("this is a package's source folder", file=str(args.folder), hint=hint)
    else:
        write_atomically(join(folder.path, METADATA), format_json(metadata).encode())
    return remarks(Report(warnings, strict=args.strict), args)


def remarks(report: Report, args: argparse.Namespace) -> int:
    """Standard output holds the result, so findings go to standard error, even with --json."""
    return finish(report, argparse.Namespace(verbose=args.verbose), summary="")


def _plan(args: argparse.Namespace) -> int:
    """print the variant and passes for a request, and why each other variant lost"""
    from wgslbuild.inputs.project.adapter_file import read_device
    from wgslbuild.packages.hub.planning.device import device_from_json, device_from_profile
    from wgslbuild.packages.hub.planning.request import RefusedRequest, read_request
    from wgslbuild.packages.package import Package
    from wgslbuild.webgpu.device import DEFAULT_PROFILE

    planner = Package(_open(args)[0]).planner
    request = read_request(_read(args.request))
    device = (
        device_from_json(read_device(_read(args.device)))
        if args.device
        else device_from_profile(DEFAULT_PROFILE)
    )
    try:
        plan = planner.plan(request, device, args.variant)
    except RefusedRequest as refusal:
        reasons = tuple(f"{name}: {reason}" for name, reason in refusal.rejected.items())
        report = Report(
            [dataclasses.replace(refusal.diagnostics[0], file=args.request, notes=reasons)]
        )
        result = {"error": refusal.reason, "rejected": refusal.rejected}
        _print(result | report.to_json() if args.json else result)
        return remarks(report, args)
    _print(plan.to_json())
    renderings = (step.rendered.rendering for step in plan.passes if step.rendered)
    warnings = dict.fromkeys(d for rendering in renderings for d in rendering.warnings)
    return remarks(Report(list(warnings), strict=args.strict), args)


def _read(file: str) -> JsonDocument:
    data = Files(os.getcwd()).read(os.path.abspath(file))
    if data is None:
        raise InputError("no such file", file=file)
    return json_document(data, file)
