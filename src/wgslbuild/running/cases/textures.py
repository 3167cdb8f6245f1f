"""A case's textures and samplers. JSON files, Python files and the fixture describe them alike.

A value that does not suit its binding raises `ValueError` or `TypeError`.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wgslbuild.base.hashing import content_hash
from wgslbuild.language.wgsl.facts import Binding
from wgslbuild.running.cases import tensors
from wgslbuild.running.cases.fields import Field
from wgslbuild.running.cases.packing import unknown
from wgslbuild.running.cases.tensors import Array
from wgslbuild.running.executors.protocol import Skip
from wgslbuild.running.sim import texels
from wgslbuild.running.sim.values import DTYPES
from wgslbuild.webgpu.formats import FORMATS, Format
from wgslbuild.webgpu.program import AXES, Data, Garbage, Sampler, Start, TextureView, Unwritten

OLD_DATA = {"unwritten": Unwritten, "garbage": Garbage}

_KEYS = ("format", "size", "levels", "fill", "values")
_SCALARS = {"sint": "i32", "uint": "u32"}
_MAX_SIZE = 2**16
_SAMPLER_CHOICES = {
    "addressMode": ("clamp-to-edge", "repeat", "mirror-repeat"),
    "Filter": ("nearest", "linear"),
    "compare": (
        *("never", "less", "equal", "less-equal"),
        *("greater", "not-equal", "greater-equal", "always"),
    ),
}


class Texture(NamedTuple):
    view: TextureView
    start: Start
    data: bytes | Callable[[], bytes] = b""
    """The texels, if the start is `Data`."""


def refuse_if_not_covered(binding: Binding) -> None:
    layout = _layout(binding)
    is_texture = layout.get("viewDimension") in AXES and not layout.get("multisampled")
    if not (is_texture or binding["type"] == "sampler"):
        raise Skip(f"'{binding['name']}' is a {binding['wgslType']}, which cases do not cover")


def sampler_of(binding: Binding, given: Any) -> Sampler:
    name, known = binding["name"], [field.name for field in fields(Sampler)]
    if not isinstance(given, Mapping):
        raise TypeError(f"'{name}' is a sampler: give its settings, such as magFilter")
    for key, value in given.items():
        choices = next((_SAMPLER_CHOICES[word] for word in _SAMPLER_CHOICES if word in key), None)
        if key not in known:
            raise unknown("a sampler has no setting", key, known)
        if choices and value not in choices:
            raise unknown(f"{key} cannot be", str(value), choices)
        if not choices and not (type(value) in (int, float) and 0 <= value < math.inf):
            raise ValueError(f"{key} is {value!r}, not a number from 0 up")
    if ("compare" in given) != (_layout(binding)["type"] == "comparison"):
        need = "takes no" if "compare" in given else "needs a"
        raise ValueError(f"'{name}' is a {binding['wgslType']}, so it {need} 'compare'")
    return Sampler(**given)


def texture_of(binding: Binding, given: Any) -> Texture:
    """`given` has some of `_KEYS`, or is just the values."""
    name, dimension = binding["name"], _layout(binding)["viewDimension"]
    given = given if isinstance(given, Mapping) else {"values": given}
    for key in (key for key in given if key not in _KEYS):
        raise unknown("a texture has no key", key, _KEYS)
    if ("fill" in given) == ("values" in given):
        raise ValueError(f"the texture '{name}' needs either 'fill' or 'values'")
    levels, values = _as_int(given.get("levels", 1)), given.get("values")
    is_by_level = levels != 1 and isinstance(values, list | tuple) and len(values) == levels
    parts = [_array(part) for part in (values if is_by_level else [values])]
    format_name = _format(binding, given.get("format"), parts[0])
    format_ = FORMATS[format_name]
    size = given["size"] if "size" in given else size_of(binding, parts[0].shape, format_)
    view = TextureView.packed(name, format_name, dimension, *_extent(binding, size, levels))
    count = sum(map(view.level_bytes, range(levels))) // format_.size * len(format_.bits)
    if "fill" in given:
        return _filled(view, given["fill"], count)
    numbers = np.concatenate([numbers_of(name, format_name, part).ravel() for part in parts])
    if numbers.size != count:
        raise ValueError(f"'{name}' has {numbers.size:,} values, and its texels hold {count:,}")
    data = texels.to_bytes(format_, numbers)
    return Texture(view, Data(content_hash(data)), data)


def texel_field(view: TextureView) -> Field:
    """Its first level, as an array by layer, row, column and channel."""
    format_ = FORMATS[view.format]
    channels = (len(format_.bits),) if format_.bits[1:] else ()
    shape = (*view.extent[: view.axes][::-1], *channels)
    return Field(view.resource, np.dtype(DTYPES[format_.scalar]), shape, format=view.format)


def numbers_of(name: str, format_name: str, array: Array) -> Array:
    """Bytes, and an 8-bit array for a normalised format, are the texels' own bits."""
    format_ = FORMATS[format_name]
    if array.dtype.kind == "V" or (array.dtype == np.uint8 and format_.step == 1 / 255):
        if array.nbytes % format_.size:
            raise ValueError(f"'{name}' has {array.nbytes} bytes, and a texel has {format_.size}")
        return texels.from_bytes(format_, array.tobytes())
    if array.dtype.kind not in "biuf":
        raise TypeError(f"the values of '{name}' must be an array of numbers")
    lowest, highest = _range(format_name)
    with np.errstate(invalid="ignore"):
        misfits = np.isfinite(array) & ((array < lowest) | (array > highest))
        if format_.scalar != "f32":
            misfits |= array % 1 != 0
    if misfits.any():
        raise ValueError(f"'{name}' has {array[misfits][0]}, which {format_name} cannot hold")
    return array


