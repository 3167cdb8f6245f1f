"""Checking a request against the operator's contract, and inferring the outputs it leaves out."""

import dataclasses
import json
import math
from collections.abc import Mapping
from typing import Any

from wgslbuild.base.cursor import is_whole
from wgslbuild.base.diagnostics import suggest
from wgslbuild.base.document import describe
from wgslbuild.packages.hub.dialect.values import Scope
from wgslbuild.packages.hub.dtypes import DTYPES, MAX_RANK
from wgslbuild.packages.hub.manifest.contract import is_among
from wgslbuild.packages.hub.manifest.model import Argument, Formula, Manifest, Port
from wgslbuild.packages.hub.planning.blame import values_behind, wrong_shape
from wgslbuild.packages.hub.planning.device import device_from_json
from wgslbuild.packages.hub.planning.plan import BoundTensor
from wgslbuild.packages.hub.planning.request import RefusedRequest, Request, Tensor
from wgslbuild.packages.hub.planning.scopes import (
    FormulaError,
    Formulas,
    define,
    is_shape,
    request_scope,
    shown,
)

INTEGER_RANGES = {"u32": (0, 2**32 - 1), "i32": (-(2**31), 2**31 - 1)}
Tensors = dict[str, BoundTensor]


def admit(manifest: Manifest, formulas: Formulas, request: Request) -> tuple[Request, Tensors]:
    """The request with its defaults and outputs filled in, and its tensors as the GPU has them."""
    _refuse_unknown("tensor", request.tensors, manifest.ports)
    _refuse_unknown("output", dict.fromkeys(request.outputs), manifest.outputs)
    _check_arguments(manifest, request.args)
    request = dataclasses.replace(request, attrs=_attributes(manifest, request.attrs))
    for name, port in manifest.inputs.items():
        if not port.optional and name not in request.tensors:
            raise RefusedRequest(f"the input '{name}' is required")

    tensors: Tensors = {}
    for name, port in manifest.ports.items():
        if name in request.tensors:
            tensors[name] = _bind(manifest, port, request.tensors[name], tensors)
    wanted = [
        port
        for name, port in manifest.outputs.items()
        if name not in tensors and (not port.optional or name in request.outputs)
    ]
    if wanted:
        scope = inference_scope(manifest, formulas, request, tensors, wanted)
        for port in wanted:
            dtype = _output_dtype(manifest, port, request, tensors)
            shape = request.output_shapes.get(port.name)
            if shape is not None and not is_shape(list(shape)):
                raise RefusedRequest(f"the shape of '{port.name}' must be integers from 0 up")
            inferred = Tensor(
                dtype, _output_shape(manifest, port, formulas, scope) if shape is None else shape
            )
            tensors[port.name] = _bind(manifest, port, inferred, tensors)
    complete = {name: Tensor(tensor.dtype, tensor.shape) for name, tensor in tensors.items()}
    return dataclasses.replace(request, tensors=complete), tensors


def _refuse_unknown(what: str, given: Mapping[str, Any], declared: Mapping[str, Any]) -> None:
    for name in given:
        if name not in declared:
            raise RefusedRequest(f"the operator has no {what} '{name}'", suggest(name, declared))


def _attributes(manifest: Manifest, given: Mapping[str, Any]) -> dict[str, Any]:
    _refuse_unknown("attribute", given, manifest.attributes)
    values = {**manifest.attribute_defaults, **given}
    for name, attribute in manifest.attributes.items():
        if attribute.required and name not in values:
            raise RefusedRequest(f"the attribute '{name}' is required")
        if attribute.values and name in values and not is_among(values[name], attribute.values):
            raise RefusedRequest(
                f"the attribute '{name}' cannot be {describe(values[name])}",
                f"choose from: {', '.join(map(json.dumps, attribute.values))}",
            )
    return values


def _check_arguments(manifest: Manifest, given: Mapping[str, Any]) -> None:
    _refuse_unknown("scalar argument", given, manifest.args)
    for name, argument in manifest.args.items():
        if name not in given and argument.required:
            raise RefusedRequest(f"the scalar argument '{name}' is required")
        if name in given and not _fits(argument, given[name]):
            wanted = f"one of {', '.join(argument.one_of)}" if argument.one_of else argument.kind
            raise RefusedRequest(
                f"the scalar argument '{name}' must be {wanted}, not {describe(given[name])}"
            )


def _fits(argument: Argument, value: Any) -> bool:
    if argument.kind in INTEGER_RANGES:
        low, high = INTEGER_RANGES[argument.kind]
        return is_whole(value) and bool(low <= value <= high)
    if argument.kind == "f32":
        return type(value) is int or (type(value) is float and not math.isnan(value))
    if argument.kind == "bool":
        return type(value) is bool
    return type(value) is str and (not argument.one_of or value in argument.one_of)


