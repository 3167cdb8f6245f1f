"""The simulator and a real adapter compute the same numbers."""

import re

import numpy as np
import pytest

from support import kernel_generator
from support.simulation import DTYPES, run
from wgslbuild.language.wgsl.calls import BUILTIN_FUNCTIONS

COUNT = 64


@pytest.mark.parametrize("seed", range(6))
def test_generated_kernel(seed, on_adapter):
    wgsl = kernel_generator.generate(seed)
    count = 4 * kernel_generator.WIDTH
    buffers = {
        "x": np.random.default_rng(seed).integers(0, 2**32, count, np.uint32),
        "y": np.zeros((count, kernel_generator.RESULTS), np.uint32),
        "totals": np.zeros(4, np.uint32),
    }
    result = run(wgsl, buffers, (2, 2))
    assert {finding.code for finding in result.findings} <= {"integer"}
    for name, expected in on_adapter(wgsl, buffers, (2, 2)).items():
        np.testing.assert_array_equal(result.outputs[name], expected)


def calls(names, arguments):
    return [f"{name}({arguments})" for name in names.split()]


# `a`, `b` and `c` are vec4<T>, `n` is a vec4u of numbers up to 39, and V is vec4<T>.
ON_INTEGERS = [
    *(f"a {operator} b" for operator in "+-*/%&|^"),
    *("a / b.x", "a.y % b", "a << n", "a >> n", "~a", "V(a < b)", "V(a >= c)", "V(a == b)"),
    *calls("abs countLeadingZeros countOneBits countTrailingZeros reverseBits", "a"),
    *calls("firstLeadingBit firstTrailingBit", "a"),
    *calls("min max dot", "a, b"),
    *("clamp(a, min(b, c), max(b, c))", "select(a, b, c > a)", "select(a, b, c.x > a.y)"),
    *("extractBits(a, n.x, n.y)", "insertBits(a, b, n.x, n.y)"),
    *("T(all(a.xy > b.xy))", "T(any(a > b))", "T(arrayLength(&x))"),
    *calls("dot4I8Packed dot4U8Packed", "u32(a.x), u32(b.y)"),
    *calls("pack4xI8 pack4xI8Clamp", "vec4i(a) >> vec4(22u)"),
    *calls("pack4xU8 pack4xU8Clamp", "vec4u(a) >> vec4(23u)"),
    *calls("unpack4xI8 unpack4xU8", "u32(a.x)"),
    *("bitcast<V>(bitcast<vec4f>(a & V(0xffffff) | V(0x1000000)))", "sign(vec4i(a))"),
    "vec4f(a >> vec4(8u)) * 0.75",
]
# Here they lie between -2 and 2, and `p` and `q` between 0.5 and 2.5.
EXACT_ON_FLOATS = [
    *calls("abs ceil floor round trunc sign saturate", "a"),
    *calls("min max step", "a, b"),
    *("-a", "a + b", "a - b", "a * b", "V(a < b)", "clamp(a, -p, q)", "round(floor(a * 4) / 2)"),
    *("modf(a).fract", "modf(a).whole"),
    *("ldexp(p, vec4i(n % 8u) - 4)", "V(vec4i(a * 100))", "V(vec4u(a * 100))"),
    "transpose(mat2x4(a, b))[n.x % 4u].xyxy",
]
CLOSE_ON_FLOATS = [
    *calls("atan asinh sin cos sinh cosh tanh exp exp2 fract radians length", "a"),
    *calls("acos asin atanh tan", "a * 0.45"),
    *calls("log log2 sqrt inverseSqrt normalize", "p"),
    *calls("atan2 distance dot", "a, p"),
    *calls("fma mix", "a, b, c"),
    *("a / p", "(p + 8) % (q * 0.125 + 6)", "acosh(p + 1)", "pow(p, a)", "degrees(a) / 64"),
    *("mix(a, b, c.x)", "smoothstep(-p, q, a)", "cross(a.xyz, b.xyz).xyzx", "reflect(a, b) / 8"),
    *("faceForward(a, p, q * b.x)", "refract(a, normalize(p), 0.125)", "refract(p / 8, q / 8, 4)"),
    *("determinant(mat2x2(a.xy, b.zw))", "determinant(mat3x3(a.xyz, b.xyz, c.xyz)) / 4"),
    *("determinant(mat4x4(a, b, c, p)) / 16", "mat2x4(a, b) * c.xy", "(c * mat2x4(a, b)).xyyx"),
    *("(mat2x4(a, b) * mat2x2(c.x, c.y, c.z, c.w))[1]", "(mat2x4(a, b) * c.x - mat2x4(p, q))[0]"),
]
ON_F32 = [
    *calls("unpack4x8snorm unpack4x8unorm", "n.x * 0x9e3779b9u"),
    *(f"{c}.xyxy" for c in calls("unpack2x16snorm unpack2x16unorm", "n.x * 0x9e3779b9u")),
    *(f"vec4f(unpack4xU8({c}))" for c in calls("pack4x8snorm pack4x8unorm", "a")),
    *(f"vec4f(unpack4xU8({c}))" for c in calls("pack2x16snorm pack2x16unorm", "a.xy")),
    "unpack2x16float(pack2x16float(round(a.xy * 256) / 256)).xyxy",
    # naga refuses these for f16.
    *("frexp(p).fract", "V(frexp(p).exp)"),
    *("quantizeToF16(round(a * 256) / 256)", "V(vec4h(round(a * 256)))"),
    *("V(vec4u(a * 1e10) >> vec4(8u))", "V(vec4i(a * 1e10) >> vec4(8u))"),
]
# `k` is the invocation's place in its subgroup.
ON_SUBGROUPS = [
    *calls("subgroupAdd subgroupMul subgroupMin subgroupMax subgroupBroadcastFirst", "a"),
    *calls("subgroupAnd subgroupOr subgroupXor", "a"),
    *calls("subgroupInclusiveAdd subgroupExclusiveAdd", "a"),
    *calls("subgroupInclusiveMul subgroupExclusiveMul", "a"),
    *calls("subgroupAll subgroupAny subgroupBallot", "n.x < 33u"),
]
ON_WHOLE_SUBGROUPS = [
    *calls("quadSwapX quadSwapY quadSwapDiagonal", "a"),
    *calls("subgroupBroadcast quadBroadcast subgroupShuffleXor", "a, 3u"),
    *("subgroupShuffle(a, n.x % 4u)", "select(b, subgroupShuffleUp(a, 2u), k >= 2u)"),
    "select(b, subgroupShuffleDown(a, 1u), k % 4u < 3u)",
]