def _layout(binding: Binding) -> dict[str, Any]:
    layout: dict[str, Any] = next(iter(binding.get("layout", {}).values()), {})
    return layout


def _array(values: Any) -> Array:
    return np.frombuffer(values, "V1") if isinstance(values, bytes) else np.asarray(values)


def _format(binding: Binding, given: Any, array: Array) -> str:
    """Checks the given format, or else takes the declared one or one that holds the array."""
    layout = _layout(binding)
    scalar = _SCALARS.get(layout.get("sampleType", ""), "f32")
    is_depth = layout.get("sampleType") == "depth"
    channels = array.shape[-1] if array.ndim > AXES[layout["viewDimension"]] else 1
    kind = {"i32": "32sint", "u32": "32uint"}.get(scalar, "32float")
    kind = "8unorm" if scalar == "f32" and array.dtype == np.uint8 else kind
    implied = "depth32float" if is_depth else "rgba"[:channels] + kind
    name = str(given or layout.get("format") or implied)
    if name not in FORMATS:
        if given is None:
            raise ValueError(f"'{binding['name']}' has {channels} channels, not 1, 2 or 4")
        raise unknown("there is no uncompressed texture format", name, FORMATS)
    if "format" in layout:
        fits = name == layout["format"]
    else:
        fits = FORMATS[name].scalar == scalar and (not is_depth or "depth" in name)
    if not fits:
        raise ValueError(f"'{binding['name']}' is a {binding['wgslType']}, so it cannot be {name}")
    return name


def size_of(binding: Binding, shape: tuple[int, ...], format_: Format | None = None) -> Any:
    """The size of the texture that an array of this shape fills. A storage one has its format."""
    format_ = format_ or FORMATS[_format(binding, None, np.empty(0))]
    axes, channels = AXES[_layout(binding)["viewDimension"]], len(format_.bits)
    if len(shape) < axes or shape[axes:] not in ((channels,), () if channels == 1 else None):
        wanted = ", ".join([*("layers", "height", "width")[-axes:], str(channels)])
        raise ValueError(f"'{binding['name']}' needs a 'size', or values of the shape [{wanted}]")
    return shape[:axes][::-1]


def _extent(binding: Binding, size: Any, levels: Any) -> tuple[tuple[int, int, int], int]:
    name, dimension = binding["name"], _layout(binding)["viewDimension"]
    sizes, axes = list(size) if isinstance(size, list | tuple) else [size], AXES[dimension]
    sizes = list(map(_as_int, sizes))
    are_whole = all(type(n) is int and 1 <= n <= _MAX_SIZE for n in sizes)
    if not (are_whole and sizes and len(sizes) <= 3 and math.prod(sizes[axes:]) == 1):
        raise ValueError(f"the size of '{name}' takes {axes} numbers from 1 to {_MAX_SIZE:,}")
    width, height, depth = (*sizes, 1, 1)[:3]
    most = max(width, height, depth if dimension == "3d" else 1).bit_length()
    most = 1 if dimension == "1d" or binding["type"] == "storage-texture" else most
    if type(levels) is not int or not 1 <= levels <= most:
        raise ValueError(f"'{name}' can have from 1 to {most} levels, not {levels}")
    return (width, height, depth), levels


def _as_int(number: Any) -> Any:
    """Converts a whole number of any type, such as 4.0, and leaves anything else as it is."""
    is_whole = isinstance(number, float | np.number) and float(number).is_integer()
    return int(number) if is_whole else number


def _range(format_name: str) -> tuple[float, float]:
    format_ = FORMATS[format_name]
    kind, bits = format_.kind, max(format_.bits)
    if format_.step or "depth" in format_name:
        return -(kind == "snorm"), 1
    if format_.scalar != "f32":
        return (0, 2**bits - 1) if kind == "uint" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    highest = float(np.finfo(np.float32 if bits == 32 else np.float16).max)
    return -highest if kind == "float" else 0, highest


def _filled(view: TextureView, fill: Any, count: int) -> Texture:
    format_ = FORMATS[view.format]
    if isinstance(fill, str) and fill in OLD_DATA:
        dtype = {32: DTYPES[format_.scalar], 16: np.float16}.get(format_.bits[0], np.uint32)
        pattern = (tensors.poison(np.dtype(dtype)) * 2)[:4]
        return Texture(view, OLD_DATA[fill](pattern, view.size))
    if fill != "iota":
        try:
            fill = float({"zeros": 0, "ones": 1}.get(fill, fill))
        except (TypeError, ValueError):
            fills = f"iota, zeros, ones, {', '.join(OLD_DATA)} or a number"
            raise ValueError(f"the fill of '{view.resource}' must be {fills}") from None
        numbers_of(view.resource, view.format, np.array([fill]))
    key = content_hash(repr((view.format, count, fill)).encode())
    return Texture(view, Data(key), partial(_fill_bytes, view.format, fill, count))


def _fill_bytes(format_name: str, fill: float | str, count: int) -> bytes:
    """`iota` starts again where the format's range ends. From 0 to 1, it goes in 255 steps."""
    format_, (_, highest) = FORMATS[format_name], _range(format_name)
    if fill != "iota":
        return texels.to_bytes(format_, np.full(count, fill))
    numbers = np.arange(count) % 256 / 255 if highest == 1 else np.arange(count) % (highest + 1)
    return texels.to_bytes(format_, numbers)
