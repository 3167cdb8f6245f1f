"""Record a page in Chromium, or a Node or Python program after --, and check what it did."""

import argparse
import os
import sys
from dataclasses import replace

from wgslbuild.base.diagnostics import ConfigError, Diagnostic, UnavailableError
from wgslbuild.base.report import Report
from wgslbuild.cli import capturing, flags
from wgslbuild.cli.output import finish
from wgslbuild.cli.terminal import write
from wgslbuild.cli.text import strip_control_characters
from wgslbuild.inputs.project.project import load_project
from wgslbuild.running.capture import is_capture
from wgslbuild.running.capture.folder import why_cut
from wgslbuild.running.capture.recording.destination import has_shaders, new_capture
from wgslbuild.running.capture.recording.settings import Settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] PAGE\n       %(prog)s [OPTIONS] -- COMMAND..."
    parser.set_defaults(command=None)
    add = parser.add_argument
    add("page", nargs="?", metavar="PAGE", help="a URL, or an HTML file, whose folder is served")
    add("--to", default="wgslbuild-capture", metavar="DIR", help="(default: %(default)s)")
    add("--as", dest="shown_as", metavar="PROFILE", help="show it only these features and limits")
    add("--seconds", type=flags.seconds, metavar="N", help="stop recording after so long")
    add = parser.add_argument_group("for a page").add_argument
    add(
        "--idle",
        type=flags.seconds,
        default=2,
        metavar="SECONDS",
        help="stop once the GPU has been idle for so long (default: 2)",
    )
    add("--eval", metavar="CODE", help="JavaScript to run once it has loaded, such as a click")
    add("--show", action="store_true", help="open a window, and record until it is closed")
    add("--browser", metavar="PATH", help="Chromium, Chrome or Edge (default: WGSLBUILD_BROWSER)")
    flags.add_project(parser)
    flags.add_checking(parser, simulator=True)
    flags.add_output(parser, for_ci=True)


def run(args: argparse.Namespace) -> int:
    if bool(args.page) == bool(args.command):
        hint = "wgslbuild capture index.html, or wgslbuild capture -- python app.py"
        raise ConfigError("name either a page, or a command after --", hint=hint)
    if args.command and (args.eval or args.show or args.browser):
        raise ConfigError("--eval, --show and --browser are for a page, not a command")
    with capturing.open_workspace(args) as workspace:
        profile = None
        if args.shown_as:
            asked = replace(workspace.options, profiles=(args.shown_as,))
            (profile,) = load_project(workspace.db, asked).chosen
            if not workspace.options.profiles:
                workspace.options = asked
        try:
            with new_capture(args.to, args.shown_as) as folder:
                faults = _record(args, Settings(folder, profile))
                is_recorded = has_shaders(folder)
                cut = why_cut(os.listdir(os.path.join(folder, "calls")))
        except KeyboardInterrupt:
            kept = f"; 'wgslbuild test {args.to}' checks what was recorded" * is_capture(args.to)
            write(sys.stderr, f"\ninterrupted{kept}\n")
            raise
        if not is_recorded:
            finish(Report([*faults, *_nothing_recorded(args, cut).diagnostics]), args, summary="")
            return UnavailableError.exit_status
        workspace.begin()
        return capturing.check(workspace, args, args.to, faults)


def _record(args: argparse.Namespace, settings: Settings) -> list[Diagnostic]:
    is_for_a_program = args.json or args.format == "sarif"
    if args.command:
        from wgslbuild.running.capture.recording.command import record_command

        return record_command(args.command, settings, args.seconds, is_for_a_program)
    from wgslbuild.running.capture.recording.page import Visit, record_page

    def echo(line: str) -> None:
        write(sys.stderr if is_for_a_program else sys.stdout, strip_control_characters(line) + "\n")

    visit = Visit(args.page, args.seconds, args.idle, args.eval, args.browser, args.show)
    return record_page(visit, settings, echo)


def _nothing_recorded(args: argparse.Namespace, cut: list[str]) -> UnavailableError:
    if cut:
        hint = "make room, name another folder with --to, or record a smaller run"
        return UnavailableError(f"{cut[0]}, before the first shader", file=args.to, hint=hint)
    hint = "if it waits for a click, use --eval or --show; if it starts slowly, --idle"
    if args.command:
        hint = "it must use npm's webgpu in Node, or wgpu-py in a Python without -I, -E or -S"
    problem = f"the {'program' if args.command else 'page'} made no shader, so nothing was checked"
    return UnavailableError(problem, hint=hint)
