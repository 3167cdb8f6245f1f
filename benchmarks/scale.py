"""Large projects: how a cold build grows with its variants, and a no-op beside ninja's."""

import shutil
import time
from pathlib import Path

from corpus import NOTHING, SETTLE_SECONDS
from timing import Run, build, paired, print_amount, print_row, timed

FILES = 10_000
FILES_PER_FOLDER = 100

KERNEL = """\
struct Params { count: u32, scale: f32 }
@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> values: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  if id.x < params.count {
    values[id.x] = values[id.x] * params.scale * {{ a }}.0 + {{ b }}.0;
  }
}
"""


def measure(scratch: Path, runs: int) -> None:
    _variants(scratch, min(runs, 3))
    _files(scratch / "files", runs)


def cold_variants(scratch: Path, variants: int) -> Run:
    root = scratch / "variants"
    shutil.rmtree(root, ignore_errors=True)
    (root / "templates").mkdir(parents=True)
    (root / "templates/axpb.wgsl.jinja").write_text(KERNEL, encoding="utf-8")
    matrix = f"{{ a = {list(range(variants // 100))}, b = {list(range(100))} }}"
    config = f'[kernel.axpb]\ntemplate = "axpb.wgsl.jinja"\nmatrix = {matrix}\n'
    (root / "wgslbuild.toml").write_text(config, encoding="utf-8")
    return build(root, "--engine", "dawn", expect={"validated": variants})


def write_files(root: Path) -> None:
    """A built project of plain kernels, and a ninja file that copies each."""
    rules = ["rule copy\n  command = cp $in $out"]
    for index in range(FILES):
        a, b = divmod(index, FILES_PER_FOLDER)
        path = root / f"kernels/group{a}/kernel{b}.wgsl"
        path.parent.mkdir(parents=True, exist_ok=True)
        text = KERNEL.replace("{{ a }}", str(a)).replace("{{ b }}", str(b))
        path.write_text(text, encoding="utf-8")
        rules.append(f"build copies/{a}/{b}.wgsl: copy {path.relative_to(root).as_posix()}")
    (root / "build.ninja").write_text("\n".join(rules) + "\n", encoding="utf-8")
    build(root, "--engine", "dawn", expect={"validated": FILES})
    time.sleep(SETTLE_SECONDS)


def no_op(root: Path) -> float:
    return build(root, "--engine", "dawn", expect=NOTHING).seconds


def _variants(scratch: Path, runs: int) -> None:
    peaks = []

    def cold(variants: int) -> float:
        run = cold_variants(scratch, variants)
        peaks.append(run.peak_megabytes)
        return run.seconds

    result = paired(lambda: cold(10_000), lambda: cold(1_000), runs)
    print_row("10,000 variants against 1,000, cold, --engine dawn", result, 12)
    print_amount("  peak memory of a process", max(peaks), "MB", 500)


def _files(root: Path, runs: int) -> None:
    ninja = shutil.which("ninja")
    if ninja is None:
        print("no-op on 10,000 files: not measured; install ninja-build")
        return
    write_files(root)
    timed([ninja], root)
    result = paired(lambda: no_op(root), lambda: timed([ninja], root).seconds, runs)
    print_row("no-op on 10,000 files against ninja, --engine dawn", result, 4)
