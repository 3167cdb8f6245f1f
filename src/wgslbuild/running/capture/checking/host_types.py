"""Finds floats that the host wrote where a dispatch read integers, and the reverse.

One upload often mixes types through several views, so the bits themselves must show the mistake.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from wgslbuild.language.wgsl.reinterpreting import is_used_as_declared
from wgslbuild.running.capture.contents import Contents, Piece
from wgslbuild.running.capture.steps import FROM_DEVICE, Launch, Upload
from wgslbuild.running.cases.fields import Field, declared_fields
from wgslbuild.running.cases.tensors import Array

_MOST_BYTES = 2**18
# As the bits of a float, a smaller integer is subnormal or a NaN: no number that anyone means.
_SMALL_INTEGER = 2**23
# So many values in a row do not all fall among everyday floats by chance.
_MANY = 8


class Suspect(NamedTuple):
    slot: int
    piece: int
    """Its index in the slot's contents."""
    field: Field
    offsets: Array
    seen: Array
    """The numbers at those offsets that are not zero, as the kernel sees them."""
    is_wrong: Array


def suspects(launch: Launch, inputs: Sequence[Contents], data: Sequence[bytes]) -> list[Suspect]:
    """What may be a mistake, if the dispatch turns out to read it."""
    shader, found = launch.kernel.module.shader, []
    assert shader.facts
    for slot, variable in enumerate(launch.kernel.variables):
        uploads = [(n, p) for n, p in enumerate(inputs[slot]) if _is_from_host(p)]
        if not (uploads and variable.get("shape")):
            continue
        size = min(launch.bindings[slot].size, max(_MOST_BYTES, variable.get("minSize") or 0))
        for field in declared_fields(
            variable["name"], variable["shape"], shader.facts["structs"], size
        ):
            if field.dtype.itemsize != 4:
                continue
            numbers, offsets = field.read(data[slot]).reshape(-1), field.offsets()
            for index, piece in uploads[: _MANY * _MANY]:
                own = (
                    (piece.start <= offsets)
                    & (offsets < piece.end)
                    & (numbers.view(np.uint32) != 0)
                )
                is_wrong = _looks_wrong(numbers[own], _array_type(piece))
                if is_wrong.any() and is_used_as_declared(shader.text, field.name):
                    found.append(Suspect(slot, index, field, offsets[own], numbers[own], is_wrong))
    return found


def confirmed(
    found: Sequence[Suspect], touched: Sequence[dict[str, Any]]
) -> Iterator[dict[str, Any]]:
    """`touched` is the simulator's account of the resources that are named after the slots."""
    for slot, piece, field, offsets, seen, is_wrong in found:
        scalar = f"{seen.dtype.kind}32"
        for access in touched:
            if (access["resource"], access["access"], access["scalar"]) != (
                str(slot),
                "read",
                scalar,
            ):
                continue
            is_read = np.searchsorted(np.ravel(access["ranges"]), offsets, side="right") % 2 == 1
            if is_read.any() and is_wrong[is_read].all():
                value = seen[is_read][:1]
                meant = value.view(np.int32 if scalar == "f32" else np.float32)[0]
                meant = meant.item() if meant % 1 == 0 else meant  # with no exponent
                kind = "integer" if scalar == "f32" else "float"
                message = (
                    f"`{field.name}` is {scalar}, but the host wrote the {kind} {meant!s}, "
                    f"which the kernel reads as {value[0]!s}"
                )
                place = {"slot": slot, "piece": piece, "name": field.name}
                yield {**place, "value": str(meant), "message": message}


def _is_from_host(piece: Piece) -> bool:
    return isinstance(piece.source, Upload) and piece.source.array_type != FROM_DEVICE


def _array_type(piece: Piece) -> str | None:
    return piece.source.array_type if isinstance(piece.source, Upload) else None


def _looks_wrong(seen: Array, array_type: str | None) -> Array:
    """Bits that came through an array of the declared kind were put there on purpose."""
    looks: Array = np.zeros(seen.shape, bool)
    if seen.dtype.kind == "f":
        if array_type != "Float32Array":
            looks = np.abs(seen.view(np.int32).astype(np.int64)) < _SMALL_INTEGER
    elif array_type not in ("Uint32Array", "Int32Array"):
        with np.errstate(all="ignore"):
            floats = np.abs(seen.view(np.float32))
            looks = (floats > 1e-6) & (floats < 1e9)
        if not (array_type == "Float32Array" and len(seen) >= _MANY and looks.all()):
            looks[looks] = _is_round(floats[looks])
    return looks


def _is_round(floats: Array) -> Array:
    """Whether each is a whole number that few floats are, or has at most four significant digits.

    From 2^20 on, too many floats are whole, so it must also end in zero bits, as sizes tend to.
    """
    wide = floats.astype(np.float64)
    unit = 10 ** (np.floor(np.log(wide) / math.log(10)) - 3)
    is_short = (np.round(wide / unit) * unit).astype(np.float32) == floats
    is_rare = (wide < 2**20) | (floats.view(np.uint32) % 256 == 0)
    is_round: Array = is_short | (is_rare & (wide == np.round(wide)))
    return is_round
