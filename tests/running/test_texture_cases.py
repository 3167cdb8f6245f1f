"""Textures and samplers in JSON cases, Python cases and the fixture."""

import json

import numpy as np
import pytest

import needs
from wgslbuild.running.cases.textures import texture_of
from wgslbuild.running.sim import texels
from wgslbuild.webgpu.formats import FORMATS

HALVE = """@group(0) @binding(0) var image: texture_2d<f32>;
@group(0) @binding(1) var blend: sampler;
@group(0) @binding(2) var half: texture_storage_2d<rgba8unorm, write>;
@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
  let at = (vec2f(id.xy) + 0.5) / vec2f(textureDimensions(half));
  textureStore(half, id.xy, textureSampleLevel(image, blend, at, 0));
}
"""
CASES = """import numpy as np

def test_average():
    image = np.random.default_rng(0).integers(0, 256, (4, 6, 4), np.uint8)
    return {
        "workgroups": (3, 2),
        "inputs": {"image": image, "blend": {"magFilter": "FILTER"}},
        "expected": {"half": image.reshape(2, 2, 3, 2, 4).mean((1, 3)) / 255},
        "atol": 0.01,
    }
"""
IMAGE = {"format": "rg16float", "size": [2, 2], "values": [0, 1, 0, 1, 1, 1, 1, 1]}
HALF = {"format": "rgba8unorm", "size": [1, 1], "fill": "unwritten"}


def run(workspace, engine="sim", **buffers):
    workspace.write("halve.wgsl", HALVE)
    given = {"image": IMAGE, "blend": {"magFilter": "linear"}, "half": HALF} | buffers
    workspace.write("case.json", json.dumps({"dispatch": [1], "buffers": given}))
    return workspace.run("run", "halve.wgsl", "--case", "case.json", "--engine", engine, "--json")


def test_a_json_case_on_the_simulator_and_an_adapter(workspace):
    needs.adapter()
    result = run(workspace, "auto", half=HALF | {"expected": [0.5, 1, None, 1]})
    assert (result.status, result.codes) == (0, [])
    assert result.report["outputs"]["half"] == pytest.approx([0.5, 1, 0, 1], abs=0.004)
    (fault,) = run(workspace, half=HALF | {"expected": [0.49, 1, 0, 1]}).diagnostics
    assert "worst index [0, 0, 0]" in fault["message"] and "half[0, 0]" in json.dumps(fault)


@pytest.mark.parametrize(
    ("buffers", "problem"),
    [
        ({"image": {"dtype": "f32", "length": 4, "fill": 0}}, "a texture has no key 'dtype'"),
        ({"blend": {"magFilter": "lineer"}}, "did you mean 'linear'"),
        ({"blend": {"compare": "less"}}, "takes no 'compare'"),
        ({"half": HALF | {"expected": [1]}}, "must have the shape [1, 1, 4]"),
    ],
)
def test_a_mistake_in_a_json_case_is_placed(workspace, buffers, problem):
    result = run(workspace, **buffers)
    (fault,) = result.diagnostics
    assert (result.status, fault["file"], problem in fault["message"]) == (1, "case.json", True)


def test_a_python_case(workspace):
    needs.adapter()
    workspace.write("kernels/halve.wgsl", HALVE)
    workspace.write("wgslbuild.toml", 'kernel.halve = { source = "halve.wgsl", cases = "case.py" }')
    for name, counts in (("linear", (1, 0)), ("nearest", (0, 1))):
        workspace.write("case.py", CASES.replace("FILTER", name))
        result = workspace.run("test", "--json")
        assert (result.counts["passed"], result.counts["failed"]) == counts
    workspace.write("case.py", CASES.replace("FILTER", "linear"))
    assert workspace.run("bench", "--seconds", "0.01", "--json").counts["measured"] == 1


def test_the_fixture(run_kernel, tmp_path):
    (path := tmp_path / "halve.wgsl").write_text(HALVE)
    image = np.array([[[0.2, 0.4, 0.6, 1]]], np.float32)
    result = run_kernel(path, workgroups=2, inputs={"image": image}, outputs={"half": (1, 2, 4)})
    np.testing.assert_allclose(result["half"], np.tile(image, (1, 2, 1)), atol=1e-6)


def sampled(dimension="2d", sample_type="float"):
    layout = {"texture": {"viewDimension": dimension, "sampleType": sample_type}}
    return {"name": "t", "type": "texture", "wgslType": "texture", "layout": layout}


@pytest.mark.parametrize(
    ("binding", "given", "format_", "extent", "numbers"),
    [
        (sampled(), [[1, 2, 3]], "r32float", (3, 1, 1), [1, 2, 3]),
        (sampled(), {"size": [2.0, np.int64(1)], "fill": 1}, "r32float", (2, 1, 1), [1, 1]),
        (sampled("1d", "sint"), [[-1, 2]], "rg32sint", (1, 1, 1), [-1, 2]),
        (sampled(), np.uint8([[255, 51]]), "r8unorm", (2, 1, 1), [1, 0.2]),
        (sampled("3d"), np.ones((2, 1, 1)), "r32float", (1, 1, 2), [1, 1]),
        (sampled(sample_type="depth"), [[0.5]], "depth32float", (1, 1, 1), [0.5]),
        (sampled(), {"levels": 2, "values": [[[1, 2]], [[3]]]}, "r32float", (2, 1, 1), [1, 2, 3]),
        (
            sampled(),
            {"format": "bgra8unorm", "size": [1, 1], "values": b"\xff\0\0\0"},
            *("bgra8unorm", (1, 1, 1), [0, 0, 1, 0]),
        ),
        (
            sampled(sample_type="sint"),
            {"format": "r8sint", "size": [130, 1], "fill": "iota"},
            *("r8sint", (130, 1, 1), [*range(128), 0, 1]),
        ),
    ],
)
def test_the_forms_of_a_texture(binding, given, format_, extent, numbers):
    view, _, data = texture_of(binding, given)
    assert (view.format, view.extent) == (format_, extent)
    held = texels.from_bytes(FORMATS[format_], data() if callable(data) else data)
    assert held.ravel().tolist() == pytest.approx(numbers)


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        (np.ones((2, 2, 3)), "3 channels"),
        (np.ones(4), "needs a 'size'"),
        (None, "needs a 'size'"),
        ([["a"]], "array of numbers"),
        ({"size": [2, 2]}, "either 'fill' or 'values'"),
        ({"size": [2, 0], "fill": 1}, "numbers from 1"),
        ({"size": [2, 2, 2], "fill": 1}, "takes 2 numbers"),
        ({"size": [2, 2], "levels": 3, "fill": 1}, "from 1 to 2 levels"),
        ({"size": [2, 2], "fill": [1]}, "must be iota"),
        ({"size": [2, 2], "values": [1, 2, 3]}, "has 3 values, and its texels hold 4"),
        ({"format": "bc1-rgba-unorm", "values": [[1]]}, "no uncompressed texture format"),
        ({"format": "r8uint", "values": [[1]]}, "cannot be r8uint"),
        ({"format": "r8unorm", "values": [[200]]}, "200, which r8unorm cannot hold"),
        ({"format": "r16float", "size": [1], "fill": 1e5}, "which r16float cannot hold"),
    ],
)
def test_what_is_no_texture(given, problem):
    with pytest.raises((TypeError, ValueError), match=problem):
        texture_of(sampled(), given)
