"""Python values to the bytes of a binding, by the generated runtimes' rule."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from wgslbuild.base.diagnostics import suggest
from wgslbuild.building.runtimes.codecs import Layout, Numbers, codec_of, is_bytes
from wgslbuild.language.wgsl.facts import Shape, StructFacts


def lay_out(value: Any, shape: Shape, structs: Mapping[str, StructFacts], name: str) -> Layout:
    try:
        codec = codec_of("u32" if is_bytes(value) else shape, structs)
    except ValueError:
        raise TypeError(f"the layout of '{name}' is unknown: give it as bytes") from None
    return Layout(codec, value, name)


def check_fits(layout: Layout, prefix: str = "") -> None:
    """A case may leave values out, and the `run_kernel` fixture is more lenient still."""
    if problems := layout.misfits + layout.overflows:
        raise ValueError(prefix + problems[0])


def scalar_type(shape: Shape) -> "np.dtype[Any] | None":
    """The one scalar type that a shape is made of, unless it holds a struct or padding."""
    try:
        codec = codec_of(shape, {})
    except (KeyError, ValueError):  # it holds a struct, or is unknown
        return None
    return codec.type if isinstance(codec, Numbers) and codec.is_dense else None


def unknown(what: str, name: str, known: Iterable[str]) -> ValueError:
    return ValueError("; ".join(filter(None, (f"{what} '{name}'", suggest(name, known)))))
