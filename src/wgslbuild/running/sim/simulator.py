"""Runs a program on numpy, at each subgroup size that matters, and says what is wrong with it."""

import contextlib
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wgslbuild.running.sim import kernel as kernels
from wgslbuild.running.sim.execution import Execution, bindings, workgroups
from wgslbuild.running.sim.findings import Finding, KernelError, NotSimulated
from wgslbuild.running.sim.kernel import Kernel
from wgslbuild.running.sim.places import Stalled
from wgslbuild.running.sim.size_comparison import Comparison
from wgslbuild.running.sim.subgroups import INACTIVE
from wgslbuild.webgpu.program import Blobs, Program

SUBGROUP_SIZES = (4, 8, 16, 32, 64, 128)
STEP_LIMIT = 2**24
"""For one batch. A step is one operation on up to 1,024 invocations."""
MAX_INVOCATIONS = 2**26
MAX_BYTES = 768 * 2**20
"""For the buffers, their shadow arrays and their race tables."""

_USUAL_SUBGROUP_SIZE = 32
_MAX_NOISY_RUNS = 16
# The memory that comparing an output between subgroup sizes needs, in multiples of its size.
_COMPARING_COPIES = 14


class Result(NamedTuple):
    outputs: dict[str, bytes]
    """From the run whose subgroup size is nearest to 32."""
    findings: list[Finding]
    lines: dict[str, set[int]]
    """For each shader's text, the lines that some invocation ran."""


def simulate(
    program: Program,
    blobs: Blobs,
    subgroup_sizes: Sequence[int] = SUBGROUP_SIZES,
    step_limit: int = STEP_LIMIT,
) -> Result:
    """Raises `NotSimulated` or `KernelError`."""
    loaded = _load(program)
    refuse_if_too_large(program)
    uses = [site for kernel in loaded for site in kernel.subgroup_uses]
    sizes = sorted(subgroup_sizes, key=lambda size: abs(math.log2(size / _USUAL_SUBGROUP_SIZE)))
    sizes = sizes if uses else sizes[:1]

    def run(size: int, seed: int | None = None) -> Execution:
        used = loaded if seed is None else _load(program, noisy=True)
        try:
            (execution := Execution(program, blobs, used, step_limit)).run(size, seed=seed)
        except Stalled:
            (execution := Execution(program, blobs, used, step_limit)).run(size, True, seed)
        return execution

    def noisy_outputs() -> Iterator[dict[str, bytes]]:
        # A loop with a float counter may never end when its sums are rounded at random.
        with contextlib.suppress(KernelError, NotSimulated):
            yield from (run(sizes[0], seed).outputs() for seed in range(_MAX_NOISY_RUNS))

    findings: dict[Hashable, Finding] = {}
    found_at: dict[Hashable, list[int]] = {}
    lines: dict[str, set[int]] = {}
    comparison = None
    for size in sizes:
        execution = run(size)
        for key, finding in execution.findings().items():
            known = findings.setdefault(key, finding)
            if (known.severity, finding.severity) == ("warning", "error"):
                findings[key] = finding
            found_at.setdefault(key, []).append(size)
        for wgsl, numbers in execution.lines().items():
            lines.setdefault(wgsl, set()).update(numbers)
        outputs, writers = execution.outputs(), execution.writers
        del execution
        if comparison:
            comparison.add(size, outputs)
        else:
            any_order = any(kernel.uses_atomic_counter for kernel in loaded)
            comparison = Comparison(size, outputs, writers, noisy_outputs(), any_order)
    assert comparison
    listed = [_at_sizes(finding, found_at[key], sizes) for key, finding in findings.items()]
    listed += comparison.findings(uses)
    return Result(comparison.outputs, sorted(listed, key=lambda f: f.site.start), lines)


def _load(program: Program, noisy: bool = False) -> list[Kernel]:
    return [kernels.load(program.code(p), p.entry, p.constants, noisy) for p in program.pipelines]


def refuse_if_too_large(program: Program) -> None:
    """Raises `NotSimulated`. It reads only sizes, so call it before making the buffers' data."""
    loaded, invocations, tables = _load(program), 0, 0
    for dispatch in program.dispatches:
        kernel = loaded[dispatch.pipeline]
        invocations += math.prod(workgroups(dispatch)) * math.prod(kernel.size)
        needed = kernel.bytes_per_workgroup
        for variable, bound in bindings(program, kernel, dispatch):
            count = (3 if variable.is_read else 1) * (2 if kernel.has_storage_barrier else 1)
            needed += (
                variable.is_written * count * bound.size // variable.unit * np.int64().itemsize
            )
        tables = max(tables, needed)
    # Each buffer has the caller's copy, a working copy, and `unwritten` flags of half its size.
    total = tables + sum(program.sizes.values()) * 5 // 2
    if any(kernel.subgroup_uses for kernel in loaded):
        total += _COMPARING_COPIES * sum(program.resources[name].size for name in program.outputs)
    if invocations > MAX_INVOCATIONS:
        problem = f"{invocations:,} invocations, and the limit is {MAX_INVOCATIONS:,}"
    elif total > MAX_BYTES:
        problem = f"it needs {total >> 20:,} MiB, and the limit is {MAX_BYTES >> 20} MiB"
    else:
        return
    raise NotSimulated(f"too large to simulate: {problem}")


def _at_sizes(finding: Finding, found_at: Sequence[int], sizes: Sequence[int]) -> Finding:
    if len(found_at) == len(sizes):
        return finding
    listed = ", ".join(map(str, sorted(found_at)))
    if INACTIVE in finding.message:
        hint = "read only from invocations that a subgroup of every size has"
        finding = finding._replace(code="subgroup-size", severity="error", hint=hint)
    return finding._replace(message=f"{finding.message} (with subgroups of {listed})")
