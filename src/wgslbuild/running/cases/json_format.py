"""Reads a JSON case: a dispatch, constants, and what each buffer starts as."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from wgslbuild.base.cursor import Cursor, is_number
from wgslbuild.base.document import JsonDocument
from wgslbuild.language.wgsl.facts import Constants

CASE_FORMAT = 1
DTYPES = {"f32": "<f4", "f16": "<f2", "i32": "<i4", "u32": "<u4"}

_FILLS = ("garbage", "iota", "unwritten", "zeros", "ones")
_NAMED_NUMBERS: dict[object, float] = {"zeros": 0, "ones": 1}
_BUFFER_KEYS = ("dtype", "length", "fill", "values")
_CHECK_KEYS = ("expected", "atol", "rtol")
_RANGES = {
    "f32": (-3.4028235e38, 3.4028235e38),
    "f16": (-65504, 65504),
    "i32": (-(2**31), 2**31 - 1),
    "u32": (0, 2**32 - 1),
}


class CaseBuffer(NamedTuple):
    at: Cursor
    dtype: str
    length: int
    fill: str | float
    """`iota`, `unwritten`, `garbage` or a number. It means nothing if there are `values`."""
    values: Any = None
    """A list of numbers, or an object of a struct's members."""
    expected: Sequence[float | None] = ()
    """What its first numbers should become. `None` stands for any value."""
    tolerances: tuple[float | None, float | None] = None, None
    handle: Mapping[str, Any] | None = None
    """A texture or a sampler, which is checked once its binding is known."""

    @property
    def size(self) -> int:
        return self.length * int(DTYPES[self.dtype][2])


class RunCase(NamedTuple):
    at: Cursor
    entry: str | None
    constants: Constants | None
    dispatch: tuple[int, ...] | None
    """With `None`, the kernel's grid decides."""
    buffers: dict[str, CaseBuffer]


def read_case(text: str, file: str) -> RunCase:
    """Reads a case, or raises `InputError` with every fault. It ignores other top-level keys."""
    root = Cursor.root(JsonDocument(text, file))
    if is_number(root["format"].value):  # anything else under that key is the user's own
        root.format_version(CASE_FORMAT)
    dispatch = root.optional("dispatch")
    counts = [item.whole(0, 2**32 - 1) or 0 for item in dispatch.one_or_many()]
    dispatch.check(1 <= len(counts) <= 3, "one to three numbers of workgroups")
    given = root.optional("constants")
    constants = {name: at.constant() or 0 for name, at in given.entries().items()}
    buffers = {name: _buffer(at) for name, at in root["buffers"].entries().items()}
    entry = root.optional("entry").text()
    root.faults.raise_faults()
    return RunCase(root, entry, constants if given else None, tuple(counts) or None, buffers)


def _buffer(at: Cursor) -> CaseBuffer:
    values = at["values"]
    is_texture = bool(at["format"] or at["size"])
    if is_texture or (type(at.value) is dict and not any(at[key] for key in _BUFFER_KEYS)):
        handle = {key: item for key, item in at.value.items() if key not in _CHECK_KEYS}
        expected = [None if x.value is None else x.number() for x in at["expected"].items()]
        fill = handle.get("fill", 0)
        return CaseBuffer(at, "u32", 0, fill, None, expected, _tolerances(at), handle)
    if type(values.value) is dict:
        at.is_object(("values",))
        return CaseBuffer(at, "u32", 0, 0, values.value)
    keys = ("dtype", "values") if values else ("dtype", "length", "fill")
    at.is_object((*keys, *_CHECK_KEYS), required=keys)
    dtype = at["dtype"].choice(DTYPES) or "f32"
    if values:
        numbers = [_number(item, dtype) for item in values.items()]
        buffer = CaseBuffer(at, dtype, len(numbers), 0, numbers)
    else:
        fill = at["fill"]
        is_named = fill.value in _FILLS
        start = fill.value if is_named else _number(fill, dtype, f"{', '.join(_FILLS)} or ")
        buffer = CaseBuffer(at, dtype, at["length"].whole(1) or 0, _NAMED_NUMBERS.get(start, start))
    expected = [None if x.value is None else _number(x, dtype) for x in at["expected"].items()]
    if len(expected) > buffer.length or set(expected) == {None}:
        at["expected"].fault(f"must have from 1 to {buffer.length} numbers")
    return buffer._replace(expected=expected, tolerances=_tolerances(at))


def _tolerances(at: Cursor) -> tuple[float | None, float | None]:
    for tolerance in at["atol"], at["rtol"]:
        tolerance.check(is_number(tolerance.value) and tolerance.value >= 0, "a number from 0 up")
    return at["atol"].number(), at["rtol"].number()


def _number(at: Cursor, dtype: str, alternatives: str = "") -> float:
    """A number may be written as a string, which is how JSON can hold an infinity."""
    try:
        number = float(at.value) if is_number(at.value) or type(at.value) is str else None
    except ValueError:
        number = None
    lowest, highest = _RANGES[dtype]
    if dtype[0] == "f":
        fits = number is not None and (lowest <= number <= highest or not is_number(number))
    else:
        fits = number is not None and lowest <= number <= highest and number.is_integer()
    at.check(fits, f"{alternatives}a number that {dtype} can hold")
    return number or 0
