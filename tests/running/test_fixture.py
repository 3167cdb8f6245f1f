"""The `run_kernel` fixture."""

import os
import subprocess
import sys

import numpy as np
import pytest

import needs
from support.workspace import NO_ADAPTER, kernel

PARTICLES = """
struct Particle { position: vec3f, mass: f32 }
struct Step { turn: mat3x3f, by: vec3f, times: u32 }
@group(2) @binding(3) var<uniform> step: Step;
@group(0) @binding(0) var<storage, read_write> particles: array<Particle>;
@group(0) @binding(1) var<storage, read> unused: array<f32>;
@group(0) @binding(2) var<storage, read_write> masses: array<i32>;
@id(7) override GAIN: i32;

@compute @workgroup_size(1) fn advance(@builtin(workgroup_id) id: vec3u) {
  particles[id.x].position = step.turn * particles[id.x].position + step.by * f32(step.times);
  masses[id.x] = i32(particles[id.x].mass) * GAIN;
}
@compute @workgroup_size(1) fn rest() {}
"""


@pytest.fixture
def advance(run_kernel, tmp_path):
    needs.adapter()
    (tmp_path / "particles.wgsl").write_text(PARTICLES, encoding="utf-8")
    particles = np.array([([1, 2, 3], 4), ([5, 6, 7], 8)], [("position", "3f4"), ("mass", "f4")])
    step = {"turn": [[0, 1, 0], [0, 0, 1], [1, 0, 0]], "by": [1, 0, -1], "times": 10}

    def run(entry="advance", workgroups=2, outputs=None, constants=None, **inputs):
        return run_kernel(
            tmp_path / "particles.wgsl",
            entry,
            workgroups=workgroups,
            inputs={"particles": particles, "step": step} | inputs,
            outputs={"masses": 2} if outputs is None else outputs,
            constants=constants or {"GAIN": -2},
        )

    return run


def test_structs_padding_groups_and_constants_follow_the_shader(advance):
    result = advance()
    assert result["particles"]["position"].tolist() == [[13, 1, -8], [17, 5, -4]]
    assert (result["masses"].dtype, result["masses"].tolist()) == (np.int32, [-8, -16])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"workgroups": 1}, AssertionError, r"1 of the 2 elements of 'masses' were never written"),
        ({"workgroups": 3 / 2}, ValueError, "whole numbers from 0 up, not 1.5"),
        ({"workgroups": (2, 1, 1, 7)}, ValueError, "one to three numbers"),
        ({"entry": "advence"}, ValueError, "did you mean 'advance'"),
        ({"unused": [1.0]}, ValueError, "advance uses no binding 'unused'"),
        ({"outputs": {}}, ValueError, "give the binding 'masses' once"),
        ({"step": {"tims": 1}}, ValueError, "no field 'tims'; its fields are turn, by, times"),
        ({"step": {"times": -1}}, ValueError, "a whole number that fits u32, not -1"),
        ({"step": {"by": [1, 2, 3, 4]}}, ValueError, "step.by has too many values"),
        ({"constants": {"GAIM": 1}}, ValueError, "did you mean 'GAIN'"),
    ],
)
def test_mistakes_are_named(advance, arguments, error, message):
    with pytest.raises(error, match=message):
        advance(**arguments)


def test_a_short_input_is_not_padded_with_zeros(run_kernel, tmp_path):
    needs.adapter()
    (file := tmp_path / "last.wgsl").write_text(
        "@group(0) @binding(0) var<storage, read_write> a: array<f32, 3>;\n"
        "@compute @workgroup_size(1) fn main() { a[0] = a[2]; }",
        encoding="utf-8",
    )
    assert run_kernel(file, workgroups=1, inputs={"a": [1, 2, 3]})["a"].tolist() == [3, 2, 3]
    with pytest.raises(ValueError, match="'a' has too few values"):
        run_kernel(file, workgroups=1, inputs={"a": [1, 2]})


USER_TESTS = """
import sys

def test_the_plugin_is_light():
    assert not {"numpy", "jinja2", "wgslbuild.building.workspace"} & set(sys.modules)

def test_template(run_kernel):
    assert run_kernel("fill_7.wgsl", workgroups=1, outputs={"data": 64})["data"].sum() == 7 * 64

def test_broken(run_kernel):
    run_kernel("fill_nope.wgsl", workgroups=1, outputs={"data": 64})
"""


def test_a_users_pytest_run_finds_the_fixture_and_falls_back_with_no_adapter(workspace):
    needs.adapter()
    workspace.write("gpu/templates/fill.wgsl.jinja", kernel("{{ value }}"))
    workspace.write(
        "gpu/wgslbuild.toml",
        '[kernel.fill]\ntemplate = "fill.wgsl.jinja"\nmatrix = { value = [7, "nope"] }\n'
        'output = "fill_{value}.wgsl"',
    )
    workspace.write("pytest.ini", "[pytest]\nwgslbuild_project = gpu")
    workspace.write("test_mine.py", USER_TESTS)

    def run(env):
        command = [sys.executable, "-m", "pytest", "-rs"]
        done = subprocess.run(
            command, cwd=workspace.root, env=os.environ | env, capture_output=True
        )
        return done.stdout.decode(errors="replace")

    printed = run({})
    assert "1 failed, 2 passed" in printed and "templates/fill.wgsl.jinja:4: " in printed
    printed = run(NO_ADAPTER)
    assert "1 failed, 2 passed" in printed and "mesa-vulkan-drivers" in printed


SHARED_MEMORY = """
enable f16;
override N = 3;
struct Inputs { @builtin(local_invocation_index) lane: u32 }
struct Mixed { count: atomic<i32>, rows: array<array<vec2h, 3>, 5>, turn: mat2x2f }
@group(0) @binding(0) var<storage, read_write> y: array<u32>;
var<workgroup> tally: array<u32, N>;
var< /* shared */ workgroup> mixed: Mixed;
var<workgroup> flag: bool;

fn leave_traces(lane: u32) -> u32 {
  var seen = u32(atomicLoad(&mixed.count)) + u32(mixed.turn[1].y) + u32(flag);
  for (var i = 0; i < N; i++) { seen += tally[i] + u32(mixed.rows[i % 5][i % 3].y); }
  workgroupBarrier();
  atomicAdd(&mixed.count, 1);
  if lane == 0 {
    for (var i = 0; i < N; i++) { tally[i] = 1; mixed.rows[i % 5][i % 3].y = 1; }
    mixed.turn[1].y = 1;
    flag = true;
  }
  return seen;
}
@compute @workgroup_size(2, 2) fn main(@builtin(workgroup_id) group: vec3u, PARAMETER) {
  let flag = LANE;
  y[group.x * 4 + flag] = leave_traces(flag);
}
"""


@pytest.mark.parametrize(
    ("parameter", "lane"),
    [
        ("@builtin(local_invocation_index) tally: u32", "tally"),
        ("given: Inputs", "given.lane"),
        ("@builtin(local_invocation_id) id: vec3u", "id.y * 2 + id.x"),
    ],
)
def test_workgroup_memory_starts_as_zeros(run_kernel, tmp_path, parameter, lane):
    needs.adapter()
    path = tmp_path / "shared.wgsl"
    path.write_text(SHARED_MEMORY.replace("PARAMETER", parameter).replace("LANE", lane))
    result = run_kernel(path, workgroups=64, inputs={}, outputs={"y": 256}, constants={"N": 15})
    assert result["y"].tolist() == [0] * 256