def kernel(scalar, expressions, condition="true"):
    lines = "\n".join(f"y[i][{at}] = V({spread(text)});" for at, text in enumerate(expressions))
    subgroups = "subgroup" in lines
    floats = "let p = abs(b) + 0.5; let q = abs(c) + 0.5;" if scalar[0] == "f" else ""
    return f"""enable f16; {"enable subgroups;" if subgroups else ""}
alias T = {scalar}; alias V = vec4<T>;
@group(0) @binding(0) var<storage, read> x: array<array<V, 3>>;
@group(0) @binding(1) var<storage, read> small: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> y: array<array<V, {len(expressions)}>>;
@compute @workgroup_size(32) fn main(
  @builtin(global_invocation_id) id: vec3u,
  {"@builtin(subgroup_invocation_id) k: u32" if subgroups else ""}
) {{
  let i = id.x; let a = x[i][0]; let b = x[i][1]; let c = x[i][2]; let n = small[i]; {floats}
  if {condition} {{ {lines} }}
}}"""


def spread(text):
    """A scalar of another type has to be converted before it fills a vector."""
    return f"T({text})" if re.match(r"dot4|pack4|subgroupA(ll|ny)", text) else text


def operands(scalar, expressions):
    random, dtype = np.random.default_rng(1), DTYPES[scalar]
    if scalar[0] == "f":
        x = random.uniform(-2, 2, (COUNT, 3, 4))
    else:
        x = random.integers(0, 2**32, (COUNT, 3, 4))
        x[:32] = random.choice([0, 1, 5, 2**31, 2**31 - 1, 2**32 - 1], (32, 3, 4))
    return {
        "x": x.astype(dtype),
        "small": random.integers(0, 40, (COUNT, 4), np.uint32),
        "y": np.zeros((COUNT, len(expressions), 4), dtype),
    }


def compare(on_adapter, scalar, expressions, tolerance=0.0, condition="true", **options):
    wgsl, buffers = kernel(scalar, expressions, condition), operands(scalar, expressions)
    result, expected = run(wgsl, buffers, 2, **options), on_adapter(wgsl, buffers, 2)["y"]
    assert {finding.code for finding in result.findings} <= {"integer"}
    close = np.isclose(result.outputs["y"], expected, tolerance, tolerance).all(axis=(0, 2))
    assert [text for text, agrees in zip(expressions, close, strict=True) if not agrees] == []


