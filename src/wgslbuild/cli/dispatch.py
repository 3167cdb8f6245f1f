"""Choosing a command and parsing its arguments. Only the chosen command's module is imported."""

import argparse
import importlib
from typing import Any, NoReturn

from wgslbuild import __version__
from wgslbuild.base.diagnostics import ConfigError, WgslbuildError, suggest
from wgslbuild.base.report import Report
from wgslbuild.cli.output import finish

# Each is a module of `commands` with `configure(parser)` and `run(args) -> exit status`.
_COMMANDS_BY_TASK = {
    "Start here": {
        "init": "create a starter project, or a config for the shaders that are here",
        "build": "expand, check and write the project's kernels (the default)",
        "watch": "rebuild on every save, and serve hot reloads and a status page",
        "test": "run kernels' and packages' cases on an adapter and on the simulator",
        "capture": "record a page or a program as it runs, and check all that it did",
    },
    "Debug and tune": {
        "run": "run one case on one kernel, and show why it is wrong or slow",
        "bench": "time and tune variants on a real adapter",
        "check": "check WGSL files, templates or standard input, writing nothing",
        "render": "print the WGSL of a template or a variant",
        "reflect": "print a kernel's bindings, struct layouts and workgroup needs",
    },
    "Check a project": {
        "profiles": "show which device profiles each kernel fits",
        "accept": "accept today's warnings, so that --strict fails only on new ones",
        "report": "write the status page as one HTML file",
        "registry": "print the registry, corrected to agree with the shaders",
        "select": "show which routing rule wins for a context, and why",
        "pins": "list or update the digests that the application has pinned",
    },
    "Ship": {
        "release": "write a reproducible archive of the build",
        "verify": "check a release's files, digests and signature",
        "diff": "compare two releases, manifests or projects",
        "package": "verify, check or plan a Hub kernel package",
    },
    "Set up your tools": {
        "doctor": "show the engines and adapters, and what to install",
        "lsp": "run the language server, for an editor",
        "schema": "print the JSON Schema of the config, a variant list or a package file",
        "cache": "show or shrink the local cache",
    },
}
COMMANDS = [name for commands in _COMMANDS_BY_TASK.values() for name in commands]
_EXIT_STATUSES = (
    "exit status: 0 fine, 1 kernels or files at fault, 2 wrong usage or config, "
    "3 a check could not run"
)


class Parser(argparse.ArgumentParser):
    has_subcommands = False

    def format_help(self) -> str:
        self.formatter_class = argparse.HelpFormatter
        return super().format_help()

    def add_subparsers(self, **options: Any) -> Any:
        self.has_subcommands = True
        return super().add_subparsers(**options)

    def error(self, message: str) -> NoReturn:
        raise ConfigError(message, hint=f"see '{self.prog} --help'")


def run(arguments: list[str]) -> int:
    if arguments[:1] in (["-h"], ["--help"], ["help"]):
        print(_overview())
        return 0
    if arguments[:1] == ["--version"]:
        print(f"wgslbuild {__version__}")
        return 0
    args = argparse.Namespace(json="--json" in arguments, arguments=arguments)
    try:
        named = bool(arguments) and not arguments[0].startswith("-")
        name = arguments[0] if named else "build"
        if name not in COMMANDS:
            hint = suggest(name, COMMANDS) or "see 'wgslbuild --help'"
            raise ConfigError(f"there is no command '{name}'", hint=hint)
        command = importlib.import_module(f"wgslbuild.cli.commands.{name}")
        parser = Parser(
            f"wgslbuild {name}",
            description=command.__doc__,
            allow_abbrev=False,
            # Asking for the terminal's width imports shutil, so only `--help` does.
            formatter_class=lambda prog: argparse.HelpFormatter(prog, width=100),
        )
        command.configure(parser)
        own = arguments[named:]
        if name == "capture" and "--" in own:  # the rest is the user's command, flags and all
            own, args.command = own[: own.index("--")], own[own.index("--") + 1 :]
            args.json = "--json" in own
        _parse(parser, own, args)
        status: int = command.run(args)
    except WgslbuildError as error:
        finish(Report(error.diagnostics), args, summary="")
        return error.exit_status
    return status


def _parse(parser: Parser, arguments: list[str], args: argparse.Namespace) -> None:
    parse = (
        parser.parse_known_args if parser.has_subcommands else parser.parse_known_intermixed_args
    )
    _, unknown = parse(arguments, args)
    if unknown:
        first = unknown[0].partition("=")[0]  # the value may be a URL with a password
        if unknown[0] in COMMANDS:
            hint = f"options go after the command: wgslbuild {unknown[0]} ..."
        else:
            flags = [word for word in parser.format_help().split() if word.startswith("--")]
            near = suggest(first, {flag.strip(",.;)]") for flag in flags})
            hint = near if near and near.endswith("?") else f"see '{parser.prog} --help'"
        raise ConfigError(f"unknown argument '{first}'", hint=hint)


def _overview() -> str:
    commands = "\n\n".join(
        "\n".join([f"{task}:", *(f"  {name:<10}{job}" for name, job in jobs.items())])
        for task, jobs in _COMMANDS_BY_TASK.items()
    )
    return (
        "usage: wgslbuild [COMMAND] [OPTIONS]\n\n"
        "A content-addressed build system for WebGPU compute kernels.\n\n"
        f"{commands}\n\n"
        f"'wgslbuild COMMAND --help' lists a command's options.\n{_EXIT_STATUSES}"
    )
