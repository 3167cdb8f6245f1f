"""Check the {kernel, entry, digest} objects in the files that `pins` in the config names."""

import argparse

from wgslbuild.base.diagnostics import ConfigError, plural
from wgslbuild.base.report import Report
from wgslbuild.building.workspace import Workspace
from wgslbuild.building.workspace.pin_files import check_pin_files, update_pin_files
from wgslbuild.cli import flags
from wgslbuild.cli.output import finish


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--update", action="store_true", help="rewrite the stale digests, and no other byte"
    )
    parser.add_argument("--check", action="store_true", help="fail on a stale or unknown pin")
    flags.add_project(parser)
    flags.add_output(parser)


def run(args: argparse.Namespace) -> int:
    with Workspace(flags.options_from(args, engine="dawn", check=False)) as workspace:
        if not workspace.begin().config.pins:
            hint = 'name them in wgslbuild.toml: pins = ["models/**/*.json"]'
            raise ConfigError("the project has no files of pins", hint=hint)
        build = workspace.build(write=False)
        if not build.report.ok:
            errors = [
                diagnostic
                for diagnostic in build.report.diagnostics
                if diagnostic.severity == "error"
            ]
            return finish(Report(errors), args, summary="")
        digests = {key: entry.digest for key, entry in build.products.entries.items()}
        updated = update_pin_files(workspace.db, workspace.begin(), digests) if args.update else {}
        documents, diagnostics = check_pin_files(
            workspace.db, workspace.begin(), digests, args.check
        )
        pins = [pin for document in documents.values() for pin in document.pins]
        counts = {
            "entries": len(digests),
            "pins": len(pins),
            "stale": sum(pin.is_stale(digests) for pin in pins),
            "unknown": sum(pin.key not in digests for pin in pins),
            "updated": sum(updated.values()),
            "written": len(updated),
        }
        report = workspace.report(diagnostics, counts)
    lines = [f"{file}: updated {plural(count, 'pin')}\n" for file, count in updated.items()]
    holders = plural(sum(bool(document.pins) for document in documents.values()), "file")
    total = f"{plural(len(pins), 'pin')} in {holders}"
    lines.append(f"{total}: {counts['stale']} stale, {counts['unknown']} of unknown entries\n")
    return finish(report, args, "".join(lines))
