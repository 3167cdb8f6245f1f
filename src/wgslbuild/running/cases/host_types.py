"""Finds data that was written as one type, where the kernel declares another."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.building.units.shader import Shader
from wgslbuild.language.wgsl.facts import Binding
from wgslbuild.language.wgsl.lexer import plain_code
from wgslbuild.running.cases.fields import Field, declared_fields
from wgslbuild.running.cases.tensors import Array

# As the bits of a float, a smaller integer is subnormal or a NaN: no number that anyone means.
_SMALL_INTEGER = 2**23


def host_type_warnings(
    shader: Shader,
    binding: Binding,
    data: bytes,
    written_as: Callable[[Field], "np.dtype[Any] | None"],
) -> Iterator[Diagnostic]:
    """At most one. `data` is the start of the buffer, and covers the binding's least size.

    Bits are often passed through another type on purpose, so the values must show the mistake.
    """
    structs = shader.facts["structs"] if shader.facts else {}
    for field in declared_fields(binding["name"], binding.get("shape"), structs, len(data)):
        given = written_as(field)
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
        if (wrong := _misread(meant, seen)).any() and not _is_bitcast(shader, binding):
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


def _is_bitcast(shader: Shader, binding: Binding) -> bool:
    """Whether the kernel may reinterpret the bits. Storage is often loaded first and cast later."""
    operand = rf"[^;]*\b{re.escape(binding['name'])}\b" if binding["type"] == "uniform" else ""
    return bool(re.search(rf"\bbitcast\b{operand}", plain_code(shader.text)))


def _name(numbers: Array) -> str:
    return f"{numbers.dtype.kind}{8 * numbers.itemsize}"
