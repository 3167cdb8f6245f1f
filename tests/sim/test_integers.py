"""The `integer` finding: results that WGSL defines and nobody wants, and those that are meant."""

import numpy as np
import pytest

from support.simulation import Texture, run

HELPERS = """
fn cell(at: u32) -> u32 { return x[at % n]; }
fn pcg(v: u32) -> u32 {
  let state = v * 747796405u + 2891336453u;
  let word = ((state >> ((state >> 28u) + 4u)) ^ state) * 277803737u;
  return (word >> 22u) ^ word;
}
var<private> n: u32;
var<workgroup> best: array<vec2f, 8>;
var<private> seed: u32;
fn next() -> u32 { seed = seed * 1664525u + 1013904223u; return seed; }
"""


def findings(body, n=6):
    """`n` and `big` are known only at run time, and `i` runs from 0 to 7."""
    wgsl = f"""enable f16; @group(0) @binding(0) var<storage, read> x: array<u32>;
    @group(0) @binding(1) var<storage, read_write> y: array<u32>;
    @group(0) @binding(2) var<uniform> u: vec4u;
    @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {{
      n = u.x; let big = u.y; let back = u.z; let prime = u.w;
      {body}
    }} {HELPERS}"""
    u = np.array([n, 2**30, 2**32 - 1, 2654435761], np.uint32)
    x = np.arange(8, dtype=np.uint32)
    return run(wgsl, {"x": x, "y": 0 * x, "u": u}).findings


@pytest.mark.parametrize(
    ("body", "blamed"),
    [
        ("y[i] = x[(i - 1u) % n];", "i - 1u"),
        ("y[i] = cell(i - 1u);", "i - 1u"),
        ("if i == 0u { y[(i - 1u) % n] = 1u; }", "i - 1u"),
        ("var at = i; if i < 4u { at--; } y[i] = x[at % n];", "at--"),
        ("let p = vec2(i) - vec2(1u, 0u); y[i] = x[(p % n).x];", "vec2(i) - vec2(1u, 0u)"),
        ("y[i] = x[min(i - 1u, n)];", "i - 1u"),
        ("y[i] = x[u32(i32(i) - 1) % n];", "u32(i32(i) - 1)"),
        ("y[i] = x[i * big / big];", "i * big"),
        ("y[i] = x[i / 4u * 4u * big + 1u];", "i / 4u * 4u * big"),
        ("var size = big; size *= n; y[i] = x[size / big];", "size *= n"),
        ("y[i] = 9u / i;", "9u / i"),
        ("y[i] = (vec2(9u) % vec2(1u, i)).y;", "vec2(9u) % vec2(1u, i)"),
        ("var q = 9; q /= i32(i); y[i] = u32(q);", "q /= i32(i)"),
        ("y[i] = (1u << (i + 25u)) - 1u;", "1u << (i + 25u)"),
        ("y[i] = (big >> i) | (n << (32u - i));", "n << (32u - i)"),
        ("y[i] = u32(f32(big + i));", "f32(big + i)"),
        ("y[i] = u32(max(f32(big + i), 1.0) + 1.0);", "f32(big + i)"),
        ("y[i] = u32(floor(f32(big - i) / 1024.0));", "f32(big - i)"),
        ("best[i] = vec2(1.0, f32(big + i)); y[i] = u32(best[i].y);", "f32(big + i)"),
        ("y[i] = u32(f16(2048u + i));", "f16(2048u + i)"),
    ],
)
def test_what_is_reported(body, blamed):
    found = [f for f in findings(body) if f.code != "race"]
    assert [(f.code, f.severity, f.site.text.rstrip(";")) for f in found] == [
        ("integer", "warning", blamed)
    ]


@pytest.mark.parametrize(
    "body",
    [
        "if i - 1u < n { y[i] = x[i - 1u]; }",
        "if i - 1u < n { y[i] = x[(i - 1u) / 2u]; }",
        "y[i] = x[(i - 1u + n) % n];",
        "y[i] = x[((i - 1u) * n + n) / n];",
        "y[i] = x[(i - 1u) % 8u] + x[(i - 1u) & 7u];",
        "y[i] = x[(i + 1u + back) % n] + x[7u + i * back];",
        "let key = bitcast<i32>(~x[i]); y[i] = x[u32(key) % n];",
        "y[i] = x[clamp(i32(i - 1u), 0, 7)];",
        "y[i] = x[(i + n + u32(-i32(i))) % n];",
        "y[i] = select(0u, x[min(i - 1u, n)], i > 0u);",
        "y[i] = i * big + (i - 1u) % n;",
        "y[i] = x[pcg(i) % n] + x[(pcg(i) + big * 3u) % n];",
        "seed = i; y[i] = x[next() % n] + x[next() / big];",
        "y[i] = x[((i - 1u) * 73856093u + i * 19349663u) % n];",
        "let a = 48271u; var s = i + 1u; for (var k = 0; k < 4; k++) { s *= a; } y[i] = x[s % n];",
        "y[i] = x[i * prime % n];",
        "var h = i; for (var k = 0u; k < 9u; k++) { h = h * 31u + k; } y[i] = x[h % n];",
        "var h = 5381u; for (var k = 0u; k < 9u; k++) { h = (h << 5u) + h + i; } y[i] = x[h % n];",
        "y[i] = select(9u / i, 0u, i == 0u);",
        "if i > 0u { y[i] = 9u / i; }",
        "y[i] = (big >> i) | (big << (32u - i));",
        "y[i] = 0u << (i + 30u);",
        "y[i] = u32(f32(i) * 0.37 + 0.1) + u32(f32(big));",
        "y[i] = u32(f32(pcg(i)) / 256.0);",
        "y[i] = u32(f32(big + i * 99u) / 4294967296.0 * 4000.0);",
        "y[i] = bitcast<u32>(f32(big + i));",
    ],
)
def test_what_is_meant(body):
    assert findings(body) == []


def test_a_wrap_is_told_with_both_indices_and_only_where_it_changes_one():
    (finding,) = findings("y[i] = cell(i - 1u);")
    assert finding.message == (
        "`i - 1u` wraps round, so that the index of `x[at % n]` is 3 and not 5 in "
        "invocation 0 of workgroup 0, and the value reaches `y[0]`"
    )
    assert findings("y[i] = cell(i - 1u);", n=8) == []


@pytest.mark.parametrize(("width", "codes"), [(3, ["integer"]), (4, [])])
def test_a_texels_coordinate_is_an_index(width, codes):
    wgsl = """@group(0) @binding(0) var t: texture_2d<f32>;
    @group(0) @binding(1) var<storage, read_write> y: array<f32>;
    @compute @workgroup_size(2) fn main(@builtin(global_invocation_id) id: vec3u) {
      y[id.x] = textureLoad(t, (id.xy - vec2(1u, 0u)) % textureDimensions(t), 0).x;
    }"""
    texels = np.arange(width, dtype=np.float32)
    buffers = {"t": Texture("r32float", (width, 1, 1), texels.tobytes()), "y": texels}
    assert [finding.code for finding in run(wgsl, buffers).findings] == codes
