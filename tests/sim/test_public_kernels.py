"""Doppler's and llama.cpp's kernels: all load, and some are run against numpy."""

import functools
import json

import numpy as np
import pytest

import needs
from support.simulation import Unwritten, run
from wgslbuild.language.dialects import find_dialect
from wgslbuild.language.wgsl.entry_points import find_entry_points
from wgslbuild.language.wgsl.program import analyse
from wgslbuild.running.sim import kernel

ROWS, COLUMNS = 3, 700
X = np.random.default_rng(0).normal(size=(ROWS, COLUMNS)).astype(np.float32)
WEIGHT, BIAS, _ = X[::-1].copy()
SOFTMAX = np.exp(X) / np.exp(X).sum(1, keepdims=True)
RMS_NORM = X / np.sqrt((X * X).mean(1, keepdims=True) + 1e-5)


def doppler(name):
    return (needs.doppler() / "src/gpu/kernels" / f"{name}.wgsl").read_text(encoding="utf-8")


@functools.cache
def llama_file(name):
    return (needs.llama_cpp_shaders() / name).read_text(encoding="utf-8")


def llama(name, **defines):
    return find_dialect("ggml").expand(f"{name}.wgsl", defines, llama_file).text


def test_every_doppler_entry_loads():
    loaded = []
    for path in (needs.doppler() / "src/gpu/kernels").rglob("*.wgsl"):
        wgsl = path.read_text(encoding="utf-8")
        for entry in find_entry_points(wgsl):
            loaded.append(kernel.load(wgsl, entry.name).size)
    assert len(loaded) >= 296


def test_every_llama_cpp_variant_without_subgroup_matrices_loads():
    variants = json.loads(needs.shared("dialects/llama.cpp.json").read_text())
    texts = {
        llama(variant["source"].removesuffix(".wgsl"), **variant["params"])
        for variant in variants
        if not variant["output"].startswith("sgmatrix/") and not variant.get("invalid")
    }
    assert len([kernel.load(wgsl, "main").size for wgsl in texts]) > 600


def struct(wgsl, name, **members):
    """A struct of scalars, with zero for each member that is not given."""
    program = analyse(wgsl)
    type_ = program.declared(program.names.module_scope[name]).type
    assert members.keys() <= type_.places.keys()
    fields = [(member.name, member.type.name[0] + "4") for member in type_.members]
    return np.array([tuple(members.get(name, 0) for name, _ in fields)], fields)


def check(result, output, expected, findings=(), tolerance=1e-4):
    actual = result.outputs[output].reshape(expected.shape)
    np.testing.assert_allclose(actual, expected, tolerance, tolerance)
    assert {(f.code, f.severity, f.variable) for f in result.findings} == set(findings)


def rms_norm(entry, **options):
    wgsl = doppler("rmsnorm")
    u = struct(wgsl, "Uniforms", size=COLUMNS, num_tokens=ROWS, eps=1e-5, output_scale=1)
    buffers = {"u": u, "input": X, "weight": WEIGHT, "output": Unwritten(X.size)}
    buffers |= {"residual": X, "residual_sum_output": X}
    return run(wgsl, buffers, ROWS, entry=entry, **options)


def test_doppler_rms_norm():
    check(rms_norm("main"), "output", RMS_NORM * WEIGHT)


def test_doppler_rms_norm_on_subgroups_needs_a_size_of_at_least_8():
    findings = [("out-of-bounds", "error", "sg_partial_sums"), ("subgroup-size", "error", "output")]
    check(rms_norm("main_subgroup"), "output", RMS_NORM * WEIGHT, findings)
    check(rms_norm("main_subgroup", subgroup_sizes=[8, 16, 32, 128]), "output", RMS_NORM * WEIGHT)


def test_doppler_layer_norm():
    wgsl = doppler("layernorm")
    u = struct(wgsl, "Uniforms", size=COLUMNS, num_tokens=ROWS, eps=1e-5)
    buffers = {"u": u, "input": X, "weight": WEIGHT, "bias": BIAS, "output": Unwritten(X.size)}
    normal = (X - X.mean(1, keepdims=True)) / np.sqrt(X.var(1, keepdims=True) + 1e-5)
    check(run(wgsl, buffers, ROWS + 1), "output", normal * WEIGHT + BIAS)


