"""The child process that runs references, which may print, hang or crash."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from wgslbuild.base.channel import Channel
from wgslbuild.running.references import NoReference
from wgslbuild.running.references.protocol import Arrays, Question, pack, unpack
from wgslbuild.running.references.scripts import line_in, run_script


@functools.cache
def _load(file: str) -> Callable[..., Any]:
    function = run_script(file).get("reference")
    if not callable(function):
        raise TypeError("the file must define reference(inputs, attrs)")
    loaded: Callable[..., Any] = function
    return loaded


def _ask_file(file: str, question: Question, inputs: Arrays) -> Arrays:
    function = _load(file)
    arguments: list[Any] = [inputs, question["defaults"] | question["attrs"] | question["args"]]
    if len(inspect.signature(function).parameters) > len(arguments):
        arguments.append({name: shape for name, (_, shape) in question["outputs"].items()})
    try:
        answer = function(*arguments)
    except NotImplementedError as error:
        raise NoReference(
            f"the reference does not cover it ({str(error) or 'no reason given'})"
        ) from None
    if not isinstance(answer, dict):
        raise TypeError("reference() must return a dict of arrays by output name")
    if absent := [name for name in question["outputs"] if name not in answer]:
        raise ValueError(f"reference() returned no '{absent[0]}'")
    return {name: np.asarray(answer[name]) for name in question["outputs"]}


def _conform(name: str, array: Any, dtype: str) -> Any:
    with np.errstate(all="ignore"):
        cast = array.astype(dtype)
    if cast.dtype.kind != "f" and (cast != array).any():
        raise ValueError(f"its '{name}' has values that are not {dtype}")
    return cast


def _answer(file: str | None, question: Question, inputs: Arrays) -> Arrays:
    if file is None:
        from wgslbuild.running.references.onnx_bridges import evaluate

        outputs = evaluate(question, inputs)
    else:
        outputs = _ask_file(file, question, inputs)
    return {
        name: _conform(name, outputs[name], dtype)
        for name, (dtype, _) in question["outputs"].items()
    }


def serve(channel: Channel) -> None:
    for file, question, inputs in channel:
        try:
            channel.send(("done", pack(_answer(file, question, unpack(inputs)))))
        except NoReference as reason:
            channel.send(("none", str(reason)))
        except BaseException as error:  # sys.exit() and pytest.skip() raise no `Exception`
            channel.send(("error", f"{type(error).__name__}: {error}", line_in(file, error)))
