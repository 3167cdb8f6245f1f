"""A build with nothing to do, answered from its stamp before anything else is imported.

The arguments are part of the stamp's key, so reading them loosely here can only cause a miss.
"""

import os
import sys

from wgslbuild.cli.terminal import wants_colour, write_result
from wgslbuild.db import stamp
from wgslbuild.engines.machine import driver_variables


def stamp_key(arguments: list[str]) -> str:
    colour = wants_colour(sys.stdout), wants_colour(sys.stderr)
    flags = arguments[1:] if arguments[:1] == ["build"] else arguments
    install = sys.executable, os.path.abspath(__file__), os.environ.get("PYTHONPATH")
    return ascii((flags, os.getcwd(), install, colour, driver_variables()))


def replay(arguments: list[str]) -> int | None:
    """Print the last result and give its exit status, if it still holds."""
    if arguments and arguments[0] != "build" and not arguments[0].startswith("-"):
        return None
    result = stamp.replay(cache_folder(arguments), stamp_key(arguments))
    if result is None:
        return None
    write_result(*result[1:])
    return result[0]


def cache_folder(arguments: list[str]) -> str:
    root = _value(arguments, "-C") or "."
    cache = _value(arguments, "--cache") or _configured_cache(root) or ".wgslbuild"
    return os.path.abspath(os.path.join(root, cache))


def _value(arguments: list[str], flag: str) -> str | None:
    for argument, following in zip(arguments, [*arguments[1:], None], strict=False):
        if argument == flag:
            return following
        if argument.startswith(flag):
            return argument[len(flag) :].removeprefix("=")
    return None


def _configured_cache(root: str) -> str | None:
    try:
        with open(os.path.join(root, "wgslbuild.toml"), "rb") as stream:
            config = stream.read()
        if b"paths" not in config or b"cache" not in config:
            return None
        import tomllib

        cache: str = tomllib.loads(config.decode("utf-8-sig"))["paths"]["cache"]
        return cache.replace("\\", "/")
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None  # if the config is at fault, the full build says how