@pytest.mark.parametrize("scalar", ["i32", "u32"])
def test_integer_functions_are_exact(scalar, on_adapter):
    compare(on_adapter, scalar, ON_INTEGERS)


@pytest.mark.parametrize("scalar", ["f32", "f16"])
def test_correctly_rounded_functions_are_exact(scalar, on_adapter):
    compare(on_adapter, scalar, EXACT_ON_FLOATS)


# WGSL allows sin and cos an error of 2**-11 in f32 and 2**-7 in f16, and atan 4096 ULP in f32.
@pytest.mark.parametrize(("scalar", "tolerance"), [("f32", 2**-11), ("f16", 2**-7)])
def test_float_functions_are_within_the_allowed_error(scalar, tolerance, on_adapter):
    compare(on_adapter, scalar, CLOSE_ON_FLOATS, tolerance)


def test_packing_floats(on_adapter):
    compare(on_adapter, "f32", ON_F32, 2**-21)


@pytest.mark.parametrize(
    ("expressions", "condition"),
    [(ON_SUBGROUPS + ON_WHOLE_SUBGROUPS, "true"), (ON_SUBGROUPS, "n.y % 3u != 0u")],
    ids=["all active", "some active"],
)
def test_subgroup_functions(expressions, condition, gpu, on_adapter):
    info = gpu.open()["device"]["adapterInfo"]
    if "subgroupMinSize" not in info or info["subgroupMinSize"] != info["subgroupMaxSize"]:
        pytest.skip("needs an adapter with one known size of subgroup")
    sizes = [info["subgroupMinSize"]]
    compare(on_adapter, "i32", expressions, condition=condition, subgroup_sizes=sizes)


ATOMICS = """
@group(0) @binding(0) var<storage, read> x: array<i32>;
@group(0) @binding(1) var<storage, read_write> y: array<array<atomic<i32>, 12>>;
var<workgroup> tickets: atomic<i32>;
var<workgroup> last: i32;
@compute @workgroup_size(32) fn main(
  @builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32
) {
  let value = x[id.x];
  let row = &y[u32(value) % 3u];
  if lane == 0u { atomicStore(&tickets, 0); last = value; }
  atomicAdd(&(*row)[0], workgroupUniformLoad(&last));
  atomicSub(&(*row)[1], value);
  atomicMax(&(*row)[2], value);
  atomicMin(&(*row)[3], value);
  atomicOr(&(*row)[4], 1 << (u32(value) % 23u));
  atomicAnd(&(*row)[5], ~(1 << (u32(value) % 23u)));
  // The order does not matter to these sums of what each operation found.
  atomicXor(&y[0][6], 1 << u32(atomicAdd(&tickets, 1)) % 31u);
  atomicAdd(&(*row)[7], atomicExchange(&(*row)[8], 9));
  storageBarrier();
  workgroupBarrier();
  atomicAdd(&(*row)[9], atomicLoad(&tickets));
  var seen = 0;
  loop {
    let tried = atomicCompareExchangeWeak(&(*row)[10], seen, seen + value % 3);
    if tried.exchanged { break; }
    seen = tried.old_value;
  }
}"""


def test_atomics(on_adapter):
    x = np.random.default_rng(2).integers(-1000, 1000, 96, np.int32)
    buffers = {"x": x, "y": np.full((3, 12), 0x7F00FF, np.int32)}
    result = run(ATOMICS, buffers, 3)
    assert result.findings == []
    np.testing.assert_array_equal(result.outputs["y"], on_adapter(ATOMICS, buffers, 3)["y"])


def test_every_built_in_function_is_compared():
    lists = ON_INTEGERS, EXACT_ON_FLOATS, CLOSE_ON_FLOATS, ON_F32, ON_SUBGROUPS, ON_WHOLE_SUBGROUPS
    called = set(re.findall(r"\w+", f"{lists} {ATOMICS}"))
    not_covered = r"texture|subgroupMatrix|buffer|dpd|fwidth|atomicStoreM"
    left = {name for name in BUILTIN_FUNCTIONS - called if not re.match(not_covered, name)}
    # naga lacks it. The pairs in ../shared and test_subgroups.py use it.
    assert left == {"subgroupElect"}
