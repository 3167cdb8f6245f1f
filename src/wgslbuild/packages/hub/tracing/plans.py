"""Following the planner's plan at one point, to find the terms behind each of its numbers."""

import functools
import math
import struct
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from wgslbuild.base.jsontext import JsonPath
from wgslbuild.base.spans import Span
from wgslbuild.packages.hub.dialect.budget import Budget
from wgslbuild.packages.hub.dialect.template import Template
from wgslbuild.packages.hub.dialect.values import EXACT, Scope, Value
from wgslbuild.packages.hub.dtypes import DTYPES
from wgslbuild.packages.hub.manifest.model import (
    MAX_REPEAT_COUNT,
    Formula,
    Manifest,
    OperatorVariant,
    Pass,
    PassBinding,
    Repeat,
)
from wgslbuild.packages.hub.planning.admission import INTEGER_RANGES, Tensors, inference_scope
from wgslbuild.packages.hub.planning.device import FOLD_WIDTH
from wgslbuild.packages.hub.planning.passes import layout_names, most_workgroups
from wgslbuild.packages.hub.planning.plan import Plan, PlannedBinding, PlannedPass
from wgslbuild.packages.hub.planning.planner import MAX_PLAN_SECONDS, repeat_values, variant_scope
from wgslbuild.packages.hub.planning.renderer import template_context, values_read
from wgslbuild.packages.hub.planning.scopes import FormulaError, Formulas, request_scope
from wgslbuild.packages.hub.planning.shader_text import element_stride
from wgslbuild.packages.hub.tracing import operations
from wgslbuild.packages.hub.tracing.compiler import TracingCompiler
from wgslbuild.packages.hub.tracing.terms import (
    COUNTER_PREFIX,
    CannotPin,
    Guard,
    Operand,
    Term,
    Trace,
    at_point,
    has_terms,
)
from wgslbuild.webgpu.device import Device, unmet


class TracedPass(NamedTuple):
    planned: PlannedPass
    resources: list[str | list[Operand]]
    """By binding: a buffer's name, or a uniform's words."""
    workgroups: list[Operand]


class TracedRepeat(NamedTuple):
    counter: str
    times: Operand
    steps: list["TracedPass | TracedRepeat"]


class TracedPlan(NamedTuple):
    plan: Plan
    guards: list[Guard]
    """Wherever all hold, the planner gives this plan, unless a check fails."""
    checks: list[str]
    """Terms that are false where the planner reports an error."""
    shapes: dict[str, list[Operand]]
    buffers: dict[str, Operand]
    """In bytes."""
    steps: list[TracedPass | TracedRepeat]


class _TracingFormulas(Formulas):
    def __init__(self, formulas: Formulas, trace: Trace) -> None:
        super().__init__(formulas.document, TracingCompiler(trace))
        self._trace = trace

    def value(self, formula: Formula, scope: Scope) -> Value:
        self.point_at(formula.path)
        return super().value(formula, scope)

    def point_at(self, path: JsonPath) -> None:
        def locate() -> Span:
            found = self.document.diagnostic("error", "request", path, "")
            return Span(found.file or "", found.line, found.column)

        self._trace.place = locate


