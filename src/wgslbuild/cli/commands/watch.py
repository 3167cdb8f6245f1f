"""Rebuild on every save, and show the verdict at once. Ctrl-C stops it."""

import _thread
import argparse
import contextlib
import dataclasses
import os
import signal
import sys
import threading
from typing import TYPE_CHECKING

from wgslbuild.cli import flags
from wgslbuild.cli.output import finish
from wgslbuild.cli.terminal import wants_colour, write, write_result
from wgslbuild.cli.watch_text import WatchText
from wgslbuild.editing.live.loop import watch

if TYPE_CHECKING:
    from wgslbuild.editing.live.server import DevServer

_HIGHEST_PORT = 65535


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--poll", action="store_true", help="look for changes, on mounts that send no events"
    )
    parser.add_argument(
        "--serve",
        type=_port,
        metavar="PORT",
        help="serve out/, hot reloads and a status page on loopback (0: any free port)",
    )
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="answer this host and its pages too, besides local ones (repeatable)",
    )
    parser.add_argument(
        "--exit-with-stdin",
        action="store_true",
        help="stop when standard input closes, as when the program that started it is killed",
    )
    flags.add_project(parser)
    flags.add_checking(parser)
    flags.add_sharing(parser, shard=False)
    flags.add_output(parser)


def run(args: argparse.Namespace) -> int:
    # SIGINT too: a shell starts its background jobs with that one ignored.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    text = WatchText(wants_colour(sys.stdout), wants_colour(sys.stderr), args.verbose)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        if args.exit_with_stdin:
            threading.Thread(target=_interrupt_at_end_of_input, daemon=True).start()
        server = _serve(args, stack)
        rounds = watch(flags.options_from(args), args.poll, _notify)
        for latest in stack.enter_context(contextlib.closing(rounds)):
            report = latest.report
            if server:
                server.feed.publish(latest)
                report = dataclasses.replace(report, details=report.details | {"url": server.url})
            if args.json:
                finish(report, args)
            else:
                write_result(*text.format(latest))
    return 0


def _serve(args: argparse.Namespace, stack: contextlib.ExitStack) -> "DevServer | None":
    if args.serve is None:
        return None
    from wgslbuild.editing.live.server import DevServer

    server = stack.enter_context(contextlib.closing(DevServer(args.serve, args.allow_host)))
    _notify(f"serving {server.url}")
    return server


def _interrupt_at_end_of_input() -> None:
    # Not through `sys.stdin`: Python cannot exit while a thread holds that object's lock.
    with contextlib.suppress(OSError):
        while os.read(0, 4096):
            pass
    _thread.interrupt_main()


def _notify(message: str) -> None:
    write(sys.stderr, f"{message}\n")


def _port(text: str) -> int:
    if not (text.isascii() and text.isdecimal()) or int(text) > _HIGHEST_PORT:
        raise argparse.ArgumentTypeError(f"'{text}' is not a port, from 0 to {_HIGHEST_PORT}")
    return int(text)
