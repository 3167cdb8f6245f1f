"""The fast path for a build with nothing to do, which runs before anything else is imported.

A build's printed output is stored under its exact arguments. So the rough parsing of `-C` and
`--cache` here only says where to look, and a wrong guess is just a cache miss. A project whose
config moves the cache always misses, and gets the same answer from `Workspace.update` a little
later.
"""

import os
import sys

from wgslbuild.cli.terminal import wants_colour, write_result
from wgslbuild.inputs.db import records
from wgslbuild.inputs.db.disk import Disk
from wgslbuild.inputs.db.replay import StoredTrace
from wgslbuild.inputs.db.trace import FILE, FOLDER, OUTPUT


def is_build(arguments: list[str]) -> bool:
    return not arguments or arguments[0] == "build" or arguments[0].startswith("-")


def remember(
    arguments: list[str], stored: StoredTrace, engines: list[str], status: int, out: str, err: str
) -> None:
    printed = stored.key, stored.id, stored.trace.root, engines, status, out, err
    records.save(stored.cache, _key(arguments), printed)


def replay(arguments: list[str]) -> int | None:
    """Print the last result and give its exit status, if it still holds.

    After an edit, it starts the engines instead.
    """
    if not is_build(arguments):
        return None
    project, cache = _value(arguments, "-C"), _value(arguments, "--cache")
    cache = os.path.join(project or "", cache or records.DEFAULT_CACHE)
    if (printed := records.load(cache, _key(arguments))) is None:
        return None
    key, identifier, root, engines, status, out, err = printed
    stored = StoredTrace.load(cache, key, Disk(), root)
    if stored is None or stored.id != identifier:
        return None
    if not stored.holds(OUTPUT):
        if stored.trace.has_changed(FILE, FOLDER):
            from wgslbuild.building.engines.roles import start_engines

            start_engines(engines)
        return None
    if stored.trace.refreshed:
        stored.save()
    write_result(out, err)
    return int(status)


def _key(arguments: list[str]) -> str:
    flags = arguments[1:] if arguments[:1] == ["build"] else arguments
    return ascii((flags, os.getcwd(), wants_colour(sys.stdout), wants_colour(sys.stderr)))


def _value(arguments: list[str], flag: str) -> str | None:
    for argument, following in zip(arguments, [*arguments[1:], None], strict=False):
        if argument == flag:
            return following
        if argument.startswith(flag):
            return argument[len(flag) :].removeprefix("=")
    return None
