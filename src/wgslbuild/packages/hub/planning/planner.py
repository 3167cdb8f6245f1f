"""Plans requests against one manifest."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

from wgslbuild.base.diagnostics import InputError, suggest
from wgslbuild.packages.hub.dialect.budget import Budget, step
from wgslbuild.packages.hub.dialect.faults import Fault, LimitError, too_deep
from wgslbuild.packages.hub.dialect.template import Read, Template
from wgslbuild.packages.hub.dialect.values import Scope, Value, imported
from wgslbuild.packages.hub.dtypes import MAX_RANK
from wgslbuild.packages.hub.manifest.model import (
    MAX_PASSES,
    MAX_REPEAT_COUNT,
    Intermediate,
    Manifest,
    OperatorVariant,
    Pass,
    Repeat,
)
from wgslbuild.packages.hub.planning.admission import Tensors, admit
from wgslbuild.packages.hub.planning.blame import wrong_shape
from wgslbuild.packages.hub.planning.passes import (
    PassPlanner,
    VariantContext,
    Varying,
    most_workgroups,
    reads_of,
)
from wgslbuild.packages.hub.planning.plan import (
    BoundTensor,
    Plan,
    PlannedIntermediate,
    PlannedPass,
    VariantSelection,
)
from wgslbuild.packages.hub.planning.renderer import PassRenderer, template_context, values_read
from wgslbuild.packages.hub.planning.request import RefusedRequest, Request
from wgslbuild.packages.hub.planning.scopes import (
    FormulaError,
    Formulas,
    is_shape,
    request_scope,
    shown,
)
from wgslbuild.packages.hub.planning.selection import select
from wgslbuild.webgpu.device import Device

MAX_PLAN_SECONDS = 30.0
_REMEMBERED_SELECTIONS = 512

SharedPasses = dict[str, tuple[list[PlannedPass], Scope]]
"""Passes by the values that they read. The scope keeps the functions among those alive."""


def variant_scope(
    manifest: Manifest, formulas: Formulas, variant: OperatorVariant, request: Request, outer: Scope
) -> Scope:
    tunables = {**manifest.tunables, **variant.tunables, **request.tunables}
    return formulas.derived(variant.derive, {**outer, "tunables": imported(tunables)})


def repeat_values(item: Repeat, outer: Scope, index: Value, count: Value) -> Scope:
    """What `repeat` holds in one iteration."""
    own = {item.variable: index, f"{item.variable}_count": count}
    return {**outer, **own, "index": index, "count": count}


class Planner:
    """`find_template` gives `None` for a template that the package lacks."""

    def __init__(
        self,
        manifest: Manifest,
        formulas: Formulas,
        find_template: Callable[[str], Template | None],
    ) -> None:
        self._manifest = manifest
        self._formulas = formulas
        self._find_template = find_template
        self._variants = {variant.id: variant for variant in manifest.variants}
        self._renderer = PassRenderer()
        self._varying: dict[int, Varying] = {}
        self._reads: dict[str, set[Read]] = {}
        self._selections: dict[str, tuple[VariantSelection, Tensors, Scope]] = {}

    def complete(self, request: Request) -> Request:
        """The request with its outputs inferred and its attribute defaults filled in."""
        with self.bounded():
            return admit(self._manifest, self._formulas, request)[0]

    def select(self, request: Request, device: Device) -> VariantSelection:
        with self.bounded():
            return self._select(request, device)[0]

    def plan(
        self,
        request: Request,
        device: Device,
        variant: str | None = None,
        shared: SharedPasses | None = None,
    ) -> Plan:
        """The winner's plan, or that of a named variant that is eligible or only superseded.

        To plan one request and variant on several devices, give each call the same `shared`.
        """
        with self.bounded():
            selection, tensors, scope = self._select(request, device)
            return self._plan(self._chosen(selection, variant), selection, tensors, scope, shared)

    def evaluate(
        self,
        expression: Any,
        request: Request,
        device: Device,
        args: Mapping[str, Any] | None = None,
    ) -> Value:
        """An expression's value in the manifest scope. `args` are added to the request's."""
        with self.bounded():
            request, tensors = admit(self._manifest, self._formulas, request)
            scope = self._manifest_scope(request, tensors, device)
            scope["args"] |= imported(args or {})
            if not isinstance(expression, str):
                return imported(expression)
            try:
                return self._formulas.compile(expression).evaluate(scope)
            except Fault as fault:
                message = f"`{expression}` cannot be evaluated: {fault.message}"
                raise InputError(message, code="template", hint=fault.hint) from None

    @contextlib.contextmanager
    def bounded(self) -> Iterator[None]:
        """Evaluation that runs too long, or nests too deep, becomes an error in the manifest."""
        try:
            with Budget(MAX_PLAN_SECONDS):
                yield
        except (Fault, RecursionError) as error:
            message = (error if isinstance(error, Fault) else too_deep()).message
            raise LimitError(message, code="template", file=self._formulas.document.file) from None

    def _manifest_scope(self, request: Request, tensors: Tensors, device: Device) -> Scope:
        scope = request_scope(self._manifest, request, tensors, device)
        try:
            return self._formulas.derived(self._manifest.derive, scope)
        except FormulaError:
            if blamed := wrong_shape(self._manifest, self._formulas, scope):
                raise RefusedRequest(f"the inputs do not suit the operator: {blamed}") from None
            raise

    def _select(self, request: Request, device: Device) -> tuple[VariantSelection, Tensors, Scope]:
        """Remembers its choice, as a request is often planned for each eligible variant."""
        key = repr((request, device))
        if key not in self._selections:
            if len(self._selections) >= _REMEMBERED_SELECTIONS:
                self._selections.clear()
            request, tensors = admit(self._manifest, self._formulas, request)
            scope = self._manifest_scope(request, tensors, device)
            selection = select(self._manifest, self._formulas, request, device, scope)
            self._selections[key] = selection, tensors, scope
        return self._selections[key]

    def _chosen(self, selection: VariantSelection, name: str | None) -> OperatorVariant:
        chosen = selection.winner if name is None else name
        if chosen is None:
            message = f"no variant of {self._manifest.op_id} serves this request on this device"
        elif chosen not in self._variants:
            raise RefusedRequest(f"there is no variant '{chosen}'", suggest(chosen, self._variants))
        elif chosen in selection.eligible or chosen in selection.superseded:
            return self._variants[chosen]
        else:
            message = f"the variant '{chosen}' is not eligible: {selection.rejected[chosen]}"
        raise RefusedRequest(message, reason="no variant", rejected=selection.rejected)

    def _plan(
        self,
        variant: OperatorVariant,
        selection: VariantSelection,
        tensors: Tensors,
        outer: Scope,
        shared: SharedPasses | None,
    ) -> Plan:
        scope = variant_scope(self._manifest, self._formulas, variant, selection.request, outer)
        outputs = [tensors[name] for name in self._manifest.outputs if name in tensors]
        is_empty = bool(outputs) and all(0 in tensor.shape for tensor in outputs)
        intermediates = {
            name: PlannedIntermediate(
                item.dtype, (0,) if is_empty else self._shape(item, scope), item.zero_init
            )
            for name, item in variant.intermediates.items()
        }
        label = f"{self._manifest.op_id}.{variant.id}"
        buffers: dict[str, BoundTensor | PlannedIntermediate] = {**tensors, **intermediates}
        pass_scope = {**scope["dtypes"], **scope}
        context = VariantContext(
            self._formulas, label, pass_scope, buffers, is_empty, self._renderer
        )
        if shared is None:
            passes = self._passes(variant, scope, context)
        else:
            key = repr((intermediates, self._values_read(variant, pass_scope)))
            if key not in shared:
                shared[key] = self._passes(variant, scope, context), scope
            passes = shared[key][0]
        return Plan(variant.id, selection, tensors, intermediates, passes)

    def _values_read(self, variant: OperatorVariant, scope: Scope) -> list[Value]:
        """All that a variant's passes can see of a scope."""
        if variant.id not in self._reads:
            self._reads[variant.id] = reads_of(variant, self._formulas)
        templates = filter(None, map(self._find_template, variant.shaders()))
        reads = self._reads[variant.id].union(*(template.reads for template in templates))
        return [values_read(reads, template_context(scope, "")), most_workgroups(scope)]

    def _passes(
        self, variant: OperatorVariant, scope: Scope, context: VariantContext
    ) -> list[PlannedPass]:
        # Counted first, so that too many passes are refused before any is planned.
        occurrences = list(islice(self._expand(variant.steps, "", scope), MAX_PASSES + 1))
        if not 1 <= len(occurrences) <= MAX_PASSES:
            problem = f"must expand to between 1 and {MAX_PASSES} passes"
            raise self._formulas.error((*variant.path, "passes"), problem)
        planners: dict[int, PassPlanner] = {}
        passes: list[PlannedPass] = []
        for definition, pass_id, repeat in occurrences:
            step()
            if id(definition) not in planners:
                planners[id(definition)] = self._pass_planner(definition, context)
            passes.append(planners[id(definition)].plan(pass_id, repeat))
        if len({planned.id for planned in passes}) < len(passes):
            raise self._formulas.error((*variant.path, "passes"), "expand to passes with equal ids")
        return passes

    def _pass_planner(self, definition: Pass, context: VariantContext) -> PassPlanner:
        template = self._find_template(definition.shader)
        if id(definition) not in self._varying:
            self._varying[id(definition)] = Varying(definition, self._formulas)
        return PassPlanner(definition, self._varying[id(definition)], template, context)

    def _shape(self, intermediate: Intermediate, scope: Scope) -> tuple[int, ...]:
        value = self._formulas.value(intermediate.shape, scope)
        sizes = value if isinstance(value, list) else [value]
        if not sizes or not is_shape(sizes):
            problem = f"must give 1 to {MAX_RANK} integers from 0 up, not {shown(value)}"
            raise self._formulas.error(intermediate.shape.path, problem)
        return tuple(map(int, sizes))

    def _expand(
        self, steps: tuple[Pass | Repeat, ...], prefix: str, scope: Scope
    ) -> Iterator[tuple[Pass, str, dict[str, int]]]:
        """Each pass as often as it runs, with its id and its `repeat` values."""
        for item in steps:
            if isinstance(item, Pass):
                yield item, prefix + item.id, scope["repeat"]
                continue
            count, inner = self._formulas.count(item.times, scope, MAX_REPEAT_COUNT), dict(scope)
            for index in range(count):
                step()
                inner["repeat"] = repeat_values(item, scope["repeat"], index, count)
                yield from self._expand(item.steps, f"{prefix}{item.id}[{index}].", inner)
