"""What a binding's type holds, and the errors for values that do not suit it."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from wgslbuild.base.diagnostics import suggest
from wgslbuild.building.runtimes.codecs import Layout, Numbers, codec_of
from wgslbuild.language.wgsl.facts import Shape


def check_fits(layout: Layout | None, prefix: str = "") -> None:
    """Raises for a number that its type cannot hold, or a vector of the wrong length."""
    if problems := layout and layout.misfits + layout.overflows:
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
