"""Compiles typed expressions to functions of the machine."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence

import numpy as np

from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.expression_typer import swizzle
from wgslbuild.language.wgsl.layout import Type
from wgslbuild.language.wgsl.program import Program
from wgslbuild.language.wgsl.tree import Expression, Named, Node
from wgslbuild.language.wgsl.typed import Callee
from wgslbuild.running.sim import flow, numeric, operators, places, subgroups
from wgslbuild.running.sim.dataflow import Dataflow
from wgslbuild.running.sim.findings import KernelError, NotSimulated, Site, Sites
from wgslbuild.running.sim.integers import Check, Integers
from wgslbuild.running.sim.machine import SITE_SHIFT, Evaluate, Machine
from wgslbuild.running.sim.operators import Function
from wgslbuild.running.sim.places import Atomic, Place, Step
from wgslbuild.running.sim.values import (
    Traced,
    Value,
    element_count,
    from_constant,
    map_scalars,
    plain,
    scalars,
    where,
)
from wgslbuild.running.sim.variables import CompiledVariable

Assigned = set[CompiledVariable]

_MAY_BE_TRACED = frozenset((Traced, tuple))


class ExpressionCompiler(ABC):
    def __init__(self, wgsl: str, program: Program, noisy: bool) -> None:
        """With `noisy`, sums and conversions are rounded at random: see `size_comparison.py`."""
        self.program = program
        self.noisy = noisy
        self.sites = Sites(wgsl)
        self.slot_count = 0
        self.steps = 0
        """The cost of the operations compiled so far, which counts towards the step limit."""
        self.access_sites = [Site(wgsl, 0, 0, 1)]
        """Each load and store, by the site number in its tag. 0 is unused, so no tag is 0."""
        self.variables: list[CompiledVariable] = []
        """The variables that are held in a `Memory`."""
        self.builtins: dict[str, Site] = {}
        """The first use of each built-in function and value."""
        self.flow = Dataflow(program)
        self.integers = Integers(program, self.flow)
        self.atomics: list[Atomic] = []
        self.uses_atomic_counter = False
        """The kernel uses an atomic counter's result, so it may append items in any order."""
        self.assigned: Assigned = set()
        """The variables written by the statement or function that is being compiled."""
        self.bound: dict[Named, Place | int] = {}
        """The place of each variable and pointer, and the slot of each other named value."""

    @abstractmethod
    def variable(self, declaration: tree.Variable) -> Place:
        """Compiles a module-scope variable, on its first use."""

    @abstractmethod
    def call_function(self, node: tree.Call, function: tree.Function) -> Evaluate: ...

    def site(self, node: Node) -> Site:
        return self.sites.at(node.start, node.end)

    def slot(self, count: int = 1) -> int:
        self.slot_count += count
        return self.slot_count - count

    def access(self, place: Place, node: Node) -> tuple[Site, int]:
        """The site of a load or store, and its bits of a tag."""
        site = self.site(node)
        if not place.variable.in_memory:
            return site, 0
        self.steps += 4
        self.access_sites.append(site)
        return site, len(self.access_sites) - 1 << SITE_SHIFT

    def type_of(self, node: Expression) -> Type:
        return self.program.expressions[node].type

    def is_indirect(self, node: Expression) -> bool:
        """Whether it is a pointer, a texture or a sampler, which stands for a variable."""
        type_ = self.type_of(node)
        return bool(type_.memory) or (
            type_.kind == "opaque" and type_.name.startswith(("texture", "sampler"))
        )

    def unsupported(self, what: str, node: Node) -> NotSimulated:
        return NotSimulated(f"the simulator does not cover {what} (`{self.site(node).text}`)")

    def expression(self, node: Expression) -> Evaluate:
        typed = self.program.expressions[node]
        if typed.value is not None:
            return _constant(from_constant(typed.value))
        if typed.phase != "runtime":
            raise self.no_value(node)
        self.steps += typed.type.count or 1
        if isinstance(node, tree.Identifier):
            slot = self.bound.get(self.program.names.targets[node])
            if isinstance(slot, int):
                return from_slot(slot)
        if isinstance(node, tree.Parenthesised):
            return self.expression(node.inner)
        if isinstance(node, tree.Binary):
            return self._binary(node)
        if isinstance(node, tree.Call):
            return self.call(node)
        if isinstance(node, tree.MemberAccess) and (picked := self.swizzled(node)):
            return self._swizzle(node, picked)
        if place := self.place(node):
            return self.load(place, node)
        if isinstance(node, tree.Unary):
            function = operators.unary(node.operator, typed.type)
            return self.checked(function, [self.expression(node.operand)], node)
        assert isinstance(node, tree.Index | tree.MemberAccess)
        whole, name = self.expression(node.base), self.site(node.base).text
        return places.part_of(whole, [self._step(node, self.type_of(node.base), name)])

    def no_value(self, node: Expression) -> KernelError:
        """Why a const- or override-expression could not be evaluated."""
        waiting: list[Node] = [node]
        for root in waiting:
            for part in tree.walk(root):
                target = isinstance(part, tree.Identifier) and self.program.names.targets.get(part)
                if not isinstance(target, tree.Variable) or self.program.declared(target).value:
                    continue
                if target.initialiser is None:
                    message = f"the override '{target.name.text}' has no value of its type"
                    return KernelError("override", message, self.site(target), "give it one")
                waiting.append(target.initialiser)
        site = self.site(node)
        return KernelError("pipeline", f"`{site.text}` has no value that its type can hold", site)

    def load(self, place: Place, node: Node) -> Evaluate:
        if not place.variable.in_memory and not place.steps:
            return from_slot(place.variable.slot)
        return places.noting_index(place, places.loader(place, *self.access(place, node)))

    def place(self, node: Expression) -> Place | None:
        """What a reference names, or a pointer points to."""
        typed = self.program.expressions[node]
        if not typed.reference and not self.is_indirect(node):
            return None
        if isinstance(node, tree.Parenthesised):
            return self.place(node.inner)
        if isinstance(node, tree.Unary):
            return self.place(node.operand)
        if isinstance(node, tree.Identifier):
            target = self.program.names.targets[node]
            if target not in self.bound:
                assert isinstance(target, tree.Variable)
                self.bound[target] = self.variable(target)
            bound = self.bound[target]
            assert isinstance(bound, Place)
            return bound
        if not isinstance(node, tree.Index | tree.MemberAccess):
            raise self.unsupported("buffer views", node)
        if isinstance(node, tree.MemberAccess) and self.swizzled(node):
            return None
        if (base := self.place(node.base)) is None:
            return None
        step = self._step(node, base.type, base.variable.name)
        return Place(base.variable, typed.type, (*base.steps, step))

    def pinned(self, place: Place) -> tuple[Place, list[tuple[int, Evaluate]]]:
        """For a place that is used more than once, while its indices must be evaluated only once.

        Returns a place that reads its indices from slots, and how to fill those slots.
        """
        steps, indices = [], []
        for step in place.steps:
            if not isinstance(step.index_of, int):
                indices.append((slot := self.slot(), step.index_of))
                step = step._replace(index_of=from_slot(slot))
            steps.append(step)
        return place._replace(steps=tuple(steps)), indices

    def swizzled(self, node: tree.MemberAccess) -> list[int] | None:
        """The components of a swizzle such as `.xy`, or `None` for any other member access."""
        base = self.type_of(node.base)
        whole = base.element if base.memory and base.element else base
        if whole.kind != "vector" or len(node.member.text) == 1:
            return None
        return swizzle(node.member.text)

    def component(self, vector: Place, index: int, node: Node) -> Place:
        assert vector.type.element
        step = Step(vector.type, index, self.site(node), vector.variable.name)
        return Place(vector.variable, vector.type.element, (*vector.steps, step))

    def _swizzle(self, node: tree.MemberAccess, picked: Sequence[int]) -> Evaluate:
        place = self.place(node.base)
        if place and place.variable.space == "storage":
            # The other components may never have been written.
            place, indices = self.pinned(place)
            parts = [self.load(self.component(place, index, node), node) for index in picked]
            return after(indices, lambda m: tuple([part(m) for part in parts]))
        whole = self.load(place, node) if place else self.expression(node.base)
        return lambda m: tuple(map(whole(m).__getitem__, picked))

    def _step(self, node: tree.Index | tree.MemberAccess, whole: Type, name: str) -> Step:
        index: int | Evaluate
        if isinstance(node, tree.MemberAccess):
            member = node.member.text
            index = whole.places[member] if whole.members else (swizzle(member) or [0])[0]
        else:
            known = self.program.expressions[node.index].integer()
            count = element_count(whole)
            index = known if known is not None and known < count else self.expression(node.index)
        return Step(whole, index, self.site(node), name)

    def checked(self, function: Function, operands: Sequence[Evaluate], node: Node) -> Evaluate:
        """Compiles a call of `function`, which is retried with tracing if it overflows."""
        check, always = self.integers.check(node, self.site) or (None, False)
        return _checked(function, operands, (self.sites, node.start, node.end), check, always)

    def operation(
        self, symbol: str, operands: Sequence[Evaluate], types: Sequence[Type], node: Node
    ) -> Evaluate:
        evaluate = self.checked(operators.binary(symbol, *types), operands, node)
        return self._rounded(evaluate, types[0]) if symbol in ("+", "-") else evaluate

    def _rounded(self, evaluate: Evaluate, type_: Type) -> Evaluate:
        if self.noisy and type_.scalar in ("f32", "f16"):
            return lambda m: map_scalars(m.jitter, evaluate(m))
        return evaluate

    def _binary(self, node: tree.Binary) -> Evaluate:
        if node.operator in ("|", "^", "+"):
            self.integers.note_rotation(node)
        left = self.expression(node.left)
        known = self.program.expressions[node.left].value
        if node.operator in ("&&", "||"):
            # An operand that is never evaluated need not have a value.
            if known and from_constant(known) == (node.operator == "||"):
                return left
            right = self.expression(node.right)
            return _short_circuit(node.operator == "&&", left, right, self._pure(node.right))
        right = self.expression(node.right)
        types = self.type_of(node.left), self.type_of(node.right)
        return self.operation(node.operator, (left, right), types, node)

    def _pure(self, node: Expression) -> bool:
        """Whether evaluating it for more invocations could have no effect and make no finding."""
        for part in tree.walk(node):
            if isinstance(part, tree.Index):
                return False
            if isinstance(part, tree.Call):
                callee = self.program.calls[part]
                if (
                    callee.function
                    or callee.name in subgroups.OPERATIONS
                    or "texture" in callee.name
                ):
                    return False
            typed = isinstance(part, Expression) and self.program.expressions.get(part)
            memory = typed and (typed.reference or typed.type.memory)
            if memory and memory.space in ("storage", "workgroup"):
                return False
        return True

    def call(self, node: tree.Call, used: bool = True) -> Evaluate:
        callee = self.program.calls[node]
        name = callee.name
        if callee.function:
            return self.call_function(node, callee.function)
        if name.startswith(("subgroupMatrix", "subgroup_matrix")):
            raise self.unsupported("subgroup matrices", node.callee)
        if name.startswith("texture") and name != "textureBarrier":
            from wgslbuild.running.sim import textures

            return textures.call(self, node, name)
        if callee.kind == "builtin":
            self.builtins.setdefault(name, self.site(node))
        if name.endswith("Barrier"):
            return flow.barrier(name.removesuffix("Barrier"), self.variables, self.site(node))
        if callee.parameters and callee.parameters[0].memory:
            return self._on_pointer(node, callee, used)
        operands = [self.expression(argument) for argument in node.arguments]
        if callee.kind == "constructor":
            function = operators.constructor(callee.result, callee.parameters)
            evaluate = self.checked(function, operands, node)
            narrows = (callee.parameters[0].scalar, callee.result.scalar) == ("f32", "f16")
            return self._rounded(evaluate, callee.result) if narrows else evaluate
        if name == "select":
            return _select(*operands)
        if collective := subgroups.OPERATIONS.get(name):
            site = self.site(node)
            self.steps += 16 * (callee.result.count or 1)
            return lambda m: collective(m, site, *[operand(m) for operand in operands])
        if builtin := numeric.builtin(callee):
            evaluate = self.checked(builtin, operands, node)
            return self._rounded(evaluate, callee.result) if name in ("fma", "dot") else evaluate
        raise self.unsupported(f"the function {name}", node.callee)

    def _on_pointer(self, node: tree.Call, callee: Callee, used: bool) -> Evaluate:
        place, site = self.place(node.arguments[0]), self.site(node)
        assert place
        if callee.name == "arrayLength":
            slot = place.variable.slot
            return lambda m: np.uint32(m.slots[slot].length)
        if callee.name == "workgroupUniformLoad":
            place, indices = self.pinned(place)
            load, wait = self.load(place, node), flow.barrier("workgroup", self.variables, site)
            return after(indices, lambda m: (wait(m), load(m), wait(m))[1])
        if callee.name not in places.ATOMICS:
            raise self.unsupported(f"the function {callee.name}", node.callee)
        self.uses_atomic_counter |= used and callee.name in ("atomicAdd", "atomicSub")
        operands = [self.expression(argument) for argument in node.arguments[1:]]
        if operands:
            self.assigned.add(place.variable)
        self.atomics.append(call := self._atomic(node, callee.name, place.variable, used))
        return places.atomic(call, place, operands)

    def _atomic(self, node: tree.Call, name: str, variable: CompiledVariable, used: bool) -> Atomic:
        counts, compares = name in ("atomicAdd", "atomicSub"), name == "atomicCompareExchangeWeak"
        any_order = used and (
            name == "atomicExchange" or (counts and node in self.flow.behind(self.flow.indices))
        )
        commutes: Hashable | None = None
        if name in ("atomicStore", "atomicExchange") and not used:
            commutes = self.program.expressions[node.arguments[1]].value
        elif any_order or name == "atomicLoad" or not (used or compares):
            commutes = "atomicAdd" if counts else name
        retries = compares and self.flow.in_loop(node)
        return Atomic(name, variable, self.site(node), used, commutes, any_order, retries)


