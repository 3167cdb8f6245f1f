"""One table of values, for cases and for both runtimes."""

from typing import NamedTuple

import numpy as np

STRUCTS = """enable f16;
struct Item { at: vec3f, id: i32 }
struct Head { n: u32, _pad: u32, words: array<u32> }
"""


class Row(NamedTuple):
    type: str
    python: str
    javascript: str
    """Empty if it is written as in Python."""
    stored: bytes | None
    """What a case binds. `None` if it refuses the value."""
    warned: bytes | None = None
    """What the runtimes bind instead, with a warning."""
    only_in_cases: bool = False
    size: int | None = None
    """If it does not fill its last word."""


def u32(*numbers):
    return np.array(numbers, "<u4").tobytes()


def f32(*numbers):
    return np.array(numbers, "<f4").tobytes()


def f16(*numbers):
    return np.array(numbers, "<f2").tobytes()


WORDS, FLOATS, POINTS = "array<u32>", "array<f32>", "array<vec3f>"
BYTES, ITEM = b"\1\2\3\4", f32(1, 2, 3) + u32(4)
_ITEM = '{"at": [1, 2, 3], "id": 4}'
_PADDED = f32(1, 2, 3, 0, 4, 5, 6, 0)
_VIEW = "new DataView(new Uint8Array([0, 1, 2, 3, 4, 5]).buffer, 1, {})"

