"""Checks that `--counters` ranks kernels as a device's clock does.

python benchmarks/counters.py [--engine naga|dawn] [--invocations N]

The two kernels of a pair do the same work, and differ in one access pattern. The model is of a
GPU, so on a software adapter the table shows only that the script works.
"""

import argparse
import contextlib
import statistics
from typing import NamedTuple

from wgslbuild.running.executors.executor import Executor
from wgslbuild.running.sim.simulator import simulate
from wgslbuild.webgpu.program import Buffer, BufferRange, Dispatch, Module, Pipeline, Program, Slot

ROW = 1024
"""Workgroups along x."""
SIMULATED = 4096
"""Invocations. The patterns repeat, so more would add nothing."""
TIE = 1.05
WIDE = 256
"""In smaller workgroups, a kernel that only moves data takes as long as starting them does."""

KERNEL = """
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
const N = {count}u;
var<workgroup> tile: array<f32, 2112>;
@compute @workgroup_size({size})
fn main(@builtin(workgroup_id) g: vec3u, @builtin(local_invocation_index) l: u32) {{
  let i = (g.y * {row}u + g.x) * {size}u + l;
  {body}
}}
"""
TRANSPOSED = "i % 1024u * (N / 1024u) + i / 1024u"
ROW_SUM = "var s = 0.0; for (var k = 0u; k < 8u; k++) { s += x[@]; } y[i] = s;"
TILE_READS = """for (var k = 0u; k < 33u; k++) { tile[k * 64u + l] = x[i]; }
  workgroupBarrier();
  var s = 0.0;
  for (var k = 0u; k < 128u; k++) { s += tile[(l * @ + k) % 2048u]; }
  y[i] = s;"""
TILE_WRITES = """let v = x[i];
  for (var k = 0u; k < 32u; k++) { tile[l * @ + k] = v + f32(k); }
  workgroupBarrier();
  y[i] = tile[u32(v) + l];"""
OWN_ARRAY = """var a: array<f32, 64>;
  let v = x[i]; let at = u32(v) + l;
  for (var k = 0u; k < 32u; k++) { a[@] += v * f32(k + at); }
  y[i] = a[@];"""
BRANCH = """var v = x[i];
  switch @ % 2u {
    case 0u { for (var k = 0u; k < 128u; k++) { v = fma(v, 0.99, 0.5); v = fma(v, v, -v); } }
    default { for (var k = 0u; k < 128u; k++) { v = sqrt(abs(v) + 0.25) * 0.5; } }
  }
  y[i] = v;"""


class Kernel(NamedTuple):
    body: str
    size: int = 64


def pair(body: str, first: str, second: str, size: int = 64) -> tuple[Kernel, Kernel]:
    return Kernel(body.replace("@", first), size), Kernel(body.replace("@", second), size)


PAIRS = {
    "read in order, or transposed": pair("y[i] = x[@];", "i", TRANSPOSED, WIDE),
    "write in order, or transposed": pair("y[@] = x[i];", "i", TRANSPOSED, WIDE),
    "read an array, or one member in 8": pair("y[i] = x[@];", "i", "8u * i", WIDE),
    "sum 8 down a column, or along a row": pair(ROW_SUM, "k * N + i", "i * 8u + k", WIDE),
    "tile read with a stride of 1, or 4": pair(TILE_READS, "1u", "4u"),
    "tile read with a stride of 33, or 32": pair(TILE_READS, "33u", "32u"),
    "tile written in rows of 33, or 32": pair(TILE_WRITES, "33u", "32u"),
    "own array, fixed or varying index": pair(OWN_ARRAY, "7", "at % 64u"),
    "branch by subgroup, or by lane": pair(BRANCH, "(l / 32u)", "l"),
    "workgroups of 64, or of 4": (Kernel("y[i] = x[i];"), Kernel("y[i] = x[i];", size=4)),
}


def program(kernel: Kernel, count: int, dispatched: int) -> Program:
    """The buffers are sized for `count` invocations, of which `dispatched` run."""
    code = KERNEL.format(count=count, size=kernel.size, row=ROW, body=kernel.body)
    buffers = {"x": Buffer(32 * count), "y": Buffer(4 * count)}
    layout = Slot(0, 0, "read-only-storage"), Slot(0, 1, "storage")
    bound = tuple(BufferRange(name, 0, buffer.size) for name, buffer in buffers.items())
    workgroups = dispatched // kernel.size
    dispatch = Dispatch(0, bound, (min(workgroups, ROW), max(1, workgroups // ROW), 1))
    return Program((Module(code),), (Pipeline(0, "main", layout),), buffers, (dispatch,), ())


def cycles(kernel: Kernel, count: int) -> float:
    result = simulate(program(kernel, count, SIMULATED), {}, observe={"counters": True})
    assert not result.findings, result.findings[0].message
    return float(sum(row["cycles"] for row in result.observed["counters"]))


def rank(ratio: float) -> int:
    return (ratio > TIE) - (ratio < 1 / TIE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=("naga", "dawn"), default="naga")
    powers = [2**power for power in range(16, 23)]
    parser.add_argument("--invocations", type=int, choices=powers, default=powers[-1])
    args = parser.parse_args()
    count, agreed = args.invocations, 0

    with contextlib.closing(Executor(args.engine)) as device:
        print(f"{device.open()['name']}, {count:,} invocations; each ratio is second over first")
        print("| Pair | First | Second | Clock | Counters | Same order |\n" + "| --- " * 6 + "|")
        for name, kernels in PAIRS.items():
            first, second = (
                statistics.median(device.time(program(kernel, count, count), {}, 0.2).seconds)
                for kernel in kernels
            )
            clock, model = second / first, cycles(kernels[1], count) / cycles(kernels[0], count)
            agreed += (agrees := rank(clock) == rank(model))
            times = f"{first * 1e6:,.0f} us | {second * 1e6:,.0f} us"
            verdict = "yes" if agrees else "NO"
            print(f"| {name} | {times} | {clock:.2f} | {model:.2f} | {verdict} |", flush=True)
    print(f"{agreed} of {len(PAIRS)} pairs are ranked alike")


if __name__ == "__main__":
    main()
