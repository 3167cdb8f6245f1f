"""Programs of several commands: moving data, indirect dispatches, budgets and samples."""

from dataclasses import replace

import numpy as np
import pytest

from support.simulation import Unwritten, make_program
from wgslbuild.running.sim.findings import NotSimulated
from wgslbuild.running.sim.simulator import simulate
from wgslbuild.webgpu.program import Buffer, BufferRange, Clear, Copy, Data, Garbage, Write


def one_dispatch(body, count=8, groups=1, size=8, y=None):
    wgsl = f"""enable subgroups; @group(0) @binding(0) var<storage, read> x: array<f32>;
    @group(0) @binding(1) var<storage, read_write> y: array<f32>; var<workgroup> t: array<f32, 64>;
    @compute @workgroup_size({size}) fn main(@builtin(global_invocation_id) id: vec3u,
      @builtin(local_invocation_index) l: u32, @builtin(workgroup_id) g: vec3u) {{
      let i = id.x; {body} }}"""
    x = np.arange(count, dtype=np.float32)
    return make_program(wgsl, {"x": x, "y": Unwritten(count) if y is None else y}, groups)


def floats(result, name="y"):
    return np.frombuffer(result.outputs[name], np.float32).tolist()


def test_writes_copies_clears_and_an_indirect_dispatch_run_in_order():
    program, blobs = one_dispatch("y[i] = x[i] + 1.0;", size=2)
    (dispatch,) = program.commands
    counts = BufferRange("counts", 4, 12)
    commands = (
        Write(counts, Data.stored_in(blobs, np.uint32([2, 1, 1]).tobytes())),
        replace(dispatch, workgroups=counts),
        Copy(BufferRange("y", 8, 8), BufferRange("x", 0, 8)),
        Clear(BufferRange("y", 16, 16)),
        replace(dispatch, workgroups=(1, 1, 1)),
        replace(dispatch, workgroups=(0, 1, 1)),
    )
    resources = {**program.resources, "counts": Buffer(16)}
    result = simulate(replace(program, commands=commands, resources=resources), blobs)
    assert (floats(result), result.findings) == ([4, 5, 3, 4, 0, 0, 0, 0], [])


def test_a_copy_carries_faults_and_unwritten_bytes_and_a_finding_has_its_command():
    program, blobs = one_dispatch("if i < 7u { y[i] = 1.0 / x[i]; }")
    back = Copy(program.whole("y"), program.whole("x"))
    first, second = (
        simulate(replace(program, commands=commands, outputs=outputs), blobs).findings
        for commands, outputs in [
            ((Clear(BufferRange("y", 0, 4)), *program.commands, back), ("x",)),
            ((back, *program.commands), ()),
        ]
    )
    assert [(f.code, f.command) for f in first] == [("non-finite", 1)]
    assert [(f.code, f.command) for f in second] == [("uninitialized", 1)]


@pytest.mark.parametrize(
    ("body", "codes"), [("y[0] = x[0];", []), ("y[0] += x[0];", ["uninitialized"])]
)
def test_garbage_need_not_be_filled_but_must_not_be_read(body, codes):
    program, blobs = one_dispatch(body, size=1)
    result = simulate(program.starting_with({"y": Garbage(b"\xff", 32)}), blobs)
    assert [finding.code for finding in result.findings] == codes


def test_each_dispatch_has_its_own_budget():
    program, blobs = one_dispatch("y[i] = x[i];")
    assert (
        simulate(replace(program, commands=program.commands * 500), blobs, step_limit=100).findings
        == []
    )


def test_the_read_that_select_discards_is_marked():
    result = simulate(*one_dispatch("y[i] = select(0.0, x[i + 1u], i < 7u);\ny[i] += t[i + 60u];"))
    assert [finding.discarded for finding in result.findings] == [True, False]


def test_a_sample_has_the_edges_and_is_the_same_at_each_subgroup_size():
    body = "if g.y == 0u { t[l] = 1.0; } workgroupBarrier();"
    body += "y[g.y * 6400u + i] = t[63u - l] + subgroupAdd(0.0);"
    program, blobs = one_dispatch(body + "_ = x[0];", count=640_000 - 1, groups=(100, 100), size=64)
    with pytest.raises(NotSimulated):
        simulate(program, blobs, step_limit=2000)
    result = simulate(program, blobs, sample_steps=5000)
    (ran,) = result.observed["dispatches"]
    assert 8 < ran["workgroups"] < 2000
    assert (ran["total"], result.observed["stale"]) == (10_000, ["y"])
    (finding,) = result.findings
    assert (finding.code, finding.invocation.workgroup) == ("out-of-bounds", (99, 99, 0))
    everything = simulate(program, blobs, [32], sample_steps=10**8)
    assert everything.observed["dispatches"][0]["workgroups"] == 10_000


def test_what_follows_a_skipped_dispatch_is_marked_and_its_numbers_are_not_judged():
    program, blobs = one_dispatch("y[i] = 1.0 / x[i];")
    (dispatch,), (pipeline,) = program.commands, program.pipelines
    unsupported = replace(
        program.modules[0],
        code=program.modules[0].code.replace(
            "let i", "var m: subgroup_matrix_left<f32, 8, 8>; let i"
        ),
    )
    program = replace(
        program,
        modules=(*program.modules, unsupported),
        pipelines=(pipeline, replace(pipeline, module=1)),
        commands=(
            replace(dispatch, pipeline=1),
            Copy(program.whole("y"), program.whole("x")),
            dispatch,
        ),
    )
    result = simulate(program, blobs, sample_steps=1000)
    skipped, after = result.observed["dispatches"]
    assert "subgroup matrices" in skipped["skipped"]
    assert (after["workgroups"], after["stale"], result.findings) == (1, True, [])


def test_the_bytes_that_a_dispatch_touched():
    program, blobs = one_dispatch("if i % 4u < 2u { y[0u + i] = x[i / 2u * 2u]; }")
    result = simulate(program, blobs, observe={"touched": ["x", "y"]})
    found = [
        (t["resource"], t["access"], t["scalar"], t["ranges"]) for t in result.observed["touched"]
    ]
    assert found == [
        ("x", "read", "f32", [[0, 4], [16, 20]]),
        ("y", "write", "f32", [[0, 8], [16, 24]]),
    ]


def test_the_last_writer_of_an_element():
    body = "y[i] = x[i];\nstorageBarrier(); if l == 2u { y[i + 1u] = 0.0; }"
    program, blobs = one_dispatch(body, count=16, groups=2)
    for element, line, invocation in (11, 6, 10), (12, 5, 12):
        found = simulate(program, blobs, observe={"last_writer": ["y", 4 * element]}).observed
        writer = found["last_writer"]
        assert (writer["span"][2], writer["invocation"]) == (line, [invocation, 0, 0])


@pytest.mark.parametrize(("first", "codes"), [("x[i]", []), ("1.0 / x[i]", ["non-finite"])])
def test_each_subgroup_size_starts_from_what_came_before(first, codes):
    program, blobs = one_dispatch(f"y[i] = {first};")
    later, _ = one_dispatch("y[i] += quadBroadcast(x[i], 0u) + subgroupMax(0.0);")
    (dispatch,), (pipeline,) = program.commands, program.pipelines
    program = replace(
        program,
        modules=program.modules + later.modules,
        pipelines=(pipeline, replace(pipeline, module=1)),
        commands=(dispatch, replace(dispatch, pipeline=1)),
    )
    findings = simulate(program, blobs).findings
    assert [f.code for f in findings if "with subgroups" not in f.message] == codes
    assert len(findings) == len(codes)