TABLE = {
    "list": Row(WORDS, "[1, 2]", "", u32(1, 2)),
    "converted": Row(WORDS, "np.float64([1, 2])", "new Float64Array([1, 2])", u32(1, 2)),
    "int64": Row(WORDS, "np.int64([1, 2])", "new BigInt64Array([1n, 2n])", u32(1, 2)),
    "booleans": Row(WORDS, "[True, False]", "[true, false]", u32(1, 0)),
    "large_integer": Row("f32", "10**30", "10n ** 30n", f32(1e30)),
    "one_for_a_list": Row(FLOATS, "5", "", f32(5)),
    "list_for_one": Row("u32", "np.uint32([5])", "new Uint32Array([5])", u32(5)),
    "narrow_scalar": Row("u32", "np.uint8(5)", "5", u32(5)),
    "nested": Row(FLOATS, "[[1, 2], [3, 4]]", "", f32(1, 2, 3, 4)),
    "rows": Row(FLOATS, "np.ones((2, 1, 2))", "Array(2).fill([new Int8Array([1, 1])])", f32(1) * 4),
    "flat_vectors": Row("array<vec2f>", "[1, 2, 3, 4]", "", f32(1, 2, 3, 4)),
    "regrouped": Row("array<vec2f>", "[[1, 2, 3, 4]]", "", f32(1, 2, 3, 4)),
    "flat_matrix": Row("mat2x2f", "[1, 2, 3, 4]", "", f32(1, 2, 3, 4)),
    "columns": Row("mat2x3f", "[[1, 2, 3], [4, 5, 6]]", "", _PADDED),
    "flat_points": Row(POINTS, "[1, 2, 3, 4, 5, 6]", "", _PADDED),
    "padded_points": Row(POINTS, "[[1, 2, 3, 0], [4, 5, 6, 0]]", "", _PADDED),
    "halves": Row("array<f16>", "[1, 65519]", "", f16(1, 65504)),
    "infinity": Row("array<f16>", "[np.inf, 0]", "[Infinity, 0]", f16(np.inf, 0)),
    "struct": Row("Item", _ITEM, "", ITEM),
    "structs": Row("array<Item>", f"[{_ITEM}, {_ITEM}]", "", ITEM * 2),
    # Bytes.
    "bytes": Row(WORDS, "bytes([1, 2, 3, 4])", "new Uint8Array([1, 2, 3, 4]).buffer", BYTES),
    "odd_bytes": Row(WORDS, "bytes([1, 2, 3, 4, 5])", _VIEW.format(5), BYTES + u32(5), size=5),
    "bytes_of_a_float": Row("f32", "bytes([1, 2, 3, 4])", _VIEW.format(4), BYTES),
    "bytes_in_a_struct": Row(
        "Head",
        '{"n": 7, "words": bytes([1, 2, 3, 4])}',
        f"{{n: 7, words: {_VIEW.format(4)}}}",
        u32(7, 0) + BYTES,
    ),
    "structured": Row(
        "array<Item>",
        'np.array([((0, 0, 0), 4)], [("at", "<f4", 3), ("id", "<i4")])',
        "new Int32Array([0, 0, 0, 4]).buffer",
        u32(0, 0, 0, 4),
    ),
    # Arrays of 8 and 16 bits.
    "narrow_for_floats": Row(FLOATS, "np.uint8([1, 2])", "new Uint8Array([1, 2])", f32(1, 2)),
    "uint8": Row(
        WORDS, "np.uint8([1, 2, 3, 4])", "new Uint8Array([1, 2, 3, 4])", BYTES, u32(1, 2, 3, 4)
    ),
    "uint16_rows": Row(
        "array<vec2u>",
        "np.uint16([[1, 2], [3, 4]])",
        "[new Uint16Array([1, 2]), new Uint16Array([3, 4])]",
        b"\1\0\2\0\3\0\4\0",
        u32(1, 2, 3, 4),
    ),
    "uint8_in_a_struct": Row(
        "Head",
        '{"n": 7, "words": np.uint8([1, 2, 3, 4])}',
        "{n: 7, words: new Uint8Array([1, 2, 3, 4])}",
        u32(7, 0) + BYTES,
        u32(7, 0, 1, 2, 3, 4),
    ),
    "negative": Row(WORDS, "np.int8([-1, 0, 0, 0])", "new Int8Array([-1, 0, 0, 0])", u32(255)),
    "packed_word": Row("u32", "np.uint8([1, 2, 3, 4])", "new Uint8Array([1, 2, 3, 4])", BYTES),
    # Too large.
    "f16_overflow": Row("array<f16>", "[1e5, 1]", "", None, f16(np.inf, 1)),
    "whole_overflow": Row("array<f16>", "[70000, 1]", "", None, f16(np.inf, 1)),
    "f32_overflow": Row("f32", "-1e39", "", None, f32(-np.inf)),
    # Refused everywhere.
    "fraction": Row(WORDS, "[1.5]", "", None),
    "out_of_range": Row("i32", "2**31", "", None),
    "text": Row("f32", '"1"', "", None),
    "nothing": Row(FLOATS, "[None]", "[null]", None),
    "ragged": Row(FLOATS, "[[1, 2], [3]]", "", None),
    "short_vector": Row("vec4f", "[1, 2, 3]", "", None),
    "short_points": Row(POINTS, "[[1, 2], [3, 4]]", "", None),
    "transposed": Row("mat2x3f", "[[1, 2], [3, 4], [5, 6]]", "", None),
    "long_member": Row("Item", '{"at": [1, 2, 3, 4], "id": 4}', "", None),
    "long_bytes": Row(
        "Item", '{"at": bytes(16), "id": 4}', "{at: new ArrayBuffer(16), id: 4}", None
    ),
    "unknown_member": Row("Item", '{"at": [1, 2, 3], "id": 4, "di": 4}', "", None),
    # A case may leave things out. The runtimes say what is missing.
    "left_out": Row("Item", '{"id": 4}', "", u32(0, 0, 0, 4), only_in_cases=True),
    "few_bytes": Row("Item", "bytes(4)", "new ArrayBuffer(4)", bytes(4), only_in_cases=True),
}


def source(row):
    """A kernel that leaves its buffer as it is."""
    return (
        f"{STRUCTS}@group(0) @binding(0) var<storage, read_write> v: {row.type};\n"
        "@compute @workgroup_size(1) fn main() { _ = &v; }\n"
    )
