"""Textures on the simulator: the same numbers as an adapter's, and the findings of a buffer."""

import re
import zlib
from dataclasses import replace

import numpy as np
import pytest

from support.simulation import Texture, make_program, run
from wgslbuild.running.sim import texels
from wgslbuild.running.sim.findings import NotSimulated
from wgslbuild.running.sim.simulator import simulate
from wgslbuild.webgpu.formats import FORMATS, format_feature
from wgslbuild.webgpu.program import BufferRange, Copy, Sampler, TextureView

COUNT = 64
SIZES = {"1d": (7,), "2d": (13, 6), "2d-array": (8, 5, 3), "3d": (6, 9, 4)}
MODES = ("clamp-to-edge", "repeat", "mirror-repeat")
CORE = [name for name in FORMATS if not format_feature(name)]
STORED = [
    name for name in FORMATS if re.fullmatch(r"rgba(8|16)([us]int|float)|rgba8.norm|.*32\w+", name)
]
STORED.remove("depth32float")


def seeded(*words):
    return np.random.default_rng(zlib.crc32(repr(words).encode()))


def random_texture(rng, name, dimension, smooth=False):
    """Any bits, but no NaN or infinity. `smooth` and depth formats have numbers from 0 to 1."""
    levels = 1 if dimension == "1d" else 3
    format_, size = (
        FORMATS[name],
        Texture(name, SIZES[dimension], None, dimension, levels).array.size,
    )
    data = rng.bytes(size - size % format_.size)
    numbers = texels.from_bytes(format_, data)
    if smooth or "depth" in name:
        data = texels.to_bytes(format_, rng.random(numbers.shape))
    elif "float" in format_.kind:
        data = texels.to_bytes(format_, np.where(np.isfinite(numbers), numbers, 1))
    return Texture(name, SIZES[dimension], data, dimension, levels)


def kernel(declarations, body, scalar="f32"):
    """`r` and `s` are each invocation's own four random numbers, from 0 to 1."""
    return f"""
        {declarations}
        @group(1) @binding(0) var<storage> x: array<array<vec4f, 2>>;
        @group(1) @binding(1) var<storage, read_write> y: array<vec4<{scalar}>>;
        @compute @workgroup_size(16) fn main(@builtin(global_invocation_id) id: vec3u) {{
          let r = x[id.x][0]; let s = x[id.x][1]; _ = &y;
          {body}
        }}"""


