"""From the dict that a case returns to a job, and from the job's outputs to a verdict."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.hashing import content_hash
from wgslbuild.building.units.shader import shader_of
from wgslbuild.building.units.unit import Unit
from wgslbuild.running import packing, tensors
from wgslbuild.running.comparison import DEFAULT_TOLERANCES, Tolerance, mismatch
from wgslbuild.running.entries import entry_facts, plan_entry
from wgslbuild.running.kernel_cases.variants import KernelVariant
from wgslbuild.running.outcomes import Outcome
from wgslbuild.running.packing import Layout, Part
from wgslbuild.running.protocol import DeviceFault
from wgslbuild.running.testing.trial import Loaded
from wgslbuild.webgpu.program import Unwritten

_REQUIRED = ("workgroups", "expected")
_WORK = {"flops": ("gflops", "GFLOP/s"), "bytes": ("bandwidth", "GB/s")}
_KEYS = (*_REQUIRED, "inputs", "atol", "rtol", *_WORK)


class KernelTrial:
    """Raises `InputError` if the case does not suit the kernel, or `Skip` if the device cannot."""

    def __init__(self, outcome: Outcome, variant: KernelVariant, case: Any) -> None:
        self.outcome = outcome
        self.variant = variant
        unit = variant.shader.unit.only(variant.entry, variant.constants)
        self._shader = shader_of(variant.shader.db, unit)
        try:
            self._read(case)
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(str(error)) from None

    def _read(self, case: Any) -> None:
        _check_keys(case)
        inputs, shader = case.get("inputs", {}), self._shader
        self.work = [(*_WORK[key], _amount(key, case[key])) for key in _WORK if key in case]
        self._expected = {
            name: self._lay_out(name, value, name in inputs)
            for name, value in case["expected"].items()
        }
        self._tolerances = {name: _tolerances(case, name) for name in self._expected}
        outputs = {name: self._scalars(name) for name in self._expected if name not in inputs}
        for name in inputs:
            self._binding(name)
        for binding in entry_facts(shader)["bindings"]:
            if (name := binding["name"]) not in inputs and name not in outputs:
                raise ValueError(f"{self.variant.entry} uses '{name}', which is not in inputs")
        workgroups, adapter = case["workgroups"], self.outcome.adapter
        planned = plan_entry(adapter, shader, self.variant.entry, workgroups, inputs, outputs, None)
        self._inputs, self._job = planned.inputs, planned.job
        self._job, self._blobs = replace(self._job, outputs=tuple(self._expected)), planned.blobs
        for prefix, layouts in ("", planned.layouts), ("the expected ", self._expected.values()):
            if problems := [problem for layout in layouts for problem in layout.problems()]:
                raise ValueError(prefix + problems[0])
        for name, layout in self._expected.items():
            if name not in inputs:
                start = Unwritten(self._poison(name), outputs[name] * len(self._poison(name)))
                self._job = self._job.starting_with({name: start})
            elif layout.size != len(self._inputs[name]) and not isinstance(inputs[name], dict):
                given, expected = np.shape(inputs[name]), np.shape(case["expected"][name])
                raise ValueError(
                    f"'{name}' changes in place, but has the shape {list(given)} in inputs "
                    f"({len(self._inputs[name]):,} bytes) and {list(expected)} in expected "
                    f"({layout.size:,} bytes)"
                )
            elif layout.size > len(self._inputs[name]):
                raise ValueError(f"'{name}' changes in place, but is longer in expected")

    def _binding(self, name: str) -> Any:
        bindings = {binding["name"]: binding for binding in entry_facts(self._shader)["bindings"]}
        if name not in bindings:
            raise packing.unknown(f"{self.variant.entry} uses no binding", name, bindings)
        return bindings[name]

    def _lay_out(self, name: str, value: Any, in_place: bool) -> Layout:
        binding = self._binding(name)
        assert self._shader.facts
        if binding["type"] != "storage":
            raise ValueError(f"'{name}' is in expected, but the kernel cannot write it")
        if not in_place and packing.scalar_type(binding["shape"]) is None:
            raise ValueError(f"'{name}' holds structs or padding: give its first values in inputs")
        layout = packing.lay_out(value, binding["shape"], self._shader.facts["structs"], name)
        if not any(part.stored.size for part in layout.parts):
            raise ValueError(f"the expected '{name}' is empty, so it would check nothing")
        shape = binding["shape"]
        is_fixed = isinstance(shape, str) or type(shape.get("length")) is int
        if is_fixed and layout.size != (binding["minSize"] or layout.size):
            raise ValueError(
                f"the expected '{name}' has the shape {list(np.shape(value))}, "
                f"which does not fill {binding['wgslType']} exactly"
            )
        return layout

    def _scalar_type(self, name: str) -> "np.dtype[Any]":
        scalar = packing.scalar_type(self._binding(name)["shape"])
        assert scalar is not None
        return scalar

    def _scalars(self, name: str) -> int:
        return math.ceil(self._expected[name].size / self._scalar_type(name).itemsize)

    def _poison(self, name: str) -> bytes:
        scalar, stored = self._scalar_type(name), self._expected[name].parts[0].stored
        return tensors.poison(scalar, stored if stored.dtype == scalar else None)

    @property
    def result_hash(self) -> str:
        """Equal for variants that take the same types and must give the same numbers."""
        bindings = entry_facts(self._shader)["bindings"]
        types = [(b["name"], packing.scalar_type(b.get("shape"))) for b in bindings]
        values = {name: content_hash(layout.to_bytes()) for name, layout in self._expected.items()}
        return content_hash(repr((types, values)).encode())

    def hashes(self) -> tuple[str, str]:
        inputs = {name: content_hash(data) for name, data in self._inputs.items()}
        expected = [
            (name, offset, given.dtype, given.shape, content_hash(given.tobytes()), stored.dtype)
            for layout in self._expected.values()
            for name, offset, given, stored in layout.parts
        ]
        data = repr((inputs, expected, self._tolerances))
        return self._job.digest, content_hash(data.encode())

    def lacking(self) -> None:
        return None

    def load(self) -> Loaded:
        return Loaded(self._job, self._blobs, self._check)

    def units(self) -> dict[str, Unit]:
        return {self._shader.text: self._shader.unit}

    @contextlib.contextmanager
    def errors_placed(self) -> Iterator[None]:
        try:
            yield
        except DeviceFault as fault:
            if fault.kind != "compile":
                raise
            message = f"{self._shader.name} does not compile: {fault}"
            failure = self._shader.diagnostic("error", "test", message, *fault.place or ())
            raise InputError.of([failure]) from None

    def _check(self, outputs: Mapping[str, bytes]) -> str | None:
        faults = []
        for name, layout in self._expected.items():
            poison = getattr(self._job.resources[name].start, "pattern", None)
            wrong = (
                fault
                for part in layout.parts
                for fault in _compare(part, outputs[name], self._tolerances[name], poison)
            )
            faults += [first] if (first := next(wrong, None)) else []
        return "; ".join(faults) or None


def _compare(
    part: Part, data: bytes, stated: tuple[float, float] | None, poison: bytes | None
) -> Iterator[str]:
    whole = tensors.from_bytes(data[part.offset :], part.stored.dtype, part.stored.shape)
    if poison and (len(poison) != whole.itemsize or whole.dtype.names):
        poison = None
    fields = whole.dtype.names or ()
    pairs = [(f"{part.name}.{field}", whole[field], part.given[field]) for field in fields]
    for name, actual, expected in pairs or [(part.name, whole, part.given)]:
        usual = DEFAULT_TOLERANCES.get(actual.dtype.name, 0.0)
        tolerance = Tolerance(*(stated or (usual, usual)), allow_nan=True)
        if actual.size and (wrong := mismatch(actual, expected, tolerance, poison)):
            yield f"output '{name}': {wrong}"


def _check_keys(case: Any) -> None:
    if not isinstance(case, dict):
        raise TypeError(f"it returns {type(case).__name__}, not a dict of {', '.join(_KEYS)}")
    for key in case.keys() - _KEYS:
        raise packing.unknown("a case has no key", key, _KEYS)
    for key in _REQUIRED:
        if key not in case:
            raise ValueError(f"it gives no '{key}'")
    for key in ("inputs", "expected"):
        if not isinstance(case.get(key, {}), dict):
            raise TypeError(f"'{key}' must be a dict by binding name")
    if not case["expected"]:
        raise ValueError("'expected' is empty, so the case would check nothing")
    for key in ("atol", "rtol"):
        for name in case[key].keys() - case["expected"] if isinstance(case.get(key), dict) else ():
            raise packing.unknown(f"'{key}' names no expected output", name, case["expected"])


def _tolerances(case: Mapping[str, Any], output: str) -> tuple[float, float] | None:
    """Absolute and relative. If only one is given, the other is 0."""
    given = {key: case.get(key) for key in ("atol", "rtol")}
    given = {key: v.get(output) if isinstance(v, dict) else v for key, v in given.items()}
    if all(value is None for value in given.values()):
        return None
    absolute, relative = (_amount(key, 0 if v is None else v) for key, v in given.items())
    return absolute, relative


def _amount(key: str, value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value < math.inf:
        raise ValueError(f"'{key}' is {value!r}, not a finite number from 0 up")
    return float(value)
