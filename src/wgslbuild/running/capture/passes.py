"""The state of a recorded encoder or pass, and what a dispatch in it binds."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from wgslbuild.language.wgsl.facts import Binding
from wgslbuild.language.wgsl.resources import slot_type
from wgslbuild.running.capture.arguments import buffer_range, checked, whole_number
from wgslbuild.running.capture.steps import CallSite, Kernel, Launch, Lost, Step, is_written
from wgslbuild.running.capture.textures import Texture, Unsupported
from wgslbuild.webgpu.program import BufferRange, Sampler, Slot, TextureView

BINDING_LIMITS = {
    "uniform": "maxUniformBufferBindingSize",
    "storage": "maxStorageBufferBindingSize",
    "read-only-storage": "maxStorageBufferBindingSize",
}


class PassPipeline(NamedTuple):
    label: str
    kernel: Kernel | None
    variables: list[Binding]
    """Of all its stages."""
    declared: dict[int, dict[int, dict[str, Any]]]
    """The entries of its layout, by group and binding, unless that is `auto`."""


class Unrunnable(NamedTuple):
    """A dispatch that is no `Launch`."""

    why: str


@dataclass
class Encoder:
    steps: list[Step | Unrunnable] = field(default_factory=list)
    is_valid: bool = True
    pass_start: int = 0


@dataclass
class Pass:
    encoder: Encoder
    label: str = ""
    pipeline: PassPipeline | None = None
    groups: dict[int, tuple[dict[int, Any], list[int]]] = field(default_factory=dict)
    has_immediates: bool = False


def encode_dispatch(this: Pass, counts: tuple[int, int, int] | BufferRange, site: CallSite) -> None:
    pipeline, steps = checked(this.pipeline, PassPipeline), this.encoder.steps
    if (kernel := pipeline.kernel) is None:
        steps.append(Unrunnable("from a module that does not compile"))
        steps += _all_lost(this, "a dispatch that does not compile")
        return
    bound = [(variable, bound_to(this, variable)) for variable in pipeline.variables]
    lacking = next((given.what for _, given in bound if isinstance(given, Unsupported)), None)
    if what := "immediate data" if this.has_immediates else lacking:
        steps.append(Unrunnable(f"using {what}"))
        written = (given for v, given in bound if is_written(v) and isinstance(given, BufferRange))
        steps += (Lost(place, f"a dispatch that uses {what}") for place in written)
        return
    bindings = tuple(checked(given, BufferRange) for v, given in bound if v["type"] != "sampler")
    samplers = tuple(
        (*_place(v), checked(given, Sampler)) for v, given in bound if v["type"] == "sampler"
    )
    _refuse_mixed_use(kernel, bindings)
    named = ("module", kernel.module.label), ("pipeline", pipeline.label), ("pass", this.label)
    labels = ", ".join(f"{kind} '{label}'" for kind, label in named if label)
    steps.append(Launch(0, kernel, bindings, samplers, counts, labels, site))


def _all_lost(this: Pass, why: str) -> Iterator[Lost]:
    for entries, _ in this.groups.values():
        for given in entries.values():
            place = given.get("buffer") if isinstance(given, dict) else given
            yield from [Lost(place, why)] if isinstance(place, BufferRange) else ()


def _refuse_mixed_use(kernel: Kernel, bindings: tuple[BufferRange, ...]) -> None:
    """A dispatch may not have one buffer both as writable storage and as anything else."""
    uses = {
        (bound.resource, slot.type) for slot, bound in zip(kernel.layout, bindings, strict=True)
    }
    if any((name, "storage") in uses for name, kind in uses if kind != "storage"):
        raise ValueError


def declared_layout(descriptor: Any) -> dict[int, dict[int, dict[str, Any]]]:
    layout = descriptor.get("layout")
    return layout if isinstance(layout, dict) else {}


def _buffer_layout(entry: dict[str, Any]) -> dict[str, Any]:
    return entry.get("buffer") or {}


def _place(variable: Binding) -> tuple[int, int]:
    return whole_number(variable["group"]), whole_number(variable["binding"])


def slot_of(variable: Binding, declared: dict[int, dict[int, dict[str, Any]]]) -> Slot:
    group, binding = _place(variable)
    # A layout may give write access to a variable that only reads.
    is_widened = _buffer_layout(declared.get(group, {}).get(binding, {})).get("type") == "storage"
    return Slot(group, binding, "storage" if is_widened else slot_type(variable))


def bound_to(this: Pass, variable: Binding) -> BufferRange | Sampler | Unsupported:
    group, binding = _place(variable)
    entries, offsets = this.groups[group]
    given = entries[binding]
    if variable["type"] not in BINDING_LIMITS:
        given = given.view({}) if isinstance(given, Texture) else given
        if not isinstance(given, TextureView | Sampler | Unsupported):
            raise TypeError
        return (
            Unsupported("an external texture") if variable["type"] == "external-texture" else given
        )
    given = {"buffer": given} if isinstance(given, BufferRange) else given
    static = buffer_range(given["buffer"], given.get("offset"), given.get("size"))
    layout = checked(this.pipeline, PassPipeline).declared.get(group, {})
    dynamic = sorted(n for n in layout if _buffer_layout(layout[n]).get("hasDynamicOffset"))
    shift = whole_number(offsets[dynamic.index(binding)]) if binding in dynamic else 0
    if static.size < max(1, variable.get("minSize") or 0):
        raise ValueError
    return buffer_range(given["buffer"], static.offset + shift, static.size)