def both(on_adapter, rng, wgsl, bound, scalar="f32", per_invocation=1):
    dtype = {"f32": np.float32, "i32": np.int32, "u32": np.uint32}[scalar]
    # A device may round a point that is near a texel's edge or centre to either side of it.
    points = (np.arange(256) * 8 + 3) / 2048
    halves = np.outer(points, [2 * size * scale for size in (13, 9, 8, 6, 5) for scale in (1, 4)])
    points = points[(np.abs(halves - halves.round()) > 0.02).all(axis=1)]
    x = rng.choice(points, (COUNT, 8)).astype(np.float32)
    bound = {**bound, "x": x, "y": np.zeros((COUNT * per_invocation, 4), dtype)}
    result = run(wgsl, bound, COUNT // 16)
    assert result.findings == []
    return result.outputs, on_adapter(wgsl, bound, COUNT // 16)


def address(dimension, size):
    """Integer coordinates within a size, and a layer."""
    return {
        "1d": f"u32(r.x * f32({size}))",
        "2d": f"vec2i(r.xy * vec2f({size}))",
        "2d-array": f"vec2u(r.xy * vec2f({size})), i32(r.z * f32(textureNumLayers(t)))",
        "3d": f"vec3u(r.xyz * vec3f({size}))",
    }[dimension]


def wgsl_type(name, dimension):
    shape = dimension.replace("-", "_")
    return (
        f"texture_depth_{shape}" if "depth" in name else f"texture_{shape}<{FORMATS[name].scalar}>"
    )


@pytest.mark.parametrize("name", CORE)
def test_loads_and_sizes_agree_with_an_adapter(name, on_adapter):
    rng, scalar = seeded(name), FORMATS[name].scalar
    dimension = rng.choice(["2d", "2d-array"] if "depth" in name else list(SIZES))
    size = {"1d": "size, 0, 0", "3d": "size"}.get(dimension, "size, 0")
    body = f"""
        let level = id.x / 16 % textureNumLevels(t); // lavapipe gives a subgroup one size
        let size = textureDimensions(t, level);
        y[2 * id.x] = vec4(textureLoad(t, {address(dimension, "size")}, level));
        y[2 * id.x + 1] = vec4<{scalar}>(vec4u({size}, level));"""
    wgsl = kernel(f"@group(0) @binding(0) var t: {wgsl_type(name, dimension)};", body, scalar)
    bound = {"t": random_texture(rng, name, str(dimension))}
    ours, theirs = both(on_adapter, rng, wgsl, bound, scalar, 2)
    # lavapipe's sRGB curve is a polynomial, and a device may flush the smallest floats to zero.
    absolute = {"srgb": 2e-3, "unorm": 1e-6, "snorm": 1e-6}.get(FORMATS[name].kind, 2e-38)
    np.testing.assert_allclose(
        ours["y"], theirs["y"], rtol=0, atol=absolute + 1e-7 * ("24" in name)
    )
    assert len(np.unique(ours["y"][::2])) > 5


@pytest.mark.parametrize("name", STORED)
def test_stores_agree_with_an_adapter(name, on_adapter):
    rng, format_ = seeded(name), FORMATS[name]
    dimension = str(rng.choice(list(SIZES)))
    size = {"1d": (COUNT,), "2d": (16, 4)}.get(dimension, (4, 8, 2))
    place = {
        "1d": "id.x",
        "2d": "vec2u(id.x % 16, id.x / 16)",
        "2d-array": "vec2u(id.x % 4, id.x / 4 % 8), id.x / 32",
        "3d": "vec3u(id.x % 4, id.x / 4 % 8, id.x / 32)",
    }[dimension]
    # Beyond what the format holds, too.
    scale = 3 if format_.scalar == "f32" else min(2 ** (format_.bits[0] + 1), 2**31)
    value = f"vec4<{format_.scalar}>((r - {0.5 * (format_.scalar != 'u32')}) * {scale}.0)"
    texture = f"texture_storage_{dimension.replace('-', '_')}<{name}, write>"
    wgsl = kernel(f"@group(0) @binding(0) var t: {texture};", f"textureStore(t, {place}, {value});")
    ours, theirs = both(on_adapter, rng, wgsl, {"t": Texture(name, size, None, dimension)})
    ours, theirs = (texels.from_bytes(format_, outputs["t"]) for outputs in (ours, theirs))
    np.testing.assert_allclose(ours, theirs, rtol=1e-3 * (name == "rgba16float"), atol=0)
    assert len(np.unique(ours)) > 10


@pytest.mark.parametrize("seed", range(16))
def test_sampling_agrees_with_an_adapter(seed, on_adapter):
    rng = seeded("sampling", seed)
    dimension = ("2d", "2d-array", "3d", "2d")[seed % 4]
    name = str(rng.choice(["rgba16float", "rgba8unorm", "rg8snorm", "r16float", "bgra8unorm"]))
    filters = map(str, rng.choice(["nearest", "linear", "linear"], 3))
    sampler = Sampler(
        *map(str, rng.choice(MODES, 3)), *filters, *[(0, 32), (0.25, 1.25)][seed % 3 == 0]
    )
    point, offset = ("r.xyz", "vec3(1, -2, 3)") if dimension == "3d" else ("r.xy", "vec2(-3, 2)")
    point = f"{point} * 4 - 1.5" + ", i32(r.z * 5) - 1" * (dimension == "2d-array")
    calls = [
        f"textureSampleLevel(t, blend, {point}, s.x * 4 - 1)",
        f"textureSampleLevel(t, blend, {point}, s.y * 2, {offset})",
        *[f"textureGather({seed % 2}, t, blend, {point}, {offset})"] * (dimension != "3d"),
        *["textureSampleBaseClampToEdge(t, blend, r.xy * 2 - 0.5)"] * (seed % 12 in (4, 7, 8, 11)),
    ]
    declarations = f"""
        @group(0) @binding(0) var t: {wgsl_type(name, dimension)};
        @group(0) @binding(1) var blend: sampler;"""
    body = "".join(f"y[{len(calls)} * id.x + {at}] = {call};" for at, call in enumerate(calls))
    bound = {"t": random_texture(rng, name, dimension, smooth=True), "blend": sampler}
    ours, theirs = both(on_adapter, rng, kernel(declarations, body), bound, "f32", len(calls))
    np.testing.assert_allclose(ours["y"], theirs["y"], rtol=0, atol=0.015)


@pytest.mark.parametrize("compare", ["less", "greater-equal", "always"])
@pytest.mark.parametrize("name", ["depth16unorm", "depth32float"])
def test_depth_comparisons_agree_with_an_adapter(name, compare, on_adapter):
    rng = seeded(name, compare)
    declarations = """
        @group(0) @binding(0) var t: texture_depth_2d;
        @group(0) @binding(1) var test: sampler_comparison;
        @group(0) @binding(2) var plain: sampler;"""
    body = """
        y[3 * id.x] = textureGatherCompare(t, test, r.xy, r.z);
        y[3 * id.x + 1] = textureGather(t, plain, r.xy);
        y[3 * id.x + 2].x = textureSampleCompareLevel(t, test, r.xy, r.z);
        y[3 * id.x + 2].y = textureSampleLevel(t, plain, r.xy, i32(r.w * 3));"""
    test = Sampler(magFilter="linear", minFilter="linear", compare=compare)
    bound = {"t": random_texture(rng, name, "2d"), "test": test}
    ours, theirs = both(on_adapter, rng, kernel(declarations, body), bound, "f32", 3)
    np.testing.assert_allclose(ours["y"], theirs["y"], rtol=0, atol=0.01)


@pytest.mark.parametrize("name", FORMATS)
def test_every_formats_numbers_survive_encoding(name):
    format_ = FORMATS[name]
    numbers = texels.from_bytes(format_, seeded(name).bytes(256 * format_.size))
    numbers = np.where(np.isfinite(numbers), numbers, 1)
    np.testing.assert_array_equal(
        texels.from_bytes(format_, texels.to_bytes(format_, numbers)), numbers
    )


def test_a_later_command_sees_what_a_dispatch_wrote_through_another_view(gpu):
    wgsl = """
        @group(0) @binding(0) var above: texture_2d<f32>;
        @group(0) @binding(1) var below: texture_storage_2d<r32float, write>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
          let sum = textureLoad(above, 2 * id.xy, 0) + textureLoad(above, 2 * id.xy + 1, 0);
          textureStore(below, id.xy, sum);
        }"""
    image = Texture("r32float", (4, 4), np.arange(16, dtype="f4").tobytes(), levels=3)
    program, blobs = make_program(wgsl, {"above": image, "below": Texture("r32float", (1, 1))})
    sides = ((0, 4), (64, 2), (80, 1))
    views = [TextureView("above", at, 4 * n * n, "r32float", "2d", (n, n, 1)) for at, n in sides]
    (first,) = program.commands
    commands = (
        replace(first, bindings=tuple(views[:2]), workgroups=(2, 2, 1)),
        replace(first, bindings=tuple(views[1:])),
        Copy(BufferRange("above", 80, 4), BufferRange("below", 0, 4)),
    )
    program = replace(program, commands=commands)
    for outputs in (simulate(program, blobs).outputs, gpu.run(program, blobs).outputs):
        assert np.frombuffer(outputs["below"], "f4").tolist() == [0 + 5 + 10 + 15]


def findings(body, name="r32float", access="read_write", data=b"", groups=1, more=""):
    wgsl = f"""@group(0) @binding(0) var t: texture_storage_2d<{name}, {access}>;
        @compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {{
        {body}
        }} {more}"""
    return run(wgsl, {"t": Texture(name, (4, 2), data)}, groups).findings


SHIFT = "let v = textureLoad(t, vec2(3 - id.x, 0));\n{}\ntextureStore(t, id.xy, v + f32(id.x));"
STORE = "textureStore(t, id.xy, vec4(1.0));"


@pytest.mark.parametrize(
    ("body", "options", "expected"),
    [
        (SHIFT.format(""), {}, ("race", "error", "reads it")),
        (SHIFT.format("storageBarrier();"), {}, ("race", "error", "put a textureBarrier()")),
        (SHIFT.format("textureBarrier();"), {}, None),
        ("textureStore(t, vec2(1, 1), vec4(f32(id.x)));", {}, ("race", "error", "`t[1, 1]`")),
        (STORE, {"groups": 2}, ("out-of-bounds", "warning", "at (4, 0), and the size is 4 by 2")),
        (
            "textureStore(t, id.xy, textureLoad(t, vec2(i32(id.x) - 1, 1)));",
            {},
            ("out-of-bounds", "error", "reads `t` at (-1, 1)"),
        ),
        (
            "textureStore(t, id.xy, select(textureLoad(t, id.xy + 1), vec4(0), id.x == 3));",
            {},
            ("out-of-bounds", "warning", "`select` discards"),
        ),
        ("if id.x < 3 && textureLoad(t, id.xy + 1).x > 0 { " + STORE + " }", {}, None),
        (STORE, {"data": None}, ("unwritten", "error", "`t[0, 1]`, nor 3 more")),
        (f"{STORE} textureStore(t, vec2(id.x, 1), textureLoad(t, id.xy));", {"data": None}, None),
        (
            "textureStore(t, vec2(id.x / 2 * 2, id.x % 2), vec4(1.0));",
            {"data": None, "name": "r8unorm", "access": "write"},
            ("unwritten", "error", "`t[1, 0]`, nor 3 more"),
        ),
        (
            f"textureStore(t, vec2(id.x, 1), textureLoad(t, id.xy)); {STORE}",
            {"data": None, "name": "r8unorm"},
            ("uninitialized", "error", "reads `t[0, 0]`"),
        ),
        (
            "textureStore(t, id.xy, vec4(1, 1, 1 / f32(id.x), 1));",
            {"name": "rgba16float", "access": "write"},
            ("non-finite", "warning", "reaches `t[0, 0]`"),
        ),
        ("textureStore(t, id.xy, vec4(1, 1, 1 / f32(id.x), 1));", {}, None),
        (
            "let u = t; put(u, id.x);",
            {"more": "fn put(to: texture_storage_2d<r32float, read_write>, x: u32) {"
             "textureStore(to, vec2(x / 2, 0), vec4(f32(x))); }"},
            ("race", "error", "`t[0, 0]`"),
        ),
    ],
)  # fmt: skip
def test_findings(body, options, expected):
    found = findings(body, **options)
    assert [(f.code, f.severity) for f in found] == ([expected[:2]] if expected else [])
    assert all(expected[2] in f"{f.message} {f.hint}" for f in found), found


def test_a_level_that_is_not_there():
    wgsl = kernel(
        "@group(0) @binding(0) var t: texture_2d<f32>;", "y[id.x] = textureLoad(t, id.yy, 2);"
    )
    bound = {
        "t": Texture("rgba8unorm", (4, 4), b"", levels=2),
        "x": np.zeros(128),
        "y": np.zeros(32),
    }
    (found,) = run(wgsl, bound).findings
    assert "at level 2, and the last level is 1" in found.message


def test_a_function_that_is_left_out_is_named():
    declarations = (
        "@group(0) @binding(0) var t: texture_2d<f32>; @group(0) @binding(1) var p: sampler;"
    )
    wgsl = kernel(declarations, "y[0] = textureSampleGrad(t, p, r.xy, r.zw, s.xy);")
    bound = {"t": Texture("r8unorm", (1, 1), b""), "x": np.zeros(128), "y": np.zeros(32)}
    with pytest.raises(NotSimulated, match="textureSampleGrad"):
        run(wgsl, bound)
