"""From a case file to the job that runs it, and from the job's bytes back to numbers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wgslbuild.base.diagnostics import Diagnostic, InputError, suggest
from wgslbuild.base.hashing import content_hash
from wgslbuild.building.units.shader import Shader
from wgslbuild.language.wgsl.facts import Binding
from wgslbuild.running import packing, tensors
from wgslbuild.running.case_file import DTYPES, UNWRITTEN, CaseBuffer, RunCase
from wgslbuild.running.entries import entry_facts, one_dispatch, refuse_textures
from wgslbuild.webgpu.program import Buffer, Data, Program, Start, Unwritten

Number = float | str | None
"""JSON has no infinity or NaN, so those are strings. `None` was never written."""


class Output(NamedTuple):
    array: tensors.Array
    was_poisoned: bool

    def numbers(self, start: int, stop: int) -> list[Number]:
        """A part at a time, since a list takes eight times the memory."""
        array = self.array[start:stop]
        numbers: list[Number] = array.tolist()
        for at in np.flatnonzero(~np.isfinite(array)).tolist():
            numbers[at] = {np.inf: "Infinity", -np.inf: "-Infinity"}.get(array.item(at), "NaN")
        if self.was_poisoned:
            poison = int.from_bytes(tensors.poison(array.dtype), "little")
            for at in np.flatnonzero(tensors.bits(array) == poison).tolist():
                numbers[at] = None
        return numbers


class CaseJob(NamedTuple):
    job: Program
    packed: dict[str, bytes]
    """The buffers that the case gives as structs."""
    diagnostics: list[Diagnostic]


def plan_case(case: RunCase, shader: Shader) -> CaseJob:
    """It makes no array, so a case that is too large can be refused first."""
    (entry,), bindings = shader.entries, entry_facts(shader)["bindings"]
    refuse_textures(bindings)
    buffers: dict[str, Buffer] = {}
    packed = {}
    for binding in bindings:
        name = binding["name"]
        if (given := case.buffers.get(name)) is None:
            hint = suggest(name, case.buffers.keys() - {b["name"] for b in bindings})
            where = case.at["buffers"] or case.at
            where.fault(f"lacks '{name}', which {entry} uses", hint and f"rename one: {hint}")
            continue
        size = given.size
        if type(given.values) is dict:
            packed[name] = _pack(given, binding, shader)
            size = len(packed[name])
        if size and size + -size % 4 < (least := binding.get("minSize") or 0):
            given.at.fault(f"has {size} bytes, and {binding['wgslType']} needs {least}")
        start: Start = Data(content_hash(repr((name, given[1:])).encode()))
        if given.fill == UNWRITTEN:
            start = Unwritten(tensors.poison(np.dtype(DTYPES[given.dtype])), size)
        buffers[name] = Buffer(size + -size % 4, start)
    case.at.faults.raise_faults()
    outputs = [binding["name"] for binding in bindings if binding["type"] == "storage"]
    job = one_dispatch(shader, buffers, case.dispatch, outputs)
    unused = [_unused(case, name, entry, shader) for name in case.buffers if name not in buffers]
    return CaseJob(job, packed, unused)


def _pack(given: CaseBuffer, binding: Binding, shader: Shader) -> bytes:
    structs = shader.facts["structs"] if shader.facts else {}
    try:
        layout = packing.lay_out(given.values, binding.get("shape"), structs, binding["name"])
        if problems := layout.problems():
            raise ValueError(problems[0])
        return layout.to_bytes()
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError.of([given.at.diagnostic("values", f"do not fit: {error}")]) from None


def _unused(case: RunCase, name: str, entry: str, shader: Shader) -> Diagnostic:
    from wgslbuild.language.wgsl.names import Names
    from wgslbuild.language.wgsl.parser import parse

    given = case.buffers[name]
    diagnostic = given.at.diagnostic(None, f"is not used by {entry}")
    if given.fill == UNWRITTEN and name in Names(parse(shader.text)).module_scope:
        return replace(diagnostic, code="unwritten", message=f"nothing writes the output `{name}`")
    return replace(diagnostic, severity="note")


def case_inputs(case: RunCase, planned: CaseJob) -> dict[str, bytes]:
    inputs = dict(planned.packed)
    for name in planned.job.resources.keys() - inputs.keys():
        given = case.buffers[name]
        dtype = DTYPES[given.dtype]
        if given.values:
            inputs[name] = np.array(given.values, dtype).tobytes()
        elif given.fill == "iota":
            with np.errstate(over="ignore"):
                inputs[name] = np.arange(given.length, dtype=np.uint32).astype(dtype).tobytes()
        elif given.fill != UNWRITTEN:
            inputs[name] = np.array(given.fill, dtype).tobytes() * given.length
    starts = {name: buffer.start for name, buffer in planned.job.resources.items()}
    return {start.key: inputs[name] for name, start in starts.items() if isinstance(start, Data)}


def case_outputs(case: RunCase, data: Mapping[str, bytes]) -> dict[str, Output]:
    outputs = {}
    for name, raw in data.items():
        given = case.buffers[name]
        array = np.frombuffer(raw, DTYPES[given.dtype], given.length or -1)
        outputs[name] = Output(array, given.fill == UNWRITTEN)
    return outputs
