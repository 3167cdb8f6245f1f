"""The child process that runs a case file, which may print, hang or crash."""

import functools
import inspect
import os
import random
import sys
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from wgslbuild.base.channel import Channel
from wgslbuild.running.kernel_cases.values import encode
from wgslbuild.running.references.scripts import line_in, run_script

_PREFIXES = ("test_", "bench_")
_OFFERED = ("params", "entry", "kernel")


@functools.cache
def _functions(file: str) -> dict[str, Callable[..., Any]]:
    names = run_script(file).items()
    return {name: value for name, value in names if name.startswith(_PREFIXES) and callable(value)}


def _describe(file: str) -> list[tuple[str, int | None, list[str]]]:
    """Each case's name, its line, and the arguments that it must be given."""
    described = []
    for name, function in _functions(file).items():
        code = getattr(inspect.unwrap(function), "__code__", None)
        line = code.co_firstlineno if code and code.co_filename == file else None
        arguments = [
            key
            for key, parameter in inspect.signature(function).parameters.items()
            if key in _OFFERED or parameter.default is parameter.empty
        ]
        described.append((name, line, arguments))
    return described


def _call(file: str, name: str, arguments: dict[str, Any]) -> Any:
    function = _functions(file)[name]
    # Equal data on every run is what lets a result be cached, and variants be compared.
    random.seed(0)
    np.random.seed(0)
    return encode(function(**arguments))


def serve(channel: Channel) -> None:
    main = threading.get_ident()
    answer: tuple[str, Any, int | None]

    def give_up(file: str, seconds: float) -> None:
        line = line_in(file, sys._current_frames()[main])
        channel.send(("hung", f"it gave no answer in {seconds:g} s", line))
        os._exit(0)

    for file, name, arguments, seconds in channel:
        alarm = threading.Timer(seconds, give_up, (file, seconds))
        alarm.start()
        try:
            answer = "done", _call(file, name, arguments) if name else _describe(file), None
        except BaseException as error:  # sys.exit() and pytest.skip() raise no `Exception`
            answer = "error", f"{type(error).__name__}: {error}", line_in(file, error)
        alarm.cancel()
        alarm.join()
        channel.send(answer)
