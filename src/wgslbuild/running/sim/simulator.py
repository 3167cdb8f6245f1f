"""Runs a program on numpy, at each subgroup size that matters, and says what is wrong with it."""

import contextlib
import functools
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from wgslbuild.running.sim import kernel as kernels
from wgslbuild.running.sim.execution import Execution, Plan, Ran, refuse_invocations
from wgslbuild.running.sim.findings import Finding, KernelError, NotSimulated
from wgslbuild.running.sim.kernel import Kernel
from wgslbuild.running.sim.launch import bindings
from wgslbuild.running.sim.observer import Observer
from wgslbuild.running.sim.size_comparison import Comparison
from wgslbuild.running.sim.subgroups import INACTIVE
from wgslbuild.webgpu.program import Blobs, BufferRange, Program

SUBGROUP_SIZES = (4, 8, 16, 32, 64, 128)
STEP_LIMIT = 2**24
"""For one batch. A step is one operation on up to 1,024 invocations."""
MAX_BYTES = 768 * 2**20
"""For the buffers, their shadow arrays and their race tables."""

_USUAL_SUBGROUP_SIZE = 32
_MAX_NOISY_RUNS = 16
# The memory that comparing an output between subgroup sizes needs, in multiples of its size.
_COMPARING_COPIES = 14
# These are about the data, so they mean nothing where that is not what a full run would give.
_NEED_TRUE_DATA = ("non-finite", "integer")
# These are faults whatever the rest of the run would have done.
_PROVEN_AT_ONCE = ("race", "out-of-bounds", "uninitialized")


class Result(NamedTuple):
    outputs: dict[str, bytes]
    """From the run whose subgroup size is nearest to 32."""
    findings: list[Finding]
    lines: dict[str, set[int]]
    """For each shader's text, the lines that some invocation ran."""
    observed: dict[str, Any]
    """What each observer saw in that run, as JSON data."""


def simulate(
    program: Program,
    blobs: Blobs,
    subgroup_sizes: Sequence[int] = SUBGROUP_SIZES,
    step_limit: int = STEP_LIMIT,
    sample_steps: int | None = None,
    observe: Mapping[str, Any] | None = None,
) -> Result:
    """Raises `NotSimulated` or `KernelError`.

    With `sample_steps`, a dispatch that would take more steps runs on a sample of its workgroups,
    and one that cannot run is skipped. `observed["dispatches"]` then has each one's `Ran`, and
    `observed["stale"]` the resources that are incomplete. For `observe`, see `observers.py`.
    """
    refuse_if_too_large(program, sampling=sample_steps is not None)
    plan = Plan(program, blobs, step_limit, sample_steps)
    sizes = sorted(subgroup_sizes, key=lambda size: abs(math.log2(size / _USUAL_SUBGROUP_SIZE)))
    observers: dict[str, Observer] = {}
    if observe:
        from wgslbuild.running.sim.observers import make_observers

        observers = make_observers(observe)
    printed = observe["prints"]["lines"] if observe and "prints" in observe else ()

    @functools.cache
    def load(index: int, noisy: bool = False) -> Kernel:
        pipeline = program.pipelines[index]
        lines = frozenset(
            line for module, line in printed if module == pipeline.module and not noisy
        )
        code = program.code(pipeline)
        return kernels.load(code, pipeline.entry, pipeline.constants, noisy, lines)

    def noisy_outputs() -> Iterator[dict[str, bytes]]:
        # A loop with a float counter may never end when its sums are rounded at random.
        with contextlib.suppress(KernelError, NotSimulated):
            for seed in range(_MAX_NOISY_RUNS):
                execution = Execution(plan, functools.partial(load, noisy=True), sizes[0], seed)
                execution.run()
                yield execution.outputs()

    findings: dict[Hashable, Finding] = {}
    found_at: dict[Hashable, list[int]] = {}
    executed: dict[Kernel, set[int]] = {}

    def run(size: int, watching: Sequence[Observer] = ()) -> Execution:
        execution = Execution(plan, load, size, None, watching, reruns=size == sizes[0])
        try:
            execution.run()
        except KernelError as error:
            found = (execution.findings() | findings).values()
            error.proven = [finding for finding in found if finding.code in _PROVEN_AT_ONCE]
            raise
        for key, finding in execution.findings().items():
            known = findings.setdefault(key, finding)
            if (known.severity, finding.severity) == ("warning", "error"):
                findings[key] = finding
            if size != sizes[0] or finding.code != "atomic-order":
                found_at.setdefault(key, []).append(size)
        for kernel, basic_blocks in execution.executed.items():
            executed.setdefault(kernel, set()).update(basic_blocks)
        return execution

    first = run(sizes[0], list(observers.values()))
    observed = {name: observer.result() for name, observer in observers.items()}
    ran, stale, used = first.ran, first.stale, list(first.executed)
    if sample_steps is not None:
        observed["dispatches"] = [{"command": at, **one._asdict()} for at, one in ran.items()]
        observed["stale"] = sorted(stale)
    any_order = any(kernel.uses_atomic_counter for kernel in used)
    comparison = Comparison(sizes[0], first.outputs(), first.writers, noisy_outputs(), any_order)
    del first
    uses = [site for kernel in used for site in kernel.subgroup_uses]
    sizes = sizes if uses else sizes[:1]
    for size in sizes[1:]:
        comparison.add(size, run(size).outputs())
    listed = [_at_sizes(f, found_at.get(key, sizes), sizes) for key, f in findings.items()]
    listed = [f for f in listed + comparison.findings(uses) if not _from_stale_data(f, ran)]
    lines: dict[str, set[int]] = {}
    for kernel, basic_blocks in executed.items():
        lines.setdefault(kernel.site.wgsl, set()).update(kernel.lines(basic_blocks))
    return Result(comparison.outputs, sorted(listed, key=lambda f: f.site.start), lines, observed)


