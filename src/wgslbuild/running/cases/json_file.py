"""The case of a JSON file, bound to a kernel's variants."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from wgslbuild.base.diagnostics import Diagnostic, InputError, suggest
from wgslbuild.base.hashing import content_hash
from wgslbuild.building.units.shader import Shader
from wgslbuild.running.cases.binding import Binder
from wgslbuild.running.cases.case import Attempt, Case, Trial, Wants, tried
from wgslbuild.running.cases.comparison import Check, Tolerance
from wgslbuild.running.cases.fields import Field
from wgslbuild.running.cases.host_types import host_type_warnings
from wgslbuild.running.cases.json_format import DTYPES, CaseBuffer, RunCase
from wgslbuild.running.cases.packing import check_fits
from wgslbuild.running.cases.textures import OLD_DATA
from wgslbuild.running.cases.variants import (
    KernelVariant,
    compute_entries,
    default_entry,
    reflected,
)
from wgslbuild.webgpu.device import Device

_SCALARS_SAMPLED = 4096


@dataclass(frozen=True, eq=False)
class JsonCase(Case):
    contents: RunCase
    shaders: Sequence[Shader]

    def attempts(self, devices: Mapping[str, Device], wants: Wants) -> Iterator[Attempt]:
        for shader in self.shaders:
            try:
                variants = _variants(self.contents, shader)
            except InputError as error:
                if wants(shader.name):
                    yield Attempt(shader.name, dict.fromkeys(devices, error))
                continue
            for variant in (variant for variant in variants if wants(variant.name)):
                trial = tried(_bind, self.contents, variant)
                yield Attempt(variant.name, dict.fromkeys(devices, trial), variant.key)


def _variants(case: RunCase, shader: Shader) -> list[KernelVariant]:
    """The case's entry, with its constants or else with each set that the project lists."""
    if not (names := compute_entries(shader)):
        raise InputError("it has no compute entry point", file=shader.unit.file)
    if (entry := case.entry or default_entry(shader) or "main") not in names:
        problem = f"is '{entry}', which is not in" if case.entry else "must name an entry of"
        fault = case.at.diagnostic("entry", f"{problem} {shader.name}", suggest(entry, names))
        raise InputError.of([fault])
    overrides = reflected(shader)["overrides"]
    known, ids = [o["name"] for o in overrides], {str(o.get("id")) for o in overrides}
    if unknown := [name for name in case.constants or () if name not in known and name not in ids]:
        at, problem = case.at["constants"], f"is no override of {shader.name}"
        raise InputError.of(at.diagnostic(name, problem, suggest(name, known)) for name in unknown)
    sets = shader.unit.constants_of(entry) if case.constants is None else [case.constants]
    return [KernelVariant(shader, entry, constants) for constants in sets or [{}]]


def _bind(case: RunCase, variant: KernelVariant) -> Trial:
    """Make the trial but none of its large arrays, so that too large a case is refused first."""
    binder, checks, faults, fields = Binder(variant), [], [], {}
    for name, binding in binder.bindings.items():
        given = case.buffers.get(name)
        if given is None and binding["type"] == "sampler":
            continue
        if given is None:
            hint = suggest(name, case.buffers.keys() - binder.bindings.keys())
            problem = f"lacks '{name}', which {binder.variant.entry} uses"
            where = case.at["buffers"] or case.at
            faults.append(where.diagnostic(None, problem, hint and f"rename one: {hint}"))
        elif name in binder.handles:
            try:
                binder.give(name, given.at.value if given.handle is None else given.handle)
                if given.expected:
                    checks.append(binder.expect_texels(name, given.expected, given.tolerances))
            except (TypeError, ValueError) as error:
                faults.append(given.at.diagnostic(None, f"does not suit the kernel: {error}"))
        elif given.handle is not None:
            problem = "is a buffer, so it takes 'dtype' with 'length' and 'fill', or 'values'"
            faults.append(given.at.diagnostic(None, problem))
        elif type(given.values) is dict:
            try:
                check_fits(binder.give(name, given.values))
            except (TypeError, ValueError, OverflowError) as error:
                faults.append(given.at.diagnostic("values", f"do not fit: {error}"))
        elif given.size + -given.size % 4 < (least := binding.get("minSize") or 0):
            problem = f"has {given.size} bytes, and {binding['wgslType']} needs {least}"
            faults.append(given.at.diagnostic(None, problem))
        elif given.expected and name not in binder.writable:
            problem = "is for a buffer that the kernel cannot write"
            faults.append(given.at.diagnostic("expected", problem))
        else:
            _start(binder, name, given)
            field = Field(name, np.dtype(DTYPES[given.dtype]), (given.length,))
            fields[name] = [field]
            checks += [_check(field, given)] if given.expected else []
    if faults:
        raise InputError.of(faults)
    binder.remarks += (_unused(case, n, binder) for n in case.buffers if n not in binder.bindings)
    try:
        trial = binder.trial(case.dispatch, binder.writable, checks)
    except ValueError as error:
        problem = "does not suit the kernel:" if case.dispatch else "has no 'dispatch', and"
        fault = case.at.diagnostic(None, f"{problem} {error}")
        raise InputError.of([fault]) from None
    shown = {name: fields.get(name, declared) for name, declared in trial.fields.items()}
    return replace(trial, fields=shown, result_hash=trial.key or trial.program.digest)


def _start(binder: Binder, name: str, given: CaseBuffer) -> None:
    dtype, binding = np.dtype(DTYPES[given.dtype]), binder.bindings[name]
    if isinstance(given.fill, str) and given.fill in OLD_DATA:
        binder.leave(name, given.fill, given.length, dtype)
        return
    key = content_hash(repr((given.dtype, given.length, given.fill, given.values)).encode())
    binder.give_bytes(name, given.size, key, partial(_first_bytes, given, given.length))
    least = binding.get("minSize") or 0
    if least <= 4 * _SCALARS_SAMPLED:
        sample = _first_bytes(given, min(given.length, 2 * _SCALARS_SAMPLED)).ljust(least, b"\0")
        binder.remarks += host_type_warnings(binder.shader, binding, sample, dtype)


def _first_bytes(given: CaseBuffer, count: int) -> bytes:
    dtype = DTYPES[given.dtype]
    if given.values:
        return np.array(given.values[:count], dtype).tobytes()
    if given.fill == "iota":
        with np.errstate(over="ignore"):
            return np.arange(count, dtype=np.uint32).astype(dtype).tobytes()
    return np.array(given.fill, dtype).tobytes() * count


def _check(field: Field, given: CaseBuffer) -> Check:
    numbers = [number or 0 for number in given.expected]
    values = np.ma.masked_array(numbers, mask=[number is None for number in given.expected])
    tolerance = Tolerance.of(field.dtype.name, *given.tolerances, allow_nan=True)
    return Check(field.name, field._replace(shape=values.shape), values, tolerance)


def _unused(case: RunCase, name: str, binder: Binder) -> Diagnostic:
    from wgslbuild.language.wgsl.names import Names
    from wgslbuild.language.wgsl.parser import parse

    given = case.buffers[name]
    diagnostic = given.at.diagnostic(None, f"is not used by {binder.variant.entry}")
    if given.expected:
        message = f"{diagnostic.message}, so it cannot be checked"
        return replace(diagnostic, code="test", message=message)
    if given.fill == "unwritten" and name in Names(parse(binder.shader.text)).module_scope:
        return replace(diagnostic, code="unwritten", message=f"nothing writes the output `{name}`")
    return replace(diagnostic, severity="note")
