"""naga without its driver: the C declarations, folded overrides, and the same verdicts."""

import ctypes
import json
import os
import subprocess
import sys

import pytest

import needs
from support.workspace import kernel
from wgslbuild.building.engines import pool, wgpu_native
from wgslbuild.building.engines.folding import fold_overrides
from wgslbuild.building.workspace import Workspace
from wgslbuild.inputs.project.options import Options

LANE = """enable subgroups;
{}
@group(0) @binding(0) var<storage, read_write> seen: array<u32>;
@compute @workgroup_size(4, ROWS)
fn main(@builtin(local_invocation_index) i: u32,
        @builtin(subgroup_invocation_id) lane: u32) {{ seen[i] = lane; }}
"""
# The driver takes minutes over all of llama.cpp's variants. Set this to 1 to compare them all.
LLAMA_CPP_STEP = int(os.environ.get("LLAMA_CPP_STEP", 64))

_READ_HEADER = """
import json, sys
from wgslbuild.building.engines.quick_cffi import parse_only_mentioned_typedefs
parse_only_mentioned_typedefs()
from wgpu.backends.wgpu_native._ffi import ffi, lib
structs, constants = json.loads(sys.argv[1])
print(json.dumps([
    {s: [ffi.sizeof(s), {m: ffi.offsetof(s, m) for m in ms}] for s, (_, ms) in structs.items()},
    {name: getattr(lib, name) for name in constants},
]))
"""


def test_our_declarations_are_those_of_wgpus_header():
    structs = {
        f"WGPU{name}": [
            ctypes.sizeof(kind),
            {
                member: getattr(kind, member).offset
                for member, _ in kind._fields_
                if member != "rest"
            },
        ]
        for name, kind in vars(wgpu_native).items()
        if hasattr(kind, "_fields_") and name[0] != "_"
    }
    features = wgpu_native.FEATURES | wgpu_native.EXPERIMENTS
    constants = {
        ("WGPUNativeFeature_" if number >> 16 else "WGPUFeatureName_")
        + name.title().replace("-", ""): number
        for name, number in features.items()
    }
    constants |= {f"WGPUBackendType_{name}": n for n, name in wgpu_native.BACKENDS.items()}
    constants |= {f"WGPUAdapterType_{name}": n for n, name in wgpu_native.ADAPTER_TYPES.items()}
    constants |= {
        "WGPUSType_ShaderSourceWGSL": wgpu_native.SHADER_SOURCE_WGSL,
        "WGPUSType_NativeLimits": wgpu_native.NATIVE_LIMITS,
        "WGPUSType_InstanceExtras": wgpu_native.INSTANCE_EXTRAS,
        "WGPUCallbackMode_AllowProcessEvents": wgpu_native.ALLOW_PROCESS_EVENTS,
    }
    command = [sys.executable, "-c", _READ_HEADER, json.dumps([structs, constants])]
    assert len(structs) > 10
    assert json.loads(subprocess.check_output(command)) == [structs, constants]


@pytest.mark.parametrize(
    ("text", "constants", "expected"),
    [
        ("override A: u32 = 1;", {}, "const A: u32 = 1;"),
        ("override A: u32 = 1;", {"A": 7.0}, "const A: u32 = 7;"),
        ("@id(3) override A: i32;", {"3": -2.0}, "const A: i32 = -2;"),
        ("override A = 1; override B = .5h;", {}, "const A: i32 = 1; const B: f16 = .5h;"),
        ("override A = true; // override B = 1;", {"A": 0.0}, "const A: bool = false;"),
        ("override A = 1e3;", {"A": 1e-7}, "const A: f32 = 1e-07;"),
        ("override A: u32;\nconst no_override = 1;", {}, "override A: u32; const no_override = 1;"),
        ("override A = 1u; override B = A * 2;", {}, None),
        ("@id(N) override A: u32 = 1;", {}, None),
    ],
)
def test_overrides_are_folded_or_left_to_the_pipeline(text, constants, expected):
    folded = fold_overrides(text, constants)
    assert (folded and " ".join(folded.split())) == expected


@pytest.fixture(scope="module")
def refusals():
    """naga's refusals of some kernels, which must be the same with the driver and without."""
    needs.adapter()
    naga = pool.Pool("wgslbuild.building.engines.naga", 1, 1, 1, timeout=300)

    def compare(kernels):
        jobs = {name: pool.CompileJob(*request, "thorough") for name, request in kernels.items()}
        for job in jobs.values():
            naga.submit(job)
        refused = {}
        for name, job in jobs.items():
            naga.wait(job)
            quick = job.verdict.pop("quick", job.verdict)
            # An override with no value is left unfolded, as Dawn has already reported it.
            if "Missing value" not in str(job.verdict):
                assert quick == job.verdict, name
            if quick["messages"] or any(quick["pipelines"]):
                refused[name] = quick
                assert all(message["line"] for message in quick["messages"]), name
        return refused

    yield compare
    naga.close()


def kernels_of(root, every=1, files=None, **paths):
    """Each unit's text and pipelines."""
    from wgslbuild.building.units.loose import loose_units
    from wgslbuild.building.units.shader import shader_of

    with Workspace(Options(project=str(root), paths=paths), keep_cache=False) as opened:
        db = opened.db
        units = loose_units(db, opened.project, files) if files else opened.units().units
        shaders = [shader_of(db, unit) for unit in units[::every]]
        return {shader.name: (shader.text, shader.pipeline_requests()) for shader in shaders}


