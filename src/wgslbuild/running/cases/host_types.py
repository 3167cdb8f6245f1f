"""Finds data that was written as one type, where the kernel declares another."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.building.units.shader import Shader
from wgslbuild.language.wgsl.facts import Binding
from wgslbuild.language.wgsl.reinterpreting import is_used_as_declared
from wgslbuild.running.cases.fields import declared_fields
from wgslbuild.running.cases.tensors import Array

# As the bits of a float, a smaller integer is subnormal or a NaN: no number that anyone means.
_SMALL_INTEGER = 2**23
_Type = np.dtype[Any]


def host_type_warnings(
    shader: Shader, binding: Binding, data: bytes, written_as: _Type | Mapping[int, _Type]
) -> Iterator[Diagnostic]:
    """Yields at most one warning, for the start of a buffer and the host's type at each offset.

    Bits are often passed through another type on purpose, so the values must show the mistake.
    """
    structs = shader.facts["structs"] if shader.facts else {}
    for field in declared_fields(binding["name"], binding.get("shape"), structs, len(data)):
        given = written_as.get(field.offset) if isinstance(written_as, Mapping) else written_as
        if given is None or given.kind not in "iuf" or not binding.get("shape"):
            continue
        seen = np.ascontiguousarray(field.read(data)).reshape(-1)
        if given.itemsize == seen.itemsize:
            meant = seen.view(given)
        elif given.kind == seen.dtype.kind == "f" and not field.offset and not field.strides:
            meant = np.frombuffer(data, given, len(data) // given.itemsize)
            meant, seen = meant[: seen.size], seen[: meant.size]
        else:
            continue  # such as bytes or halves packed in u32
        if (wrong := _misread(meant, seen)).any() and is_used_as_declared(shader.text, field.name):
            at = wrong.argmax()
            message = (
                f"`{field.name}` is {_name(seen)}, and the host wrote {_name(meant)}: "
                f"the kernel reads {meant[at]!s} as {seen[at]!s}"
            )
            hint = f"write it as {_name(seen)}, or change the declaration"
            yield shader.diagnostic("warning", "host-type", message, binding["line"], hint=hint)
            return


def _misread(meant: Array, seen: Array) -> Array:
    if meant.dtype.kind == "f":
        is_ordinary: Array = np.isfinite(meant) & (np.abs(meant) >= np.finfo(meant.dtype).tiny)
        return is_ordinary & (meant.dtype != seen.dtype)
    small: Array = (meant != 0) & (np.abs(meant.astype(np.int64)) < _SMALL_INTEGER)
    return small & (seen.dtype == np.float32)


def _name(numbers: Array) -> str:
    return f"{numbers.dtype.kind}{8 * numbers.itemsize}"
