"""What planning gives: the choice of a variant, and everything needed to run it."""

import hashlib
import math
from typing import Any, NamedTuple

from wgslbuild.base.spans import SourceMap, Span
from wgslbuild.packages.hub.dialect.template import Rendering
from wgslbuild.packages.hub.dtypes import buffer_size
from wgslbuild.packages.hub.manifest.model import Pass
from wgslbuild.packages.hub.numbers import number_text
from wgslbuild.packages.hub.planning.request import Request


class BoundTensor(NamedTuple):
    dtype: str
    storage: str
    """The dtype on the GPU."""
    shape: tuple[int, ...]
    packed: bool
    narrowing: str | None

    @property
    def byte_size(self) -> int:
        return buffer_size(self.storage, self.shape, self.packed)


class PlannedIntermediate(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    zero_init: bool

    @property
    def byte_size(self) -> int:
        return buffer_size(self.dtype, self.shape)


class PlannedBinding(NamedTuple):
    name: str
    buffer: str
    resource: str | None
    scratch: bool
    element_type: str | None
    length: int | None
    values: dict[str, int | float]
    """A uniform's fields, without padding."""
    data: bytes
    """A uniform's buffer."""


class PassShader(NamedTuple):
    """A rendered template, and the directives put before it."""

    wgsl: str
    rendering: Rendering

    def source_map(self) -> SourceMap:
        return self.rendering.source_map(len(self.wgsl) - len(self.rendering.text))

    def place(self, offset: int) -> Span:
        """Where to edit the character at this offset of `wgsl`."""
        return self.source_map().to_source(offset, offset + 1) or Span("")


class PlannedPass(NamedTuple):
    id: str
    name: str
    definition: Pass
    rendered: PassShader | None
    """`None` if the package lacks the template."""
    declarations: str
    bindings: tuple[PlannedBinding, ...]
    dispatch: tuple[int, int, int]
    workgroup_threads: int | None
    """The `workgroupSize` that a `threads` dispatch was divided by."""
    profile: dict[str, Any]

    @property
    def shader(self) -> str:
        return self.definition.shader

    @property
    def wgsl(self) -> str | None:
        return self.rendered.wgsl if self.rendered else None

    @property
    def submit_after(self) -> bool:
        return self.definition.submit_after

    def to_json(self) -> dict[str, Any]:
        result = {
            "id": self.id,
            "shader": self.shader,
            "dispatch": list(self.dispatch),
            "resources": [binding.resource for binding in self.bindings],
            "uniforms": {b.name: _finite(b.values) for b in self.bindings if b.resource is None},
            "declarations": self.declarations,
        }
        extras = {"submitAfter": self.submit_after, "profile": _finite(self.profile)}
        if self.wgsl is not None:
            digest = hashlib.sha256(self.wgsl.encode()).hexdigest()
            result |= {"wgsl": self.wgsl, "wgslSha256": digest}
        return result | {key: value for key, value in extras.items() if value}


def _finite(values: dict[str, Any]) -> dict[str, Any]:
    """JSON has no infinity, so it is spelt as test files spell it."""
    return {
        name: number_text(value) if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in values.items()
    }


class VariantSelection(NamedTuple):
    request: Request
    """With outputs inferred and attribute defaults filled in."""
    eligible: list[str]
    """Best first, so the demoted come last."""
    demoted: list[str]
    superseded: list[str]
    """Those that only `supersededBy` rules out."""
    rejected: dict[str, str]
    """Why each variant but the winner lost."""

    @property
    def winner(self) -> str | None:
        return self.eligible[0] if self.eligible else None


class Plan(NamedTuple):
    variant: str
    selection: VariantSelection
    tensors: dict[str, BoundTensor]
    intermediates: dict[str, PlannedIntermediate]
    passes: list[PlannedPass]

    def to_json(self) -> dict[str, Any]:
        return {
            "variant": self.variant,
            "eligible": self.selection.eligible,
            "rejected": self.selection.rejected,
            "tensors": {
                name: {"dtype": tensor.dtype, "shape": list(tensor.shape)}
                for name, tensor in self.tensors.items()
            },
            "intermediates": {name: list(item.shape) for name, item in self.intermediates.items()},
            "passes": [planned.to_json() for planned in self.passes],
        }
