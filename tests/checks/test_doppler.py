"""Reflection, limits and drift on the 238 kernels of doppler-gpu 0.5.1."""

import contextlib
import json
import re

import pytest

import needs
from support.wgsl_oracle import COMPUTE_STAGE, Oracle
from support.workspace import Workspace
from wgslbuild.inputs.project.registry import parse_registry
from wgslbuild.language.wgsl.reflection import reflect_module


def corpus_flags():
    source = needs.doppler() / "src"
    return (
        "--kernels",
        source / "gpu/kernels",
        "--registry",
        source / "config/kernels/registry.json",
    )


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("doppler"))
    result = workspace.build(*corpus_flags())
    assert result.status == 0
    return workspace, result.diagnostics


def test_every_file_reflects_with_nothing_unknown():
    paths = list((needs.doppler() / "src/gpu/kernels").rglob("*.wgsl"))
    assert len(paths) == 238
    for path in paths:
        module = reflect_module(path.read_text(encoding="utf-8"), {})
        assert module["entries"]
        assert "null" not in json.dumps(module), path


def test_exactly_the_known_entries_need_more_than_the_defaults(built):
    workspace, diagnostics = built
    expected = json.loads(needs.shared("doppler/over-default-limits.json").read_bytes())
    entries = workspace.json("out/manifest.json")["entries"]
    assert {k: e["requiredLimits"] for k, e in entries.items() if e["requiredLimits"]} == expected
    warned = [
        f"{each['kernel']}#{each['entry']}" for each in diagnostics if each["code"] == "limit"
    ]
    assert sorted(warned) == sorted(expected)


@pytest.mark.parametrize(
    ("variant", "code", "values"),
    [
        ("matmul/w4a16_multicol_f16a", "binding-type", ["binding 3"]),
        ("matmul/w4a16_multicol_f16a", "binding-missing", ["binding 4"]),
        ("dequant/mxfp4_expert", "uniform-size", ["16 bytes", "needs 32"]),
        ("fused_matmul_rmsnorm/small", "uniform-field", ["'K' (u32) at offset 8", "'eps' (f32)"]),
        ("rmsnorm/default", "feature-undeclared", ["'subgroups'"]),
        ("topk/default", "workgroup-size", ["[32, 1, 1]", "[256, 1, 1]"]),
    ],
)
def test_known_drift_is_reported(built, variant, code, values):
    _, diagnostics = built
    found = [e["message"] for e in diagnostics if (e.get("variant"), e["code"]) == (variant, code)]
    assert any(all(value in message for value in values) for message in found), found


def test_the_project_can_adopt_strict(workspace):
    assert workspace.build(*corpus_flags(), "--strict").status == 1
    assert workspace.run("accept", "--engine", "dawn", *corpus_flags()).status == 0
    result = workspace.build(*corpus_flags(), "--strict")
    assert (result.status, result.codes) == (0, [])


def test_dawn_refuses_a_registrys_layout_exactly_where_we_report_drift(built):
    _, diagnostics = built
    source = needs.doppler() / "src"
    text = (source / "config/kernels/registry.json").read_text(encoding="utf-8")
    refused, taken = set(), set()
    with contextlib.closing(Oracle("wgpudawn")) as dawn:
        for variant in parse_registry(text, "registry.json").variants:
            sizes = {"uniform": variant.uniforms.size or 0}
            group = [
                {
                    "binding": each.index,
                    "visibility": COMPUTE_STAGE,
                    "buffer": {"type": each.type, "min_binding_size": sizes.get(each.type, 0)},
                }
                for each in variant.bindings
            ]
            code = (source / "gpu/kernels" / variant.wgsl).read_text(encoding="utf-8")
            constants = {name: float(value) for name, value in variant.constants.items()}
            error = dawn.pipeline_error(code, variant.entry, constants, [group])
            # The Null device cannot judge what is over its limits.
            if not re.search("exceeds the max|larger than the max|infringes limits", error or ""):
                (refused if error else taken).add(variant.id)
    codes = ("binding-type", "binding-missing", "uniform-size")
    drifted = {each["variant"] for each in diagnostics if each["code"] in codes}
    assert len(refused | taken) > 280
    assert refused == drifted & (refused | taken)