def test_the_driver_changes_no_verdict_on_doppler(refusals, tmp_path):
    source = needs.doppler() / "src"
    registry = str(source / "config/kernels/registry.json")
    refused = refusals(kernels_of(tmp_path, kernels=str(source / "gpu/kernels"), registry=registry))
    assert sum(bool(verdict["messages"]) for verdict in refused.values()) == 2
    errors = [error for verdict in refused.values() for error in verdict["pipelines"] if error]
    assert ["multi dimensional" in error for error in errors] == [True] * 4


def test_the_driver_changes_no_verdict_on_the_cases(refusals, tmp_path):
    files = [str(path) for path in needs.shared("cases").glob("*.wgsl")]
    assert refusals(kernels_of(tmp_path, files=files))


def test_the_driver_changes_no_verdict_on_llama_cpp(refusals, workspace):
    listed = json.loads(needs.shared("dialects/llama.cpp.json").read_bytes())
    workspace.write("variants.json", json.dumps([v for v in listed if not v.get("invalid")]))
    config = 'dialect = "ggml"\nvariants = ["variants.json"]\nignore = ["**"]\n'
    workspace.write("wgslbuild.toml", config)
    kernels = kernels_of(workspace.root, LLAMA_CPP_STEP, kernels=str(needs.llama_cpp_shaders()))
    assert len(refusals(kernels)) < len(kernels)


def test_the_driver_changes_no_verdict_on_overrides(refusals):
    divide = "fn other() -> u32 { return 8u / N; }\n"
    kernels = {
        "default": (LANE.format("override ROWS = 4;"), [("main", {})]),
        "set": (LANE.format("override ROWS: u32 = 1;"), [("main", {}), ("main", {"ROWS": 2.0})]),
        "derived": (LANE.format("override A = 1u; override ROWS = A + 1;"), [("main", {})]),
        "by id": (LANE.format("@id(9) override ROWS: u32;"), [("main", {"9": 2.0})]),
        "one row": (LANE.format("override ROWS = 4;"), [("main", {"ROWS": 1.0})]),
        "used": ("override N = 0u;\n" + divide + kernel("f32(other())"), [("main", {})]),
        "unused": ("override N = 0u;\n" + divide + kernel(), [("main", {})]),
    }
    refused = refusals(kernels)
    assert [*refused] == ["default", "set", "derived", "by id", "used"]
    assert refused["set"]["places"] == [None, [6, 9]]


@pytest.mark.parametrize("rows", ["const ROWS = 4;", "override ROWS = 4;"])
def test_a_refusal_that_naga_does_not_place_gets_its_line(workspace, rows):
    needs.adapter()
    workspace.write("kernels/a.wgsl", LANE.format(rows))
    (found,) = workspace.build(engine="auto").diagnostics
    assert (found["code"], found["line"], found["column"]) == ("portability", 6, 9)
    assert "multi dimensional" in found["message"]


def test_a_thorough_opinion_also_serves_a_plain_build(workspace):
    needs.adapter()
    workspace.write("kernels/a.wgsl", kernel())
    workspace.write("kernels/b.wgsl", kernel("2.0"))
    assert workspace.build(engine="all").counts["validated"] == 2
    workspace.write("kernels/b.wgsl", kernel("3.0"))
    assert workspace.build(engine="auto").counts["validated"] == 1
    assert workspace.build(engine="all").counts["validated"] == 1


@pytest.mark.parametrize("engine", ["auto", "all"])
def test_a_crash_in_a_second_opinion_is_not_checked_and_fails_nothing(workspace, engine):
    needs.adapter()
    workspace.write("kernels/a.wgsl", kernel())
    with workspace.open(engine=engine) as opened:
        naga = opened.checker.engines[1]
        opened.begin()
        naga.probe()
        process = naga._pool._workers[0].child._process
        naga._pool._timeout = 0.05
        process.send_signal(19)  # SIGSTOP
        build = opened.build()
    (found,), status = build.report.diagnostics, build.report.engines[1]
    assert (build.report.ok, found.severity, found.code, found.line) == (
        (True, "warning", "unchecked", 3)
    )
    assert (status["checked"], status["unchecked"]) == (0, 1) and "no answer" in status["reason"]
    assert build.products.checked[0].by_engine == {"dawn": "valid", "naga": "unchecked"}


def test_wgpus_own_features_are_no_errors_where_naga_judges(workspace):
    needs.adapter()
    native = {
        "atlas": "@group(1) @binding(0) var pages: binding_array<texture_2d<f32>, 4>;\n"
        + kernel("textureLoad(pages[1], vec2i(0), 0).x"),
        "double": "var<private> x: f64;\n" + kernel("f32(x)"),
        "long": "var<private> x: u64;\n" + kernel("f32(x)"),
        "rays": "enable wgpu_ray_query;\n" + kernel(),
        "old_push": "var<push_constant> x: f32;\n" + kernel("x"),
        "old_rays": "@group(1) @binding(0) var scene: acceleration_structure;\n" + kernel(),
    }
    for name, text in native.items():
        workspace.write(f"kernels/{name}.wgsl", text)
    result = workspace.build(engine="naga")
    unchecked = {each["kernel"] for each in result.diagnostics if each["code"] == "unchecked"}
    assert result.status == 0
    assert {"rays.wgsl", "old_push.wgsl", "old_rays.wgsl"} <= unchecked
    assert len(unchecked) == result.report["engines"][0]["unchecked"]
    assert workspace.build(engine="auto").status == 1

    workspace.write("kernels/long.wgsl", "var<private> x: u64;\n" + kernel("x"))
    errors = [each for each in workspace.build(engine="naga").diagnostics if each["code"] == "wgsl"]
    assert [each["kernel"] for each in errors] == ["long.wgsl"]
