"""The child process that runs the user's Python, which may print, hang or crash."""

import contextlib
import functools
import importlib.util
import inspect
import io
import os
import pickle
import random
import site
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from types import FrameType, ModuleType
from typing import IO, Any

import numpy as np

from wgslbuild.base.channel import Channel
from wgslbuild.base.text import decode, split_bom
from wgslbuild.running.cases.references.answering import answer

_MODULE = "<script>"
_PREFIXES = ("test_", "bench_")
_OFFERED = ("params", "entry", "kernel")
_PRINTED_BYTES = 4096


def _seed() -> None:
    """Equal data on every run is what lets a result be cached, and variants be compared."""
    random.seed(0)
    np.random.seed(0)


@functools.cache
def _load(file: str) -> dict[str, Any]:
    """Run a file as a script, so that installed packages and its neighbours can be imported."""
    site.main()
    sys.dont_write_bytecode = True
    # The real one carries the parent's messages, so input() or breakpoint() would wait for ever.
    sys.stdin = io.StringIO()
    sys.path.insert(0, os.path.dirname(file))
    data = Path(file).read_bytes()
    # Python itself reads UTF-8 and coding comments, but not UTF-16.
    source = data if split_bom(data)[1] == "utf-8" else decode(data, file)
    module = sys.modules[_MODULE] = ModuleType(_MODULE)  # dataclasses look their module up
    module.__file__ = file
    _seed()
    exec(compile(source, file, "exec"), vars(module))
    return vars(module)


def _list_cases(file: str) -> list[tuple[str, int | None, list[str]]]:
    described = []
    for name, function in _load(file).items():
        if name.startswith(_PREFIXES) and callable(function):
            code = getattr(inspect.unwrap(function), "__code__", None)
            line = code.co_firstlineno if code and code.co_filename == file else None
            arguments = [
                key
                for key, parameter in inspect.signature(function).parameters.items()
                if key in _OFFERED or parameter.default is parameter.empty
            ]
            described.append((name, line, arguments))
    return described


def _call_case(file: str, name: str, arguments: dict[str, Any]) -> Any:
    function = _load(file)[name]
    _seed()
    return plain(function(**arguments))


def _call_reference(file: str | None, *arguments: Any) -> Any:
    function = _load(file).get("reference") if file else None
    if file and not callable(function):
        raise TypeError("the file must define reference(inputs, attrs)")
    return answer(function, *arguments)


def plain(value: Any, keys: tuple[Any, ...] = ()) -> Any:
    """The value as built-in types and numpy arrays, which the parent can load without the file."""
    if value is None or type(value) in (bool, int, float, str, bytes):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item, (*keys, key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, (None,)) for item in value]
    if isinstance(value, bytearray):
        return bytes(value)
    array = np.asarray(value)
    if array.dtype.hasobject or not (array.dtype.kind in "biuf" or array.dtype.names):
        what = f"an array of {array.dtype}" if value is array else type(value).__name__
        raise TypeError(f"a case holds numbers, arrays and dicts, not {what}")
    if type(value) is not np.ndarray and np.ma.is_masked(value):
        if keys[:1] != ("expected",) or array.dtype.names or not array.ndim:
            raise TypeError("only a whole array of numbers in 'expected' can have a mask")
        return np.ma.array(array, mask=np.ma.getmaskarray(value))
    return array if array.ndim or array.dtype.names else array.item()


def _line_in(file: str | None, where: BaseException | FrameType) -> int | None:
    """The innermost line of `file` that an error or a stack passed through."""
    if isinstance(where, SyntaxError) and where.filename == file:
        return where.lineno
    if isinstance(where, BaseException):
        frames = list(traceback.walk_tb(where.__traceback__))[::-1]
    else:
        frames = list(traceback.walk_stack(where))
    return next((line for frame, line in frames if frame.f_code.co_filename == file), None)


def _take_printed(log: IO[bytes]) -> str:
    with contextlib.suppress(Exception):  # the script may have closed or replaced the stream
        sys.stdout.flush()
        sys.stderr.flush()
    log.seek(max(0, log.seek(0, os.SEEK_END) - _PRINTED_BYTES))
    printed = log.read().decode(errors="replace")
    log.seek(0)
    log.truncate()
    return printed


_TASKS: dict[str, Callable[..., Any]] = {
    "list": _list_cases,
    "case": _call_case,
    "reference": _call_reference,
}


def serve(channel: Channel) -> None:
    main = threading.get_ident()
    reply: tuple[str, Any, int | None]

    opened: list[str] = []

    def note_open(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            path = os.path.abspath(os.fsdecode(arguments[0]))
            # An import that finds compiled code never opens the source.
            with contextlib.suppress(ValueError):
                path = importlib.util.source_from_cache(path)
            opened.append(path)

    def side_effects() -> tuple[str, list[str]]:
        """What the script has printed and opened since the last answer."""
        paths, opened[:] = opened[:], []
        return _take_printed(log), paths

    def give_up(file: str, seconds: float) -> None:
        line = _line_in(file, sys._current_frames()[main])
        channel.send(("hung", f"it gave no answer in {seconds:g} s", line, *side_effects()))
        os._exit(0)

    with tempfile.TemporaryFile(buffering=0) as log:
        for stream in (sys.stdout, sys.stderr):
            assert isinstance(stream, io.TextIOWrapper)
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
            os.dup2(log.fileno(), stream.fileno())
        sys.addaudithook(note_open)
        for message in channel:
            task, file, arguments, seconds = pickle.loads(message)
            alarm = threading.Timer(seconds, give_up, (file, seconds))
            alarm.start()
            try:
                reply = "done", pickle.dumps(_TASKS[task](file, *arguments)), None
            except BaseException as error:  # sys.exit() and pytest.skip() raise no `Exception`
                reply = "error", f"{type(error).__name__}: {error}", _line_in(file, error)
            alarm.cancel()
            alarm.join()
            channel.send((*reply, *side_effects()))
