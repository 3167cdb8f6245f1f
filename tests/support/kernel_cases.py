"""A small templated kernel with cases: y = x * factor. Its size and its step only change speed."""

CONFIG = """\
[kernel.times]
template = "times.wgsl.jinja"
matrix = { factor = [2, 3], size = [4, 8] }
overrides = [{ STEP = 1 }, { STEP = 2 }]
cases = "cases/times.py"
"""

TEMPLATE = """\
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
override STEP: u32;

@compute @workgroup_size({{ size }})
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  for (var i = id.x * STEP; i < min((id.x + 1) * STEP, arrayLength(&x)); i++) {
    y[i] = x[i] * {{ factor }};
  }
}
"""

CASES = """\
from math import ceil

import numpy as np


def times(params, count):
    x = np.arange(count, dtype=np.float32)
    return {
        "workgroups": ceil(count / (params["size"] * params["STEP"])),
        "inputs": {"x": x},
        "expected": {"y": x * params["factor"]},
        "flops": count,
    }

def test_ragged(params):
    return times(params, 21)

def bench_large(params):
    return times(params, 4096)
"""


def write_kernel(workspace, cases=CASES, template=TEMPLATE, config=CONFIG):
    workspace.write("wgslbuild.toml", config)
    workspace.write("templates/times.wgsl.jinja", template)
    workspace.write("cases/times.py", cases)
