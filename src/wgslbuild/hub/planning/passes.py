"""Planning one pass of a variant, as many times as it repeats."""

import math
import struct
from collections.abc import Mapping
from typing import NamedTuple

from wgslbuild.base.diagnostics import InputError, suggest
from wgslbuild.hub.dialect.budget import allocate
from wgslbuild.hub.dialect.template import Template
from wgslbuild.hub.dialect.values import NUMBERS, Scope, Value
from wgslbuild.hub.dtypes import DTYPES
from wgslbuild.hub.manifest.contract import to_float32
from wgslbuild.hub.manifest.model import Binding, Formula, Pass, UniformField
from wgslbuild.hub.planning import shader_text
from wgslbuild.hub.planning.admission import INTEGER_RANGES
from wgslbuild.hub.planning.device import FOLD_WIDTH
from wgslbuild.hub.planning.plan import (
    BoundTensor,
    PlannedBinding,
    PlannedIntermediate,
    PlannedPass,
    Shader,
)
from wgslbuild.hub.planning.renderer import Renderer, values_read
from wgslbuild.hub.planning.scopes import Formulas, define, inner_scope, is_count, shown

_WORD_FORMATS = {"u32": "I", "i32": "i", "f32": "f"}


class VariantContext(NamedTuple):
    """What all passes of one plan share."""

    formulas: Formulas
    label: str
    scope: Scope
    buffers: Mapping[str, BoundTensor | PlannedIntermediate]
    is_empty: bool
    """Every output has no elements, so nothing is dispatched."""
    renderer: Renderer


class PassPlanner:
    """What does not depend on `repeat` is worked out once, however many steps there are."""

    def __init__(
        self, definition: Pass, template: Template | None, context: VariantContext
    ) -> None:
        self._definition = definition
        self._template = template
        self._context = context
        self._formulas = context.formulas
        self._steady: dict[int, Value] = {}
        self._shaders: dict[str, Shader] = {}
        self._layouts: dict[str, tuple[list[PlannedBinding], str]] = {}

        varying, self._varying_formulas = {"repeat"}, set()
        for name, formula in definition.derive.items():
            if varying & self._formulas.names(formula):
                varying |= {name, "derive"}
                self._varying_formulas.add(id(formula))
        self._varying_formulas.update(
            id(formula)
            for formula in definition.formulas()
            if varying & self._formulas.names(formula)
        )
        references = (text for b in definition.bindings for text in (b.element_type, b.length))
        self._layout_inputs = [
            name for name in map(_referenced_name, references) if name and name in varying
        ]
        self._shader_inputs = [r for r in template.reads if r[0] in varying] if template else []

    def plan(self, pass_id: str, repeat: dict[str, int]) -> PlannedPass:
        definition = self._definition
        scope = inner_scope(self._context.scope)
        scope["repeat"] = repeat
        for name, formula in definition.derive.items():
            define(scope, name, self._value(formula, scope))
        layout, declarations = self._layout(scope)
        bindings = tuple(
            self._filled(binding, planned, scope) if binding.fields else planned
            for binding, planned in zip(definition.bindings, layout, strict=True)
        )
        threads = definition.dispatch.get("workgroupSize")
        return PlannedPass(
            pass_id,
            definition.name or f"{self._context.label}.{pass_id}",
            definition,
            self._shader(self._template, scope, declarations, layout) if self._template else None,
            declarations,
            bindings,
            (0, 0, 0) if self._context.is_empty else self._dispatch(scope),
            int(self._number(threads, scope)) if threads and not self._context.is_empty else None,
            {name: self._reported(formula, scope) for name, formula in definition.profile.items()},
        )

    def _value(self, formula: Formula, scope: Scope) -> Value:
        key = id(formula)
        if key in self._varying_formulas or key not in self._steady:
            self._steady[key] = self._formulas.value(formula, scope)
        return self._steady[key]

    def _reported(self, formula: Formula, scope: Scope) -> Value:
        value = self._value(formula, scope)
        return value if isinstance(value, int | float | str) else shown(value)

    def _layout(self, scope: Scope) -> tuple[list[PlannedBinding], str]:
        """The bindings with no uniform values yet, and their declarations."""
        key = repr([scope[name] for name in self._layout_inputs])
        if key not in self._layouts:
            definitions = self._definition.bindings
            layout = [self._binding(binding, scope) for binding in definitions]
            self._layouts[key] = layout, shader_text.declarations(definitions, layout)
        return self._layouts[key]

    def _resolve(self, text: str | int | None, binding: Binding, scope: Scope) -> Value:
        name = _referenced_name(text)
        if name is not None and name not in scope:
            hint = suggest(name, {*scope["derive"], *scope["dtypes"]})
            raise self._formulas.error(binding.path, f"uses {text}, which has no value here", hint)
        return text if name is None else scope[name]

    def _binding(self, binding: Binding, scope: Scope) -> PlannedBinding:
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
        length = self._resolve(binding.length, binding, scope)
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

    def _filled(self, binding: Binding, planned: PlannedBinding, scope: Scope) -> PlannedBinding:
        values = {field.name: self._field(field, scope) for field in binding.fields}
        words = [
            to_float32(values[f.name]) if f.type == "f32" else values[f.name]
            for f in binding.fields
        ]
        layout = "".join(_WORD_FORMATS[field.type] for field in binding.fields)
        data = struct.pack(f"<{layout}{-len(words) % 4 * 4}x", *words)
        return planned._replace(values=values, data=data)

    def _field(self, field: UniformField, scope: Scope) -> int | float:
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
            axes = [(self._value(formula, scope), formula) for formula in sizes.values()]
        else:
            formula = sizes.get("workgroups") or sizes["threads"]
            count = self._number(formula, scope)
            if "threads" in sizes:
                size = self._number(sizes["workgroupSize"], scope)
                if size < 1:
                    raise self._formulas.error(sizes["workgroupSize"].path, "must be at least 1")
                count = math.ceil(count / size)
            width = min(count, FOLD_WIDTH)
            folded = int(width) if width % 1 == 0 else width, math.ceil(count / FOLD_WIDTH), 1
            axes = [(value, formula) for value in folded]
        most = scope["device"]["limits"]["maxComputeWorkgroupsPerDimension"]
        for value, formula in axes:
            if not is_count(value, most):
                raise self._formulas.error(
                    formula.path,
                    f"gives {shown(value)} workgroups on one axis, not an integer from 0 to {most}",
                    'ceilDiv() rounds up, and {"workgroups": N} folds a large count into x and y',
                )
        x, y, z = (int(value) for value, _ in axes)
        return x, y, z

    def _shader(
        self, template: Template, scope: Scope, declarations: str, layout: list[PlannedBinding]
    ) -> Shader:
        key = declarations + repr(values_read(self._shader_inputs, scope))
        if key not in self._shaders:
            allocate(len(key))
            self._shaders[key] = self._context.renderer.render(template, scope, declarations)
            self._refuse_int64_arithmetic(self._shaders[key], layout)
        return self._shaders[key]

    def _refuse_int64_arithmetic(self, shader: Shader, layout: list[PlannedBinding]) -> None:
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


def _referenced_name(text: str | int | None) -> str | None:
    return text[1:] if isinstance(text, str) and text.startswith("$") else None
