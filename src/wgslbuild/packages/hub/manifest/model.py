"""A valid manifest, with families expanded and every default filled in."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from wgslbuild.base.jsontext import JsonPath
from wgslbuild.webgpu.device import Needs

MANIFEST_SPEC = "2.1"
TEMPLATE_SUFFIXES = (".wgsl", ".wgsl.jinja")
MAX_REPEAT_COUNT = 65535
MAX_PASSES = 131072


class Formula(NamedTuple):
    """A JSON value in which each string is an expression."""

    source: Any
    path: JsonPath

    def members(self) -> dict[Any, "Formula"]:
        keys = self.source if isinstance(self.source, dict) else range(len(self.source))
        return {key: Formula(self.source[key], (*self.path, key)) for key in keys}

    def expressions(self) -> Iterator["Formula"]:
        if isinstance(self.source, str):
            yield self
        elif isinstance(self.source, list | dict):
            for member in self.members().values():
                yield from member.expressions()


Derives = dict[str, Formula]


class Port(NamedTuple):
    name: str
    dtype: str | None
    """A dtype or a type variable."""
    optional: bool
    shape: Formula | None
    onnx: str | None
    storage: str | None
    narrowing: str | None
    layout: str | None
    logical: str | None
    """The dtype, where only one is possible."""


class Argument(NamedTuple):
    kind: str
    required: bool
    one_of: tuple[str, ...]


class OperatorAttribute(NamedTuple):
    required: bool
    values: tuple[Any, ...]
    """Empty if any value is allowed."""


class PassUniformField(NamedTuple):
    name: str
    type: str
    value: Formula | None
    default: Formula | None
    required: bool
    path: JsonPath


class PassBinding(NamedTuple):
    name: str
    buffer: str
    resource: str | None
    """The port or intermediate; `None` for a uniform."""
    scratch: bool
    element_type: str | None
    """WGSL text or `$name`. `None` for a uniform, and for a port that declares no dtype."""
    length: int | str | None
    struct_name: str
    fields: tuple[PassUniformField, ...]
    path: JsonPath


class Pass(NamedTuple):
    id: str
    name: str | None
    shader: str
    derive: Derives
    bindings: tuple[PassBinding, ...]
    dispatch: dict[str, Formula]
    """`x`, `y` and `z`; or `workgroups`; or `threads` and `workgroupSize`."""
    submit_after: bool
    profile: dict[str, Formula]
    path: JsonPath

    def formulas(self) -> Iterator[Formula]:
        """Every formula except those of `derive`."""
        for binding in self.bindings:
            for field in binding.fields:
                yield from filter(None, (field.value, field.default))
        yield from (*self.dispatch.values(), *self.profile.values())


class Repeat(NamedTuple):
    id: str
    times: Formula
    variable: str
    steps: tuple["Pass | Repeat", ...]


def all_steps(steps: tuple[Pass | Repeat, ...]) -> Iterator[Pass | Repeat]:
    for step in steps:
        yield step
        if isinstance(step, Repeat):
            yield from all_steps(step.steps)


class Intermediate(NamedTuple):
    dtype: str
    shape: Formula
    zero_init: bool


class OperatorVariant(NamedTuple):
    id: str
    priority: float
    when: tuple[Formula, ...]
    """The manifest's clauses, then its own; `requires` is merged likewise."""
    demote_when: tuple[Formula, ...]
    superseded_by: tuple[str, ...]
    requires: Needs
    tunables: dict[str, Any]
    derive: Derives
    intermediates: dict[str, Intermediate]
    steps: tuple[Pass | Repeat, ...]
    path: JsonPath

    def passes(self) -> list[Pass]:
        """Each pass once, however often it repeats."""
        return [step for step in all_steps(self.steps) if isinstance(step, Pass)]

    def shaders(self) -> list[str]:
        return sorted({step.shader for step in self.passes()})


class Manifest(NamedTuple):
    domain: str
    name: str
    since_version: Any
    description: str | None
    inputs: dict[str, Port]
    outputs: dict[str, Port]
    args: dict[str, Argument]
    attributes: dict[str, OperatorAttribute]
    attribute_defaults: dict[str, Any]
    type_constraints: dict[str, tuple[str, ...]]
    tunables: dict[str, Any]
    derive: Derives
    variants: tuple[OperatorVariant, ...]

    @property
    def op_id(self) -> str:
        return f"{self.domain}.{self.name}"

    @property
    def ports(self) -> dict[str, Port]:
        """An in-place port is described by its input."""
        return {**self.inputs, **{n: p for n, p in self.outputs.items() if n not in self.inputs}}

    def port_name(self, name: str) -> str:
        """The input that ONNX calls `name`. A port's own name, or an unknown one, is unchanged."""
        if name in self.ports:
            return name
        return next((port.name for port in self.inputs.values() if port.onnx == name), name)

    def ranked(self) -> list[OperatorVariant]:
        return sorted(self.variants, key=lambda variant: -variant.priority)
