"""The cases of a Python file. Each function returns a dispatch's inputs and expected outputs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wgslbuild.base.diagnostics import InputError, suggest
from wgslbuild.base.hashing import content_hash
from wgslbuild.building.runtimes.codecs import Layout
from wgslbuild.running.cases import packing
from wgslbuild.running.cases.binding import Binder, Tolerances
from wgslbuild.running.cases.case import Attempt, Case, Trial, Wants, tried
from wgslbuild.running.cases.comparison import Check, Tolerance
from wgslbuild.running.cases.fields import Field, array_fields
from wgslbuild.running.cases.scripts import Scripts
from wgslbuild.running.cases.variants import KernelVariant, default_entry
from wgslbuild.webgpu.device import Device

_WORK = {"flops": ("gflops", "GFLOP/s"), "bytes": ("bandwidth", "GB/s")}
_KEYS = ("workgroups", "expected", "inputs", "garbage", "atol", "rtol", *_WORK)


@dataclass(frozen=True, eq=False)
class PythonCase(Case):
    path: str
    arguments: Sequence[str]
    variants: Sequence[KernelVariant]
    scripts: Scripts

    def attempts(self, devices: Mapping[str, Device], wants: Wants) -> Iterator[Attempt]:
        declined = 0
        for variant in (variant for variant in self.variants if wants(variant.name)):
            self.scripts.printed = ""
            if (trial := tried(self._trial, variant)) is None:
                declined += 1
            else:
                printed = self.scripts.printed
                yield Attempt(variant.name, dict.fromkeys(devices, trial), variant.key, printed)
        if declined and declined == len(self.variants):  # as when its `return` was forgotten
            error = InputError("it returns None for every variant")
            yield Attempt(None, dict.fromkeys(devices, error), printed=self.scripts.printed)

    def _trial(self, variant: KernelVariant) -> Trial | None:
        offered = {"params": variant.params, "entry": variant.entry, "kernel": variant.shader.name}
        if "entry" not in self.arguments:
            if (entry := default_entry(variant.shader)) is None:
                hint = f"write {self.name}(params, entry), and return None for the other entries"
                raise InputError("the kernel has several entries, and none is 'main'", hint=hint)
            if entry != variant.entry:
                return None
        for name in (argument for argument in self.arguments if argument not in offered):
            raise InputError(
                f"it takes '{name}', and a case may take only: {', '.join(offered)}",
                hint=suggest(name, offered) or f"a parameter is read as params['{name}']",
            )
        arguments = {name: offered[name] for name in self.arguments}
        returned = self.scripts.call_case(self.path, self.name, arguments, self.line)
        return None if returned is None else trial_of(variant, returned)


def trial_of(variant: KernelVariant, case: Any) -> Trial:
    """The trial for what a case's function returned. Raises `InputError` if that is unsuitable."""
    try:
        return _bind(Binder(variant), case)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(str(error)) from None


def _bind(binder: Binder, case: Any) -> Trial:
    _check_keys(case)
    inputs, garbage = case.get("inputs", {}), case.get("garbage", {})
    work = [(*_WORK[key], _amount(key, case[key])) for key in _WORK if key in case]
    for name, value in inputs.items():
        packing.check_fits(binder.give(name, value))
    for name, shape in garbage.items():
        if name in inputs:
            raise ValueError(f"give '{name}' once: in inputs or in garbage")
        binder.leave(name, "garbage", shape)
    checks, values = [], {}
    for name, value in case["expected"].items():
        stated = _stated_tolerances(case, name)
        if name in binder.handles:
            checks.append(binder.expect_texels(name, value, stated))
            values[name] = checks[-1].key
            continue
        layout = _lay_out_expected(binder, name, value, inputs.get(name))
        own = list(_checks(name, layout, stated))
        if not any(np.ma.count(check.values) for check in own):
            raise ValueError(f"the expected '{name}' is empty, so it would check nothing")
        checks += own
        values[name] = content_hash(layout.to_bytes())
    for name in binder.missing:
        raise ValueError(f"{binder.variant.entry} uses '{name}', which is not in inputs")
    types = [(name, binder.scalar_type(name)) for name in binder.bindings]
    trial = binder.trial(case.get("workgroups"), case["expected"], checks)
    return replace(trial, work=work, result_hash=content_hash(repr((types, values)).encode()))


def _lay_out_expected(binder: Binder, name: str, value: Any, given: Any) -> Layout:
    """A buffer that has no contents yet starts unwritten, with the size of the expected values."""
    if (binding := binder.binding(name))["type"] != "storage":
        raise ValueError(f"'{name}' is in expected, but the kernel cannot write it")
    layout, shape = binder.lay_out(name, value), binding.get("shape")
    packing.check_fits(layout, "the expected ")
    is_fixed = isinstance(shape, str) or (shape and type(shape.get("length")) is int)
    if is_fixed and layout.size != (binding["minSize"] or layout.size):
        raise ValueError(
            f"the expected '{name}' has the shape {list(np.shape(value))}, "
            f"which does not fill {binding['wgslType']} exactly"
        )
    if not (given is None or isinstance(given, dict) or binder.sizes[name] == layout.size):
        raise ValueError(
            f"'{name}' changes in place, but has the shape {list(np.shape(given))} in inputs "
            f"({binder.sizes[name]:,} bytes) and {list(np.shape(value))} in expected "
            f"({layout.size:,} bytes)"
        )
    if name not in binder.buffers:
        if (scalar := binder.scalar_type(name)) is None:
            raise ValueError(f"'{name}' holds structs or padding: give its first values in inputs")
        binder.leave(name, "unwritten", math.ceil(layout.size / scalar.itemsize))
    if layout.size > binder.buffers[name].size:
        raise ValueError(f"'{name}' is longer in expected than its buffer is")
    return layout


def _checks(resource: str, layout: Layout, stated: Tolerances) -> Iterator[Check]:
    for name, offset, given, stored, strides in layout.parts:
        pairs = [(Field(name, stored.dtype, stored.shape, offset, strides), given)]
        if stored.dtype.names:
            pairs = list(array_fields(name, stored.copy(order="C"), offset))
        for field, values in pairs:
            yield Check(resource, field, values, Tolerance.of(field.dtype.name, *stated, True))


def _check_keys(case: Any) -> None:
    if not isinstance(case, dict):
        raise TypeError(f"it returns {type(case).__name__}, not a dict of {', '.join(_KEYS)}")
    for key in case.keys() - _KEYS:
        raise packing.unknown("a case has no key", key, _KEYS)
    if "expected" not in case:
        raise ValueError("it gives no 'expected'")
    for key in ("inputs", "garbage", "expected"):
        if not isinstance(case.get(key, {}), dict):
            raise TypeError(f"'{key}' must be a dict by binding name")
    if not case["expected"]:
        raise ValueError("'expected' is empty, so the case would check nothing")
    for key in ("atol", "rtol"):
        for name in case[key].keys() - case["expected"] if isinstance(case.get(key), dict) else ():
            raise packing.unknown(f"'{key}' names no expected output", name, case["expected"])


def _stated_tolerances(case: Mapping[str, Any], output: str) -> Tolerances:
    def stated(key: str) -> float | None:
        value = case[key].get(output) if isinstance(case.get(key), dict) else case.get(key)
        return None if value is None else _amount(key, value)

    return stated("atol"), stated("rtol")


def _amount(key: str, value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value < math.inf:
        raise ValueError(f"'{key}' is {value!r}, not a finite number from 0 up")
    return float(value)
