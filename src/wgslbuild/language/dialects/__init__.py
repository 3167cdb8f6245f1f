"""Dialects: the languages that kernels are written in, each of which expands to plain WGSL.

A dialect is a pure function of its parameters and of what it reads, so it needs no cache key.
"""

import functools
import importlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.base.spans import SourceMap

Params = Mapping[str, Any]
Read = Callable[[str], str | None]
"""From a `/`-separated name under the dialect's folder to that file's text, or `None` if absent.

The text has LF line ends and no byte-order mark.
"""

DIALECTS = {
    "wgsl": "plain",
    "jinja": "jinja.renderer",
    "ggml": "preprocessor:GGML",
    "vello": "preprocessor:VELLO",
    "gpp": "preprocessor:GPP",
    "wesl": "wesl",
}
"""Where each is in this package: `module:NAME`, or just the module if the name is `DIALECT`."""


class Expansion(NamedTuple):
    text: str
    warnings: tuple[Diagnostic, ...] = ()


class Dialect(Protocol):
    """Diagnostics and source maps use the same file names that are passed to `read`.

    Both methods raise `InputError` for a fault, and `TransientError` when time runs out.
    """

    def expand(self, file: str, params: Params, read: Read) -> Expansion: ...

    def source_map(self, file: str, params: Params, read: Read) -> SourceMap:
        """Maps the text that `expand` gives. It is called only when a place is needed."""


@functools.cache
def find_dialect(name: str) -> Dialect:
    """Imports a dialect on first use, since a build whose results are all stored needs none."""
    module, _, attribute = DIALECTS[name].partition(":")
    dialect: Dialect = getattr(
        importlib.import_module(f"{__name__}.{module}"), attribute or "DIALECT"
    )
    return dialect
