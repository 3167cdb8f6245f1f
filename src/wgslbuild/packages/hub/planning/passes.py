"""Planning one pass of a variant, as many times as it repeats."""

import math
import struct
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from wgslbuild.base.diagnostics import InputError, suggest
from wgslbuild.packages.hub.dialect.budget import allocate
from wgslbuild.packages.hub.dialect.members import MAP_METHODS
from wgslbuild.packages.hub.dialect.template import Read, Template
from wgslbuild.packages.hub.dialect.values import NUMBERS, Scope, Value
from wgslbuild.packages.hub.dtypes import DTYPES
from wgslbuild.packages.hub.manifest.contract import to_float32
from wgslbuild.packages.hub.manifest.model import (
    Formula,
    OperatorVariant,
    Pass,
    PassBinding,
    PassUniformField,
    Repeat,
    all_steps,
)
from wgslbuild.packages.hub.planning import shader_text
from wgslbuild.packages.hub.planning.admission import INTEGER_RANGES
from wgslbuild.packages.hub.planning.device import FOLD_WIDTH
from wgslbuild.packages.hub.planning.plan import (
    BoundTensor,
    PassShader,
    PlannedBinding,
    PlannedIntermediate,
    PlannedPass,
)
from wgslbuild.packages.hub.planning.renderer import PassRenderer, values_read
from wgslbuild.packages.hub.planning.scopes import Formulas, define, inner_scope, is_count, shown

_WORD_FORMATS = {"u32": "I", "i32": "i", "f32": "f"}


class VariantContext(NamedTuple):
    """What all passes of one plan share."""

    formulas: Formulas
    label: str
    scope: Scope
    buffers: Mapping[str, BoundTensor | PlannedIntermediate]
    is_empty: bool
    """Every output has no elements, so nothing is dispatched."""
    renderer: PassRenderer


class Varying:
    """What in a pass depends on `repeat`, and so can differ from one step to the next."""

    def __init__(self, definition: Pass, formulas: Formulas) -> None:
        self.names = {"repeat"}
        self.formulas: set[int] = set()
        """By `id`."""
        for name, formula in definition.derive.items():
            if self.names & formulas.names(formula):
                self.names |= {name, "derive"}
                self.formulas.add(id(formula))
        self.formulas.update(id(f) for f in definition.formulas() if self.names & formulas.names(f))
        self.layout = [name for name in layout_names(definition) if name in self.names]
        self.uniforms = [(index, b) for index, b in enumerate(definition.bindings) if b.fields]
        self.fields = {
            id(field): self._counters(formulas, filter(None, (field.value, field.default)))
            for binding in definition.bindings
            for field in binding.fields
        }
        """The members of `repeat` that each reads. `None` stands for any, or for a derive."""
        self.dispatch = not self.formulas.isdisjoint(map(id, definition.dispatch.values()))

    def _counters(self, formulas: Formulas, sources: Iterable[Formula]) -> set[str | None]:
        reads = (read for source in sources for read in formulas.reads(source))
        return {
            member if name == "repeat" and member not in MAP_METHODS else None
            for name, member in reads
            if name in self.names
        }


