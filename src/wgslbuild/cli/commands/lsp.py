"""Speak the Language Server Protocol on standard input and output.

Each file's project is found from its path, unless -C or a path option names one for all files.
Only the engine that judges is run, unless --engine asks for more.
"""

import argparse

from wgslbuild.cli import flags


def configure(parser: argparse.ArgumentParser) -> None:
    # Some clients always pass it.
    parser.add_argument("--stdio", action="store_true", help=argparse.SUPPRESS)
    flags.add_project(parser)
    flags.add_checking(parser)


def run(args: argparse.Namespace) -> int:
    from wgslbuild.editing.lsp.server import serve

    # Opening a folder in an editor must not run that folder's generators.
    options = flags.options_from(args, second_opinion=bool(args.engine), run_project_code=False)
    return serve(options, one_project=bool(args.project or options.paths))
