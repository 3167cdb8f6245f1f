"""Asks a reference for a request's outputs. This runs in the scripts' child process."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from wgslbuild.running.cases.references import Arrays, NoReference, Question


def _ask_function(function: Callable[..., Any], question: Question, inputs: Arrays) -> Arrays:
    arguments: list[Any] = [inputs, question["defaults"] | question["attrs"] | question["args"]]
    if len(inspect.signature(function).parameters) > len(arguments):
        arguments.append({name: shape for name, (_, shape) in question["outputs"].items()})
    try:
        answer = function(*arguments)
    except NotImplementedError as error:
        reason = str(error) or "no reason given"
        raise NoReference(f"the reference does not cover it ({reason})") from None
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


def answer(
    function: Callable[..., Any] | None, question: Question, inputs: Arrays
) -> Arrays | NoReference:
    """The outputs that `function` gives, or that onnxruntime gives if there is none."""
    try:
        if function is None:
            from wgslbuild.running.cases.references.onnx_bridges import evaluate

            outputs = evaluate(question, inputs)
        else:
            outputs = _ask_function(function, question, inputs)
    except NoReference as reason:
        return reason
    return {
        name: _conform(name, outputs[name], dtype)
        for name, (dtype, _) in question["outputs"].items()
    }