class PassPlanner:
    """In a repeat, each step reuses whatever cannot differ from the step before."""

    def __init__(
        self, definition: Pass, varying: Varying, template: Template | None, context: VariantContext
    ) -> None:
        self._definition = definition
        self._varying = varying
        self._template = template
        self._context = context
        self._formulas = context.formulas
        self._scope: Scope = {}
        self._last: PlannedPass | None = None
        self._steady: dict[int, Value] = {}
        self._shaders: dict[str, PassShader] = {}
        self._layouts: dict[str, tuple[list[PlannedBinding], str]] = {}
        reads = template.reads if template else ()
        self._shader_inputs = [read for read in reads if read[0] in varying.names]

    def plan(self, pass_id: str, repeat: dict[str, int]) -> PlannedPass:
        definition, varying, last = self._definition, self._varying, self._last
        changed = {None, *dict(repeat.items() - self._scope["repeat"].items())} if last else set()
        scope = self._scope_of(repeat)
        if last and not varying.layout:
            bindings, declarations = list(last.bindings), last.declarations
        else:
            layout, declarations = self._layout(scope)
            bindings = list(layout)
        for index, binding in varying.uniforms:
            bindings[index] = self._filled(binding, bindings[index].values, changed, scope)
        if last and not varying.layout and not self._shader_inputs:
            shader = last.rendered
        else:
            shader = self._shader(scope, declarations, bindings)
        if last and not varying.dispatch:
            dispatch, threads = last.dispatch, last.workgroup_threads
        elif self._context.is_empty:
            dispatch, threads = (0, 0, 0), None
        else:
            dispatch, size = self._dispatch(scope), definition.dispatch.get("workgroupSize")
            threads = int(self._number(size, scope)) if size else None
        profile = {}
        for name, formula in definition.profile.items():
            value = self._value(formula, scope)
            profile[name] = value if isinstance(value, int | float | str) else shown(value)
        self._last = PlannedPass(
            pass_id,
            definition.name or f"{self._context.label}.{pass_id}",
            definition,
            shader,
            declarations,
            tuple(bindings),
            dispatch,
            threads,
            profile,
        )
        return self._last

    def _scope_of(self, repeat: dict[str, int]) -> Scope:
        if self._scope and "derive" not in self._varying.names:
            self._scope["repeat"] = repeat
            return self._scope
        scope = self._scope = inner_scope(self._context.scope)
        scope["repeat"] = repeat
        for name, formula in self._definition.derive.items():
            define(scope, name, self._value(formula, scope))
        return scope

    def _value(self, formula: Formula, scope: Scope) -> Value:
        key = id(formula)
        if key in self._varying.formulas or key not in self._steady:
            self._steady[key] = self._formulas.value(formula, scope)
        return self._steady[key]

    def _layout(self, scope: Scope) -> tuple[list[PlannedBinding], str]:
        """The bindings with no uniform values yet, and their declarations."""
        key = repr([scope[name] for name in self._varying.layout])
        if key not in self._layouts:
            definitions = self._definition.bindings
            layout = [self._binding(binding, scope) for binding in definitions]
            self._layouts[key] = layout, shader_text.declarations(definitions, layout)
        return self._layouts[key]

    def _resolve(self, text: str | int | None, binding: PassBinding, scope: Scope) -> Value:
        name = _referenced_name(text)
        if name is None:
            return text
        if name not in scope:
            hint = suggest(name, {*scope["derive"], *scope["dtypes"]})
            raise self._formulas.error(binding.path, f"uses {text}, which has no value here", hint)
        return scope[name]

    def _binding(self, binding: PassBinding, scope: Scope) -> PlannedBinding:
        if binding.resource is None:
            return PlannedBinding(binding.name, binding.buffer, None, False, None, None, {}, b"")
        buffer = self._context.buffers.get(binding.resource)
        if buffer is None:
            raise self._formulas.error(
                binding.path,
                f"binds '{binding.resource}', which this request leaves out",
                f"add \"present.{binding.resource}\" to the variant's 'when'",
            )
        storage = buffer.storage if isinstance(buffer, BoundTensor) else buffer.dtype
        element = self._resolve(binding.element_type or DTYPES[storage].wgsl, binding, scope)
        length = self._resolve(binding.length, binding, scope) if binding.length else None
        if not isinstance(element, str) or not element:
            problem = f"needs WGSL text as its elementType, not {shown(element)}"
        elif storage == "int64" and "".join(element.split()) != DTYPES[storage].wgsl:
            problem = f"binds an int64 tensor as {element}, not as vec2<u32>"
        elif binding.length and (fault := self._length_fault(element, length, buffer.byte_size)):
            problem = fault
        else:
            return PlannedBinding(*binding[:4], element, length, {}, b"")
        raise self._formulas.error(binding.path, problem)

    def _length_fault(self, element: str, length: Value, available: int) -> str | None:
        stride = shader_text.element_stride(element)
        if type(length) is not int or length < 1:
            return f"needs a positive integer as its length, not {shown(length)}"
        if stride is None:
            return f"has a length, which an array of {element} cannot have"
        if length * stride > available and not self._context.is_empty:
            return f"declares {length * stride} bytes, and its buffer has {available}"
        return None

    def _filled(
        self,
        binding: PassBinding,
        before: dict[str, int | float],
        changed: set[str | None],
        scope: Scope,
    ) -> PlannedBinding:
        """A uniform. `before` holds its values in the last step, and `changed` what has since."""
        values, words, layout = dict(before), [], "<"
        for field in binding.fields:
            if not before or not changed.isdisjoint(self._varying.fields[id(field)]):
                values[field.name] = self._field(field, scope)
            value = values[field.name]
            words.append(to_float32(value) if field.type == "f32" else value)
            layout += _WORD_FORMATS[field.type]
        data = struct.pack(f"{layout}{-len(words) % 4 * 4}x", *words)
        return PlannedBinding(binding.name, binding.buffer, None, False, None, None, values, data)

    def _field(self, field: PassUniformField, scope: Scope) -> int | float:
        if self._context.is_empty:
            return 0
        # The source is chosen first, so a `value` that is undefined does not fall back.
        if field.value:
            value = self._value(field.value, scope)
        elif field.name in scope["args"]:
            value = scope["args"][field.name]
        elif field.default:
            value = self._value(field.default, scope)
        elif field.required:
            raise self._formulas.error(field.path, f"('{field.name}') has no value")
        else:
            return 0
        if type(value) in NUMBERS and not math.isnan(value):
            if field.type == "f32":
                return float(value) if isinstance(value, float) else int(value)
            low, high = INTEGER_RANGES[field.type]
            if low <= value <= high and value % 1 == 0:
                return int(value)
        problem = f"('{field.name}') is {field.type} and cannot hold {shown(value)}"
        hint = "write `1 if ... else 0` as its value" if type(value) is bool else None
        raise self._formulas.error(field.path, problem, hint)

    def _number(self, formula: Formula, scope: Scope) -> float:
        value = self._value(formula, scope)
        if type(value) not in NUMBERS or not 0 <= value < math.inf:
            raise self._formulas.error(
                formula.path, f"must give a number from 0 up, not {shown(value)}"
            )
        return float(value)

    def _dispatch(self, scope: Scope) -> tuple[int, int, int]:
        sizes = self._definition.dispatch
        if "x" in sizes:
            formulas = list(sizes.values())
            axes = [self._value(formula, scope) for formula in formulas]
        else:
            formula = sizes.get("workgroups") or sizes["threads"]
            count = self._number(formula, scope)
            if "threads" in sizes:
                size = self._number(sizes["workgroupSize"], scope)
                if size < 1:
                    raise self._formulas.error(sizes["workgroupSize"].path, "must be at least 1")
                count = math.ceil(count / size)
            width = min(count, FOLD_WIDTH)
            formulas = [formula] * 3
            axes = [int(width) if width % 1 == 0 else width, math.ceil(count / FOLD_WIDTH), 1]
        most = most_workgroups(scope)
        for axis, value in enumerate(axes):
            if not is_count(value, most):
                raise self._formulas.error(
                    formulas[axis].path,
                    f"gives {shown(value)} workgroups on one axis, not an integer from 0 to {most}",
                    'ceilDiv() rounds up, and {"workgroups": N} folds a large count into x and y',
                )
        x, y, z = map(int, axes)
        return x, y, z

    def _shader(
        self, scope: Scope, declarations: str, layout: list[PlannedBinding]
    ) -> PassShader | None:
        if (template := self._template) is None:
            return None
        key = declarations + repr(values_read(self._shader_inputs, scope))
        if key not in self._shaders:
            allocate(len(key))
            self._shaders[key] = self._context.renderer.render(template, scope, declarations)
            self._refuse_int64_arithmetic(self._shaders[key], layout)
        return self._shaders[key]

    def _refuse_int64_arithmetic(self, shader: PassShader, layout: list[PlannedBinding]) -> None:
        for binding in layout:
            buffer = self._context.buffers.get(binding.resource or "")
            if isinstance(buffer, BoundTensor) and buffer.storage == "int64":
                for offset in shader_text.computed_elements(shader.wgsl, binding.name):
                    file, line, column, *_ = shader.place(offset)
                    raise InputError(
                        f"'{binding.name}' holds int64, which a shader may copy but not compute on",
                        code="template",
                        file=file,
                        line=line,
                        column=column,
                        hint="give the port a 32-bit 'storage', or rule int64 out in 'when'",
                    )


def most_workgroups(scope: Scope) -> int:
    return int(scope["device"]["limits"]["maxComputeWorkgroupsPerDimension"])


def reads_of(variant: OperatorVariant, formulas: Formulas) -> set[Read]:
    """What the manifest looks up for a variant's passes and repeats."""
    reads: set[Read] = set()
    for item in all_steps(variant.steps):
        if isinstance(item, Repeat):
            reads.update(formulas.reads(item.times))
        else:
            reads.update(*map(formulas.reads, (*item.derive.values(), *item.formulas())))
            reads.update((name, None) for name in layout_names(item))
    return reads


def layout_names(definition: Pass) -> list[str]:
    references = (text for b in definition.bindings for text in (b.element_type, b.length))
    return list(filter(None, map(_referenced_name, references)))


def _referenced_name(text: str | int | None) -> str | None:
    return text[1:] if isinstance(text, str) and text.startswith("$") else None