def _checked(
    function: Function,
    operands: Sequence[Evaluate],
    span: tuple[Sites, int, int],
    check: Check | None,
    always: bool,
) -> Evaluate:
    """`check` follows the function: see `Integers.check`."""
    if len(operands) == 2:
        left, right = operands

        def on_two(m: Machine) -> Value:
            a, b = left(m), right(m)
            try:
                result = function(a, b)
            except FloatingPointError:
                result = m.retry(Sites.at(*span), function, a, b)
            if check and (always or type(a) in _MAY_BE_TRACED or type(b) in _MAY_BE_TRACED):
                return check(m, result, a, b)
            return result

        return on_two

    def on_any(m: Machine) -> Value:
        values = [operand(m) for operand in operands]
        try:
            result = function(*values)
        except FloatingPointError:
            result = m.retry(Sites.at(*span), function, *values)
        return check(m, result, *values) if check else result

    return on_any


def _constant(value: Value) -> Evaluate:
    return lambda m: value


@functools.cache
def from_slot(slot: int) -> Evaluate:
    return lambda m: m.slots[slot]


def after(settings: Sequence[tuple[int, Evaluate]], then: Evaluate) -> Evaluate:
    """Evaluates each setting into its slot, and then evaluates `then`."""

    def evaluate(m: Machine) -> Value:
        for slot, value in settings:
            m.slots[slot] = value(m)
        return then(m)

    return evaluate if settings else then