def _from_stale_data(finding: Finding, ran: Mapping[int, Ran]) -> bool:
    dispatch = None if finding.command is None else ran.get(finding.command)
    return bool(dispatch and dispatch.stale) and finding.code in _NEED_TRUE_DATA


def refuse_if_too_large(program: Program, sampling: bool = False) -> None:
    """Raises `NotSimulated`. It reads only sizes, so call it before making the buffers' data."""
    sizes, tables, compared = program.sizes, 0, False
    for dispatch in () if sampling else program.dispatches:
        pipeline = program.pipelines[dispatch.pipeline]
        code = program.code(pipeline)
        kernel = kernels.load(code, pipeline.entry, pipeline.constants, False, frozenset())
        if not isinstance(dispatch.workgroups, BufferRange):
            refuse_invocations(math.prod(dispatch.workgroups) * math.prod(kernel.size))
        needed = kernel.bytes_per_workgroup
        for variable, bound in bindings(program, kernel, dispatch).items():
            count = (3 if variable.is_read else 1) * (2 if variable.space in kernel.barriers else 1)
            cells = bound.size // variable.unit
            needed += variable.is_written * count * cells * np.int64().itemsize
        tables, compared = max(tables, needed), compared or bool(kernel.subgroup_uses)
    # One that is written has a working copy too, and `unwritten` flags of half its size.
    total = tables + sum(sizes.values()) + sum(sizes[name] for name in program.written) * 3 // 2
    if compared:
        total += _COMPARING_COPIES * sum(sizes[name] for name in program.outputs)
    if total > MAX_BYTES:
        problem = f"it needs {total >> 20:,} MiB, and the limit is {MAX_BYTES >> 20} MiB"
        raise NotSimulated(f"too large to simulate: {problem}")


def _at_sizes(finding: Finding, found_at: Sequence[int], sizes: Sequence[int]) -> Finding:
    if len(found_at) == len(sizes):
        return finding
    listed = ", ".join(map(str, sorted(found_at)))
    if INACTIVE in finding.message:
        hint = "read only from invocations that a subgroup of every size has"
        finding = finding._replace(code="subgroup-size", severity="error", hint=hint)
    return finding._replace(message=f"{finding.message} (with subgroups of {listed})")