def _bind(manifest: Manifest, port: Port, tensor: Tensor, others: Tensors) -> BoundTensor:
    # Test files name a narrowed int64 tensor by its storage.
    dtype = (port.logical if tensor.dtype == port.storage else None) or tensor.dtype
    declared = port.dtype or ""
    allowed = [declared] if declared in DTYPES else manifest.type_constraints.get(declared, DTYPES)
    if dtype not in allowed:
        hint = f"choose from: {', '.join(allowed)}"
        raise RefusedRequest(f"'{port.name}' cannot be {dtype}", hint, reason="dtype")
    shape = tuple(map(int, tensor.shape))
    bound = BoundTensor(dtype, port.storage or dtype, shape, bool(port.layout), port.narrowing)
    ports = manifest.ports
    for name, other in others.items() if declared and declared not in DTYPES else ():
        if ports[name].dtype == declared and (other.dtype, other.storage) != (dtype, bound.storage):
            raise RefusedRequest(
                f"'{name}' is {other.storage} and '{port.name}' is {bound.storage},"
                f" but both have the type {declared}",
                reason="dtype",
            )
    return bound


def inference_scope(
    manifest: Manifest, formulas: Formulas, request: Request, tensors: Tensors, wanted: list[Port]
) -> Scope:
    needed = _derives_behind(manifest, formulas, [port.shape for port in wanted if port.shape])
    scope = request_scope(manifest, request, tensors, device_from_json({}))
    for name, formula in manifest.derive.items():
        if name in needed:
            try:
                define(scope, name, formulas.value(formula, scope))
            except FormulaError:
                continue  # It may need an output's shape. If that matters, the shape will fail.
    return scope


def _output_shape(
    manifest: Manifest, port: Port, formulas: Formulas, scope: Scope
) -> tuple[int, ...]:
    formula: Formula | None = port.shape
    if formula is None:
        raise RefusedRequest(f"the output '{port.name}' has no shape rule, so it must be supplied")
    try:
        shape = formulas.value(formula, scope)
    except FormulaError as error:
        problem = f"cannot be inferred: {_first_cause(manifest, formulas, formula, scope, error)}"
    else:
        if is_shape(shape):
            return tuple(map(int, shape))
        problem = f"comes out as {shown(shape)}, not as integers from 0 up ({MAX_RANK} at most)"
    if blamed := wrong_shape(manifest, formulas, scope):
        raise RefusedRequest(f"the inputs do not suit the operator: {blamed}")
    values = values_behind(formula, manifest.derive, formulas, scope)
    raise RefusedRequest(
        f"the shape of '{port.name}' {problem}" + f", where {values}" * bool(values)
    )


def _first_cause(
    manifest: Manifest, formulas: Formulas, formula: Formula, scope: Scope, error: FormulaError
) -> str:
    """A derive that has no value shows up later as an unknown name."""
    needed = _derives_behind(manifest, formulas, [formula])
    for name, derive in manifest.derive.items():
        if name in needed and name not in scope["derive"]:
            try:
                formulas.value(derive, scope)
            except FormulaError as first:
                return f"'{name}' has no value: {first.cause}"
    return error.cause


def _derives_behind(manifest: Manifest, formulas: Formulas, shapes: list[Formula]) -> set[str]:
    needed = {name for shape in shapes for name in formulas.names(shape)}
    for name, formula in reversed(manifest.derive.items()):
        if name in needed or "derive" in needed:
            needed |= {name, *formulas.names(formula)}
    return needed


def _output_dtype(manifest: Manifest, port: Port, request: Request, tensors: Tensors) -> str:
    if port.dtype is None or port.dtype in DTYPES:
        return port.dtype or "float32"
    ports, allowed = manifest.ports, manifest.type_constraints.get(port.dtype, DTYPES)
    candidates = [t.dtype for name, t in tensors.items() if ports[name].dtype == port.dtype]
    cast = manifest.attributes.get("to")
    if manifest.domain == "ai.onnx" and cast and cast.required:
        candidates += [name for name, d in DTYPES.items() if d.onnx_code == request.attrs["to"]]
    if port.logical:
        candidates.append(port.logical)
    candidates += [
        t.dtype for n, t in tensors.items() if n in manifest.inputs and t.dtype in allowed
    ]
    if not candidates:
        raise RefusedRequest(
            f"the dtype of '{port.name}' cannot be inferred", "supply the output", reason="dtype"
        )
    return candidates[0]
