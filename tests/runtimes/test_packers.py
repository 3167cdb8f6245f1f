"""The JavaScript and Python packers: the same bytes, at the right offsets."""

import itertools
import json
import math
import re

import numpy as np
import pytest

import needs
from support.runtimes_out import entries_of, import_runtime, node, write_out

SOURCE = """enable f16;
struct Item { direction: vec3f, id: i32 }
struct Block { n: u32, _pad: u32, turn: mat2x3f, pair: array<Item, 2> }
struct Cloud { constructor: u32, points: array<vec3f> }
@group(0) @binding(0) var<uniform> block: Block;
@group(0) @binding(1) var<storage> cloud: Cloud;
@group(0) @binding(2) var<storage> halves: array<f16>;
@group(0) @binding(3) var<storage> items: array<Item>;
@compute @workgroup_size(1) fn main() { _ = &block; _ = &cloud; _ = &halves; _ = &items; }
"""
ITEM = {"direction": [1, 2, 3], "id": -4}
BLOCK = {"n": 1, "turn": [[1, 2, 3], [4, 5, 6]], "pair": [ITEM, ITEM]}

PRELUDE = """
const { getKernel } = await import("./js/index.js");
const hex = (bytes) => Buffer.from(bytes).toString("hex");
const kernel = getKernel("k.wgsl#main");
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return write_out(tmp_path_factory.mktemp("out"), {"k.wgsl": SOURCE})


@pytest.fixture(scope="module")
def bindings(out):
    return import_runtime(out).KERNELS["k.wgsl#main"].bindings


def sample(shape, structs, numbers):
    """A value in which no two scalars are equal, and none is zero."""
    if isinstance(shape, str):
        return {"u32": 1, "i32": -1}.get(shape, 0.5) * next(numbers)
    if shape["kind"] == "struct":
        members = structs[shape["name"]]["members"]
        return {each["name"]: sample(each["shape"], structs, numbers) for each in members}
    if shape["kind"] == "matrix":
        column = {"kind": "vector", "scalar": shape["scalar"], "length": shape["rows"]}
        return [sample(column, structs, numbers) for _ in range(shape["columns"])]
    length = 8 if shape["length"] == "runtime" else shape["length"]
    return [
        sample(shape.get("element") or shape["scalar"], structs, numbers) for _ in range(length)
    ]


def first_scalar(shape, value, structs):
    """The bytes that a value starts with."""
    if isinstance(shape, str):
        return np.array(value, {"u32": "<u4", "i32": "<i4", "f32": "<f4", "f16": "<f2"}[shape])
    if shape["kind"] == "struct":
        first = structs[shape["name"]]["members"][0]
        return first_scalar(first["shape"], value[first["name"]], structs)
    if shape["kind"] == "array":
        return first_scalar(shape["element"], value[0], structs)
    return first_scalar(shape["scalar"], np.ravel(value)[0], structs)


@pytest.mark.parametrize("path", needs.shared_files("layouts", "*.wgsl"))
def test_reference_layouts(path, tmp_path):
    expected = json.loads(path.with_suffix(".json").read_bytes())["structs"]
    text = path.read_text(encoding="utf-8")
    # Some of the structs are in no buffer, so an entry point that binds them all is added.
    for number, name in enumerate(expected):
        text += f"\n@group(3) @binding({number}) var<storage, read_write> all_{number}: {name};"
    uses = "".join(f"_ = &all_{number};" for number in range(len(expected)))
    sources = {"k.wgsl": f"{text}\n@compute @workgroup_size(1) fn bind_all() {{ {uses} }}"}
    structs = entries_of(sources)["k.wgsl#bind_all"]["structs"]
    values = {
        name: sample({"kind": "struct", "name": name}, structs, itertools.count(1))
        for name in expected
    }
    body = """return Object.entries(given).map(([name, value]) => {
      const packer = getKernel("k.wgsl#bind_all").structs[name];
      const bytes = packer.pack(value);
      return [hex(bytes), packer.unpack(bytes), packer.size, packer.offsets];
    });"""
    in_js = node(write_out(tmp_path, sources), PRELUDE + body, values)
    packers = import_runtime(tmp_path).KERNELS["k.wgsl#bind_all"].structs

    for (name, layout), (js_hex, js_value, *js_layout) in zip(expected.items(), in_js, strict=True):
        packer, value = packers[name], values[name]
        data, dtype = packer.pack(value), packer.dtype()
        offsets = {member["name"]: member["offset"] for member in layout["members"]}
        assert data.hex() == js_hex
        assert packer.unpack(data) == js_value == value
        assert js_layout == [packer.size, packer.offsets] == [layout["size"], offsets]
        assert (dtype.itemsize, {k: v[1] for k, v in dtype.fields.items()}) == tuple(js_layout)
        for member in structs[name]["members"]:
            wanted = first_scalar(member["shape"], value[member["name"]], structs).tobytes()
            assert data[offsets[member["name"]] :].startswith(wanted), member["name"]


def test_strides_padding_and_flat_arrays(out, bindings):
    item = np.array([1, 2, 3], "<f4").tobytes() + np.array(-4, "<i4").tobytes()
    turn = np.array([1, 2, 3, 0, 4, 5, 6, 0], "<f4").tobytes()
    head = np.array([1, 0, 0, 0], "<u4").tobytes()
    expected = [head + turn + item * 2] * 2 + [head + turn, head + bytes(16), item * 3]
    body = """const { block, cloud, items } = kernel.bindings;
    const flat = new Float32Array([1, 2, 3, 4, 5, 6]);
    return [
      block.pack(given), block.pack({ ...given, turn: flat }),
      cloud.pack({ constructor: 1, points: flat }), cloud.pack({ constructor: 1, points: [] }),
      items.pack(Array(3).fill(given.pair[0])),
    ].map(hex);"""
    assert node(out, PRELUDE + body, BLOCK) == [each.hex() for each in expected]
    block, cloud, items = bindings["block"], bindings["cloud"], bindings["items"]
    assert [
        block.pack(BLOCK),
        block.pack({**BLOCK, "turn": np.arange(1, 7)}),
        cloud.pack({"constructor": 1, "points": np.arange(1, 7)}),
        cloud.pack({"constructor": 1, "points": []}),
        items.pack([ITEM] * 3),
    ] == expected


def test_numpy_dtypes_read_what_was_packed(bindings):
    [block] = np.frombuffer(bindings["block"].pack(BLOCK), bindings["block"].dtype())
    assert block["turn"][:, :3].tolist() == BLOCK["turn"]
    assert block["pair"]["id"].tolist() == [-4, -4]
    cloud = bindings["cloud"]
    data = cloud.pack({"constructor": 7, "points": np.ones((5, 3))})
    assert len(data) == cloud.byte_length(5) == cloud.dtype(5).itemsize == 96
    assert np.frombuffer(data, cloud.dtype(5))["points"].sum() == 15


def test_f16_rounds_alike_around_every_value(out, bindings):
    exact = np.arange(0x7C00, dtype="<u2").view("<f2").astype(float)
    ties = (exact + np.append(exact[1:], 65536)) / 2
    numbers = np.concatenate(
        [exact, -ties, np.nextafter(ties, 0), np.nextafter(ties, 1e9), [1e300]]
    )
    body = """const { halves } = kernel.bindings;
    const bytes = halves.pack([...given, NaN, -Infinity, -0]);
    return [hex(bytes), hex(halves.pack(halves.unpack(bytes)))];"""
    with pytest.warns(RuntimeWarning, match="becomes infinity"):
        expected = bindings["halves"].pack([*numbers, math.nan, -math.inf, -0.0])
    assert node(out, PRELUDE + body, numbers.tolist()) == [expected.hex()] * 2


WRONG = [
    ({**BLOCK, "m": 1}, "block has no field .m.; its fields are n, _pad, turn, pair"),
    ({"turn": BLOCK["turn"], "pair": BLOCK["pair"]}, r"block\.n is missing"),
    ({**BLOCK, "n": -1}, r"block\.n must be a whole number that fits u32, not -1"),
    ({**BLOCK, "n": 2**32}, "fits u32, not 4294967296"),
    ({**BLOCK, "n": 1.5}, r"fits u32, not 1\.5"),
    ({**BLOCK, "n": "1"}, r"block\.n must be a"),
    ({**BLOCK, "n": None}, r"block\.n must be a"),
    ({**BLOCK, "n": [1, 2]}, r"block\.n must"),
    ({**BLOCK, "turn": [[1, 2, 3], [4, 5]]}, r"block\.turn"),
    ({**BLOCK, "turn": [[1, 2], [3, 4], [5, 6]]}, r"block\.turn must"),
    ({**BLOCK, "pair": [ITEM]}, r"block\.pair must be a list of 2"),
    ({**BLOCK, "pair": [ITEM, {**ITEM, "id": 2**31}]}, r"block\.pair\[1\]\.id must .* i32"),
    ([], "block must be"),
]


def test_wrong_values_are_refused_by_name(out, bindings):
    body = "return Promise.all(given.map((x) => attempt(() => kernel.bindings.block.pack(x))));"
    results = node(out, PRELUDE + body, [value for value, _ in WRONG])
    for (value, message), result in zip(WRONG, results, strict=True):
        with pytest.raises(ValueError, match=message):
            bindings["block"].pack(value)
        assert re.search(message, result["error"])


def test_short_buffers_and_inherited_names(out, bindings):
    body = """const { block, cloud } = kernel.bindings;
    return [await attempt(() => block.unpack(new Uint8Array(4))),
            await attempt(() => cloud.pack({ points: [] }))];"""
    assert node(out, PRELUDE + body) == [
        {"error": "block takes at least 80 bytes, not 4"},
        {"error": "cloud.constructor is missing"},
    ]
    with pytest.raises(ValueError, match="block takes at least 80 bytes, not 4"):
        bindings["block"].unpack(bytes(4))