def _short_circuit(is_and: bool, left: Evaluate, right: Evaluate, pure: bool) -> Evaluate:
    def evaluate(m: Machine) -> Value:
        first, before = left(m), m.mask
        needed = plain(first) if is_and else ~plain(first)
        if type(first) is Traced and pure:
            # The right side may be the guard, which decides even if the left is unreliable.
            needed = needed | (first.origin != 0)
        undecided, _ = m.split(needed)
        if undecided is None:
            return first
        m.mask = undecided
        second = right(m)
        m.mask = before
        if type(first) is Traced:
            second = where(needed, second, np.bool_(is_and))
        elif undecided is before:
            return second
        return first & second if is_and else first | second

    return evaluate


def _select(if_false: Evaluate, if_true: Evaluate, condition: Evaluate) -> Evaluate:
    def choose(m: Machine, false: Value, true: Value, chosen: Value) -> Value:
        for value, dropped in (false, plain(chosen)), (true, None):
            for scalar in scalars(value):
                if type(scalar) is Traced:
                    mask = m.mask & (~plain(chosen) if dropped is None else dropped)
                    m.tracer.discarded |= m.tracer.faults(scalar.origin * mask)
        return where(chosen, true, false)

    def evaluate(m: Machine) -> Value:
        operands = if_false(m), if_true(m), condition(m)
        if type(operands[2]) is tuple:
            return tuple([choose(m, *parts) for parts in zip(*operands, strict=True)])
        return choose(m, *operands)

    return evaluate