class PlanTracer:
    def __init__(
        self,
        manifest: Manifest,
        formulas: Formulas,
        find_template: Callable[[str], Template | None],
        device: Device,
    ) -> None:
        self.trace = Trace()
        self.repeats: dict[str, Operand] = {}
        """How many values each counter takes."""
        self._manifest = manifest
        self._formulas = _TracingFormulas(formulas, self.trace)
        self._find_template = find_template
        self._template = functools.cache(self._traced_template)
        self._device = device
        self._checks: list[str] = []
        self._passes: dict[str, PlannedPass] = {}
        self._buffers: dict[str, Value] = {}

    def follow(self, plan: Plan, shapes: Mapping[str, list[int | str]]) -> TracedPlan:
        """`shapes` are those that the request gives, with the names of its axes in them."""
        trace, variants = self.trace, {variant.id: variant for variant in self._manifest.variants}
        trace.guards, self._checks = [], []
        self._passes = {planned.id: planned for planned in plan.passes}
        with Budget(MAX_PLAN_SECONDS):
            tensors = self._tensors(plan, shapes)
            scope = request_scope(self._manifest, plan.selection.request, tensors, self._device)
            outer = self._formulas.derived(self._manifest.derive, scope)
            self._guard_selection(plan, outer)
            outputs = [tensors[name].shape for name in self._manifest.outputs if name in tensors]
            is_empty = bool(outputs) and not any(math.prod(shape) for shape in outputs)
            eligible = plan.selection.eligible
            # The variants ahead of the chosen one are those whose buffers do not fit.
            for name in eligible[: eligible.index(plan.variant) + 1]:
                request = plan.selection.request
                scope = variant_scope(
                    self._manifest, self._formulas, variants[name], request, outer
                )
                self._buffers = self._sizes(variants[name], tensors, scope, is_empty)
                self._guard_fit()
            steps = [] if is_empty else list(self._steps(variants[plan.variant].steps, "", scope))
        return TracedPlan(
            plan,
            trace.guards,
            list(dict.fromkeys(self._checks)),
            {name: list(map(trace.operand, tensor.shape)) for name, tensor in tensors.items()},
            {name: trace.operand(size) for name, size in self._buffers.items()},
            steps,
        )

    def _tensors(self, plan: Plan, shapes: Mapping[str, list[int | str]]) -> Tensors:
        def with_shape(name: str, shape: Any) -> Any:
            return plan.tensors[name]._replace(shape=tuple(shape))

        given = {
            name: with_shape(
                name,
                (
                    Term(self.trace, axis, size) if isinstance(axis, str) else size
                    for axis, size in zip(shape, plan.tensors[name].shape, strict=True)
                ),
            )
            for name, shape in shapes.items()
        }
        inputs = {name: tensor for name, tensor in given.items() if name in self._manifest.inputs}
        wanted = [self._manifest.outputs[name] for name in plan.tensors if name not in given]
        request = plan.selection.request
        scope = inference_scope(self._manifest, self._formulas, request, inputs, wanted)
        for port in wanted:
            assert port.shape
            shape = self._formulas.value(port.shape, scope)
            given[port.name] = with_shape(port.name, (self._whole(n, 0, EXACT) for n in shape))
        return {name: given[name] for name in plan.tensors}

    def _guard_selection(self, plan: Plan, scope: Scope) -> None:
        def is_true(clause: Formula) -> bool:
            try:
                value = self._formulas.value(clause, scope)
            except FormulaError:
                return False
            return type(at_point(value)) is bool and bool(value)

        for variant in self._manifest.ranked():
            if not unmet(variant.requires, self._device) and all(map(is_true, variant.when)):
                for clause in variant.demote_when:
                    is_true(clause)
            if variant.id == plan.variant and variant.id not in plan.selection.demoted:
                return

    def _sizes(
        self, variant: OperatorVariant, tensors: Tensors, scope: Scope, is_empty: bool
    ) -> dict[str, Value]:
        sizes = {
            name: math.prod(tensor.shape) * (1 if tensor.packed else DTYPES[tensor.storage].bytes)
            for name, tensor in tensors.items()
        }
        for name, item in variant.intermediates.items():
            value = 0 if is_empty else self._formulas.value(item.shape, scope)
            shape = [self._whole(n, 0, EXACT) for n in (value if type(value) is list else [value])]
            sizes[name] = math.prod(shape) * DTYPES[item.dtype].bytes
        return {
            name: self._call("max", 4, 4 * self._call("ceilDiv", size, 4))
            for name, size in sizes.items()
        }

    def _guard_fit(self) -> None:
        limits = self._device.limits
        most = min(limits["maxStorageBufferBindingSize"], limits["maxBufferSize"])
        largest = self._call("max", 0, *self._buffers.values())
        self.trace.pin(operations.binary(self.trace, "<=", largest, most))

    def _call(self, name: str, *arguments: Value) -> Value:
        return operations.function(self.trace, name, *arguments)

    def _check(self, *expression: Any) -> None:
        self._checks.append(str(self.trace.operand(expression)))

    def _whole(self, value: Value, least: float, most: float) -> Value:
        if isinstance(value, Term):
            self._check("==", value, ("min", ("max", ("floor", value), least), most))
        return value

    def _steps(
        self, steps: tuple[Pass | Repeat, ...], prefix: str, scope: Scope
    ) -> Iterator[TracedPass | TracedRepeat]:
        for item in steps:
            if isinstance(item, Repeat):
                yield from self._repeat(item, prefix, scope)
            elif 0 not in (traced := self._pass(item, prefix + item.id, scope)).workgroups:
                yield traced

    def _repeat(self, item: Repeat, prefix: str, scope: Scope) -> list[TracedPass | TracedRepeat]:
        """A loop, unless the counter decides more than numbers. Then it is written out."""
        trace = self.trace
        times = self._whole(self._formulas.value(item.times, scope), 0, MAX_REPEAT_COUNT)

        def body(index: Value, count: Value) -> list[TracedPass | TracedRepeat]:
            inner = {**scope, "repeat": repeat_values(item, scope["repeat"], index, count)}
            return list(self._steps(item.steps, f"{prefix}{item.id}[{at_point(index)}].", inner))

        if times and (isinstance(times, Term) or times > 1):
            counter = f"{COUNTER_PREFIX}{prefix.count('[')}:{trace.operand(times)}"
            self.repeats[counter] = trace.operand(times)
            checked = len(self._checks)
            try:
                steps = body(Term(trace, counter, 0), times)
                return [TracedRepeat(counter, trace.operand(times), steps)]
            except CannotPin as failure:
                if counter not in failure.counters:
                    raise
                del self._checks[checked:]
                trace.place = failure.place
        count = trace.pin(times)
        return [step for index in range(count) for step in body(index, count)]

    def _pass(self, definition: Pass, pass_id: str, outer: Scope) -> TracedPass:
        planned = self._passes[pass_id]
        scope = self._formulas.derived(definition.derive, {**outer["dtypes"], **outer})
        self._formulas.point_at((*definition.path, "bindings"))
        self.trace.pin([scope[name] for name in layout_names(definition)])
        context = template_context(scope, planned.declarations)
        template = self._find_template(definition.shader)
        if template and has_terms(values_read(template.reads, context)):
            self._template(template).render(context)
        resources: list[str | list[Operand]] = []
        for binding, bound in zip(definition.bindings, planned.bindings, strict=True):
            resources.append(bound.resource or self._words(binding, bound, scope))
            if bound.resource and bound.length:
                declared = bound.length * (element_stride(bound.element_type or "") or 0)
                self._check("<=", declared, self._buffers[bound.resource])
        return TracedPass(planned, resources, self._workgroups(definition, scope))

    def _traced_template(self, template: Template) -> Template:
        return Template(template.source, TracingCompiler(self.trace, template.place))

    def _words(self, binding: PassBinding, bound: PlannedBinding, scope: Scope) -> list[Operand]:
        words: list[Operand] = [word for (word,) in struct.iter_unpack("<I", bound.data)]
        for index, field in enumerate(binding.fields):
            formula = field.value or (None if field.name in scope["args"] else field.default)
            if formula and isinstance(value := self._formulas.value(formula, scope), Term):
                if field.type == "f32":
                    self._check("==", value, value)
                    words[index] = self.trace.operand(("f32", value))
                else:
                    words[index] = self._whole(value, *INTEGER_RANGES[field.type]).name
        return words

    def _workgroups(self, definition: Pass, scope: Scope) -> list[Operand]:
        sizes = {key: self._formulas.value(f, scope) for key, f in definition.dispatch.items()}
        axes = list(sizes.values())
        if "x" not in sizes:
            count = sizes.get("workgroups", 0)
            if "threads" in sizes:
                self._check("<=", 0, ("min", sizes["threads"], ("-", sizes["workgroupSize"], 1)))
                count = self._call("ceilDiv", sizes["threads"], sizes["workgroupSize"])
            axes = [
                self._call("min", count, FOLD_WIDTH),
                self._call("ceilDiv", count, FOLD_WIDTH),
                1,
            ]
        return [self.trace.operand(self._whole(n, 0, most_workgroups(scope))) for n in axes]
