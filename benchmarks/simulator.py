"""Times the simulator. docs/performance.md gives the method.

python benchmarks/simulator.py [--only races|growth|operators] [--runs N] [--against CHECKOUT]
"""

import argparse
import compileall
import json
import resource
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from timing import (
    Paired,
    Run,
    command,
    paired,
    print_amount,
    print_head,
    print_row,
    timed,
    two_cores,
    using,
)

REPOSITORY = Path(__file__).resolve().parent.parent
GROUPS = ("races", "growth", "operators")
SIDE = 128

DETECT_RACES = """
import { readFileSync } from "node:fs";
import { detectRaces } from "wgsl_reflect/wgsl_reflect.module.js";
const [file, N] = [process.argv[1], Number(process.argv[2])];
const filled = (value) => new Float32Array(N * N).fill(value);
const buffers = { 0: filled(1), 1: filled(1), 2: filled(0) };
const { races, errors } = detectRaces(
  readFileSync(file, "utf8"), "main", [N / 16, N / 16, 1], { 0: buffers }, { constants: { N } });
console.log(JSON.stringify({ races, errors, last: buffers[2].at(-1) }));
"""
ROW_SUMS = """
@group(0) @binding(0) var<storage, read_write> rows: array<f32>;
var<workgroup> sums: array<f32, 256>;
@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {
  sums[lane] = f32(lane);
  for (var gap = 128u; gap > 0u; gap /= 2u) {
    workgroupBarrier();
    if lane < gap { sums[lane] += sums[lane + gap]; }
  }
  if lane == 0u { rows[group.y * 1024u + group.x] += sums[0]; }
}
"""


def cpu_timed(arguments: Sequence[str | Path], cwd: Path) -> Run:
    """Its seconds are CPU time, of the process and all its children."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run = timed(arguments, cwd)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return run._replace(seconds=after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def simulate(kernel: Path, case: dict[str, object], scratch: Path) -> Run:
    (scratch / "case.json").write_text(json.dumps(case))
    flags = "--case", "case.json", "--engine", "sim", "--strict", "--json"
    return cpu_timed([command(), "run", kernel, *flags], scratch)


def races(kernel: Path, packages: Path, scratch: Path, runs: int) -> None:
    fills = {"a": "ones", "b": "ones", "c": "unwritten"}
    case: dict[str, object] = {
        "constants": {"N": SIDE},
        "dispatch": [SIDE // 16, SIDE // 16],
        "buffers": {n: {"dtype": "f32", "length": SIDE**2, "fill": f} for n, f in fills.items()},
    }

    def ours() -> float:
        run = simulate(kernel, case, scratch)
        assert set(json.loads(run.out)["outputs"]["c"]) == {SIDE}
        return run.seconds

    def theirs() -> float:
        run = cpu_timed(
            ["node", "--input-type=module", "-e", DETECT_RACES, kernel, str(SIDE)], packages
        )
        assert json.loads(run.out) == {"races": [], "errors": [], "last": SIDE}, run.out
        return run.seconds

    print_row(
        "matmul at N = 128, against detectRaces", paired(ours, theirs, runs), round(1 / 95, 4)
    )


def growth(scratch: Path) -> None:
    kernel = scratch / "row_sums.wgsl"
    kernel.write_text(ROW_SUMS)

    def run(thousands: int) -> Run:
        rows = {"dtype": "f32", "length": 1024 * thousands, "fill": "zeros"}
        return simulate(kernel, {"dispatch": [1024, thousands], "buffers": {"rows": rows}}, scratch)

    small, large = run(32), run(256)
    result = Paired(large.seconds, small.seconds, large.seconds / small.seconds)
    print_row("64 M invocations, against 8 M", result, 8)
    print_amount("the same: peak memory", large.peak_megabytes, "MB", 1000)


def operators(runs: int) -> None:
    def run(engine: str) -> float:
        with tempfile.TemporaryDirectory() as cache:
            flags = "--engine", engine, "--cache", cache, "--json"
            return cpu_timed([command(), "test", *flags], REPOSITORY).seconds

    result = paired(lambda: run("sim"), lambda: run("naga"), runs)
    print_row("the operators' tests, against lavapipe", result, 2)


def against_release(checkout: Path, runs: int) -> None:
    """Wall time, on the operators as that release has them, so that both run the same cases."""

    def run(folder: Path) -> float:
        with tempfile.TemporaryDirectory() as cache, using(folder), two_cores():
            flags = "--engine", "sim", "--cache", cache, "--json"
            return timed([command(), "test", *flags], checkout).seconds

    result = paired(
        lambda: run(Path(sys.executable).parent), lambda: run(checkout / ".venv/bin"), runs
    )
    print_row("the operators' tests, against the baseline", result, 0.6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=GROUPS, help="a group (repeatable)")
    parser.add_argument("--runs", type=int, default=3, help="pairs for each row (default: 3)")
    parser.add_argument(
        "--against", type=Path, metavar="CHECKOUT", help="compare with another checkout's .venv"
    )
    args = parser.parse_args()
    groups = args.only or GROUPS

    sys.path.append(str(REPOSITORY / "tests"))
    import needs

    compileall.compile_dir(REPOSITORY / "src", quiet=1)
    print_head()
    with tempfile.TemporaryDirectory() as folder:
        matmul = needs.SHARED / "runs/matmul.wgsl"
        if "races" in groups and matmul.exists():
            races(matmul, needs.npm_packages("wgsl_reflect@1.6.0"), Path(folder), args.runs)
        elif "races" in groups:
            print(f"skipped the comparison with detectRaces: it needs {matmul}")
        if "growth" in groups:
            growth(Path(folder))
    if "operators" in groups and args.against:
        against_release(args.against.resolve(), args.runs)
    elif "operators" in groups:
        operators(args.runs)


if __name__ == "__main__":
    main()