def test_doppler_group_norm_takes_the_root_of_a_negative_variance():
    wgsl = doppler("groupnorm_stats")
    u = struct(wgsl, "Uniforms", channels=ROWS, height=7, width=100, num_groups=ROWS, eps=1e-5)
    buffers = {"u": u, "input": X, "stats": Unwritten(2 * ROWS)}
    expected = np.stack([X.mean(1), (X.var(1) + 1e-5) ** -0.5], axis=1)
    check(run(wgsl, buffers, ROWS), "stats", expected)
    (finding,) = run(wgsl, {**buffers, "input": X / 1000 + 100}, ROWS).findings
    assert (finding.code, finding.site.text) == ("non-finite", "sqrt(variance + u.eps)")


def test_doppler_softmax_on_subgroups_needs_a_size_of_at_least_8():
    wgsl = doppler("softmax_subgroup")
    u = struct(wgsl, "Uniforms", inner_size=COLUMNS, outer_size=ROWS, temperature=1)
    buffers = {"u": u, "input": X, "output": Unwritten(X.size)}
    findings = [("out-of-bounds", "error", f"sg_partial_{end}") for end in ("max", "sum")]
    findings.append(("subgroup-size", "error", "output"))
    check(run(wgsl, buffers, ROWS, entry="main_subgroup"), "output", SOFTMAX, findings)


def test_doppler_matmul():
    wgsl = doppler("matmul_f32")
    a, b = X.ravel()[:740].reshape(20, 37), X.ravel()[:1221].reshape(37, 33)
    u = struct(wgsl, "Uniforms", M=20, N=33, K=37, alpha=1)
    check(run(wgsl, {"u": u, "A": a, "B": b, "C": Unwritten(660)}, (2, 3)), "C", a @ b)


def on_rows(wgsl, output, **members):
    params = struct(wgsl, "Params", ne0=COLUMNS, **members)
    return run(wgsl, {"params": params, "src": X, "dst": output}, ROWS)


def test_llama_cpp_sum_rows():
    wgsl = llama("sum_rows", WG_SIZE=256)
    check(on_rows(wgsl, Unwritten(ROWS), stride_src1=COLUMNS, ne1=ROWS, ne2=1), "dst", X.sum(1))


def test_llama_cpp_argmax():
    wgsl = llama("argmax", WG_SIZE=256, VEC4=True)
    check(on_rows(wgsl, Unwritten(ROWS, np.int32)), "dst", X.argmax(1))


def test_llama_cpp_rms_norm():
    wgsl = llama("row_norm", WG_SIZE=128, RMS_NORM=True, SRC_F32=True, DST_F32=True)
    strides = {"stride_src1": COLUMNS, "stride_dst1": COLUMNS}
    check(on_rows(wgsl, Unwritten(X.size), ne1=ROWS, ne2=1, eps=1e-5, **strides), "dst", RMS_NORM)


def test_llama_cpp_softmax_reads_what_select_then_discards():
    members = {"stride_src01": COLUMNS, "stride_dst1": COLUMNS, "ne1": ROWS, "scale": 1}
    members |= dict.fromkeys(("ne2", "ne12", "ne13"), 1)
    result = on_rows(llama("soft_max", WG_SIZE=256), Unwritten(X.size), **members)
    findings = [("out-of-bounds", "warning", "cache"), ("uninitialized", "error", "dst")]
    check(result, "dst", SOFTMAX, findings)


@pytest.mark.parametrize("scale", [1, 1e5])
def test_llama_cpp_matmul_reads_past_its_inputs_and_stages_f32_as_f16(scale):
    flags = ["FLOAT", "MUL_ACC_FLOAT", "INIT_SRC0_SHMEM_FLOAT", "INIT_SRC1_SHMEM_FLOAT", "VEC"]
    defines = {"SRC0_INNER_TYPE": "f32", "SRC1_INNER_TYPE": "f32", **dict.fromkeys(flags, True)}
    defines |= {"TILE_M": "4u", "TILE_N": "4u", "TILE_K": "8u"}
    wgsl = llama("mul_mat_reg_tile", WORKGROUP_SIZE_M="8u", WORKGROUP_SIZE_N="8u", **defines)
    a, b = X.ravel()[:720].reshape(36, 20) * scale, X.ravel()[:100].reshape(5, 20)
    ones = dict.fromkeys(("bs02", "bs03", "broadcast2", "broadcast3"), 1)
    params = struct(wgsl, "MulMatParams", m=36, n=5, k=20, stride_01=20, stride_11=20, **ones)
    result = run(wgsl, {"params": params, "src0": a, "src1": b, "dst": Unwritten(180)}, 2)
    if scale == 1:
        findings = [("out-of-bounds", "warning", name) for name in ("src0", "src1")]
        check(result, "dst", b @ a.T, findings, tolerance=1e-2)
    else:
        assert "vec4<f16>(src0_val)" in [f.site.text for f in result.findings]
