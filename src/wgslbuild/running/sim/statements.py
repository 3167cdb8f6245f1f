"""Compiles an entry point's statements, and the functions that it calls."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.layout import Type
from wgslbuild.language.wgsl.program import Program
from wgslbuild.language.wgsl.tree import Node, Statement
from wgslbuild.running.sim import flow, places
from wgslbuild.running.sim.expressions import Assigned, ExpressionCompiler, after, from_slot
from wgslbuild.running.sim.findings import KernelError
from wgslbuild.running.sim.machine import Evaluate, Execute, Machine
from wgslbuild.running.sim.places import Place
from wgslbuild.running.sim.values import DTYPES, Value, from_constant, zero
from wgslbuild.running.sim.variables import CompiledVariable

# A larger variable goes in memory, where an index that differs between invocations costs less.
_LARGEST_IN_SLOT = 256
_COVERED_HANDLE = re.compile(r"sampler\w*|texture_(storage_|depth_)?[123]d(_array)?")


class Compiler(ExpressionCompiler):
    def __init__(self, wgsl: str, program: Program, noisy: bool) -> None:
        super().__init__(wgsl, program, noisy)
        self.private: list[tuple[CompiledVariable, Evaluate]] = []
        """The private variables that are not in a `Memory`, with their initial values."""
        self.basic_blocks: list[list[tuple[int, int, int]]] = []
        """For each basic block, the start and end offsets and the steps of its statements."""
        self._functions: list[tuple[tree.Function, int]] = []
        """The stack of functions being compiled, with the slots of their results."""
        self._jumps: set[type] = set()
        """Which of `Break`, `Continue` and `Return` can leave the statement being compiled."""
        self._compiled: dict[tree.Function, tuple[list[int], Execute, int, Assigned]] = {}

    def variable(self, declaration: tree.Variable) -> Place:
        variable = self._new_variable(declaration)
        if variable.space == "private" and not variable.in_memory:
            self.private.append((variable, self._initial(declaration, variable.type)))
        elif variable.space in ("storage", "uniform", "texture", "sampler"):
            group, number = (self.program.attribute(declaration, a) for a in ("group", "binding"))
            variable.binding = group or 0, number or 0
        elif variable.space not in ("private", "workgroup"):
            raise self.unsupported(f"var<{variable.space}>", declaration.name)
        return Place(variable, variable.type)

    def _new_variable(self, declaration: tree.Variable) -> CompiledVariable:
        type_, _, _, reference = self.program.declared(declaration)
        assert reference
        space = reference.space
        if space == "handle" and _COVERED_HANDLE.fullmatch(type_.name):
            space = type_.name.partition("_")[0]
        elif type_.kind == "opaque" or space == "handle":
            matrix = type_.name.startswith("subgroup_matrix")
            raise self.unsupported("subgroup matrices" if matrix else type_.name, declaration.name)
        if type_.kind == "array" and type_.length is None and declaration.type:
            raise self.no_value(declaration.type)
        if (type_.scalar and type_.scalar not in DTYPES) or "subgroup_matrix" in type_.name:
            raise self.unsupported("subgroup matrices", declaration.name)
        site = self.site(declaration)
        variable = CompiledVariable(declaration.name.text, space, type_, site, self.slot(2))
        if variable.size > _LARGEST_IN_SLOT and not declaration.initialiser:
            variable.in_memory = True
        if variable.in_memory:
            self.variables.append(variable)
        return variable

    def _initial(self, declaration: tree.Variable, type_: Type) -> Evaluate:
        if declaration.initialiser:
            return self.expression(declaration.initialiser)
        value = zero(type_)
        return lambda m: value

    def function(self, function: tree.Function) -> tuple[Execute, int]:
        """Its body, and the slot of its result. Its parameters must have been bound."""
        if any(function is open_ for open_, _ in self._functions):
            message = f"'{function.name.text}' calls itself"
            raise KernelError("wgsl", message, self.site(function.name))
        result, jumps = self.slot(), self._jumps
        self._functions.append((function, result))
        self._jumps = set()
        body = self._block(function.body.statements, [(function.start, function.body.start)])
        self._functions.pop()
        self._jumps = jumps
        return body, result

    def call_function(self, node: tree.Call, function: tree.Function) -> Evaluate:
        """A function with a pointer parameter is compiled once per call, for what it points to."""
        slots: list[int] = []
        values: list[Evaluate] = []
        bound: list[Place | int] = []
        for argument in node.arguments:
            if self.is_indirect(argument):
                place, indices = self._pointer(argument)
                bound.append(place)
            else:
                bound.append(slot := self.slot())
                indices = [(slot, self.expression(argument))]
            slots += [slot for slot, _ in indices]
            values += [value for _, value in indices]
        if (compiled := self._compiled.get(function)) is None:
            self.bound.update(zip(function.parameters, bound, strict=True))
            outer, first_slot, self.assigned = self.assigned, self.slot_count, set()
            compiled = slots, *self.function(function), self._outliving(first_slot)
            self.assigned = outer
            if not any(isinstance(parameter, Place) for parameter in bound):
                self._compiled[function] = compiled
        slots, body, result, assigned = compiled
        self.assigned |= assigned
        return flow.call(slots, values, body, result)

    def _outliving(self, first_slot: int) -> Assigned:
        """The assigned variables, except the locals that were declared from this slot on."""
        return {v for v in self.assigned if v.slot < first_slot or v.space != "function"}

    def _pointer(self, node: tree.Expression) -> tuple[Place, list[tuple[int, Evaluate]]]:
        if (place := self.place(node)) is None:
            raise self.unsupported("a part of a swizzle as a reference", node)
        return self.pinned(place)

    def _block(
        self, statements: Sequence[Statement], header: Sequence[tuple[int, int]] = ()
    ) -> Execute:
        outer_steps, outer_jumps = self.steps, self._jumps
        basic_blocks: list[flow.BasicBlock] = []
        compiled: list[Execute] = []
        spans, self.steps = [(*span, 0) for span in header], 1
        for statement in statements:
            self._jumps, before = set(), self.steps
            if execute := self._statement(statement):
                compiled.append(execute)
            spans.append((*_header(statement), self.steps - before))
            outer_jumps |= self._jumps
            if self._jumps:
                basic_blocks.append(self._basic_block(compiled, spans))
                compiled, spans, self.steps = [], [], 0
        if spans:
            basic_blocks.append(self._basic_block(compiled, spans))
        self.steps, self._jumps = outer_steps, outer_jumps
        return flow.block(basic_blocks)

    def _basic_block(
        self, statements: list[Execute], spans: list[tuple[int, int, int]]
    ) -> flow.BasicBlock:
        self.basic_blocks.append(spans)
        return flow.BasicBlock(len(self.basic_blocks) - 1, self.steps, statements)

    def _statement(self, node: Statement) -> Execute | None:
        if isinstance(node, tree.Variable):
            return self._declaration(node)
        if isinstance(node, tree.Assignment | tree.Increment):
            return self._assignment(node)
        if isinstance(node, tree.Block):
            return self._block(node.statements)
        if isinstance(node, tree.If):
            return self._conditional(lambda: self._if(node))
        if isinstance(node, tree.Switch):
            return self._conditional(lambda: self._switch(node), tree.Break)
        if isinstance(node, tree.For | tree.While | tree.Loop):
            return self._conditional(lambda: self._loop(node), tree.Break, tree.Continue)
        if isinstance(node, tree.ExpressionStatement) and isinstance(node.expression, tree.Call):
            return _discarding(self.call(node.expression, used=False))
        if isinstance(node, tree.ConstAssert):
            return None
        self._jumps.add(tree.Break if isinstance(node, tree.BreakIf) else type(node))
        if isinstance(node, tree.Return):
            if len(self._functions) == 1:
                return flow.exit_
            return flow.return_(self._optional(node.value), self._functions[-1][1])
        if isinstance(node, tree.BreakIf):
            return flow.branches([(self.expression(node.condition), flow.break_)])
        if isinstance(node, tree.Break | tree.Continue):
            return flow.break_ if isinstance(node, tree.Break) else flow.continue_
        raise KernelError("wgsl", "a compute shader cannot have this statement", self.site(node))

    def _optional(self, node: tree.Expression | None) -> Evaluate | None:
        return self.expression(node) if node else None

    def _conditional(self, compile_: Callable[[], Execute], *catches: type) -> Execute:
        """Compiles an `if`, `switch` or loop. `catches` are the jumps that do not leave it."""
        outer_jumps, outer_assigned, first_slot = self._jumps, self.assigned, self.slot_count
        self._jumps, self.assigned = set(), set()
        execute = compile_()
        jumps, assigned = self._jumps - set(catches), self._outliving(first_slot)
        self._jumps, self.assigned = outer_jumps | jumps, outer_assigned | assigned
        return flow.decided_by_conditions(
            execute, sorted(assigned, key=lambda v: v.slot), bool(jumps)
        )

    def _declaration(self, node: tree.Variable) -> Execute | None:
        if node.keyword == "const":
            return None
        if node.keyword == "let":
            assert node.initialiser
            if self.is_indirect(node.initialiser):
                self.bound[node], indices = self._pointer(node.initialiser)
                return after(indices, lambda m: None)
            value = self.expression(node.initialiser)
            slot = self.bound[node] = self.slot()

            def bind(m: Machine) -> None:
                m.slots[slot] = value(m)

            return bind
        variable = self._new_variable(node)
        slot = variable.slot
        if variable.in_memory:
            self.bound[node] = Place(variable, variable.type)
            return lambda m: m.slots[slot].clear()
        initial = self._initial(node, variable.type)
        self.bound[node] = Place(variable, variable.type)

        def declare(m: Machine) -> None:
            m.slots[slot], m.slots[slot + 1] = initial(m), m.mask

        return declare

    def _assignment(
        self, node: tree.Assignment | tree.Increment, counter: Node | None = None
    ) -> Execute:
        """If this is the update of a `for` loop, `counter` is the loop's initialiser."""
        target = node.target
        if isinstance(node, tree.Increment):
            value_type = self.type_of(node.target)
            one = DTYPES[value_type.scalar](1)
            value: Evaluate = lambda m: one  # noqa: E731
        elif target is None and self.is_indirect(node.value):
            return after(self._pointer(node.value)[1], lambda m: None)
        elif target is None and self._names_resource(node.value):
            return lambda m: None
        else:
            value, value_type = self.expression(node.value), self.type_of(node.value)
        if target is None:
            return _discarding(value)
        while isinstance(target, tree.Parenthesised):
            target = target.inner
        if isinstance(target, tree.MemberAccess) and (picked := self.swizzled(target)):
            return self._swizzle_assignment(node, target, picked, value, value_type)
        place, indices = self._pointer(target) if node.operator else (self.place(target), [])
        if place is None:
            raise self.unsupported("a part of a swizzle as a reference", target)
        if node.operator:
            operands = self.load(place, target), value
            value = self.operation(node.operator, operands, (place.type, value_type), node)
        # Invocations that have left a `for` loop cannot read its counter again.
        own = isinstance(counter, tree.Variable) and self.bound.get(counter) == place
        return after(indices, self._store(place, value, target, blend=not own))

    def _names_resource(self, node: tree.Expression) -> bool:
        """`_ = buffer;` keeps a binding in the layout, and compilers read nothing for it."""
        return isinstance(node, tree.Identifier) and bool(self.program.expressions[node].reference)

    def _store(self, place: Place, value: Evaluate, node: Node, blend: bool = True) -> Execute:
        self.assigned.add(place.variable)
        return places.noting_index(
            place, places.storer(place, value, *self.access(place, node), blend)
        )

    def _swizzle_assignment(
        self,
        node: tree.Assignment | tree.Increment,
        target: tree.MemberAccess,
        picked: Sequence[int],
        value: Evaluate,
        value_type: Type,
    ) -> Execute:
        vector, indices = self._pointer(target.base)
        parts = [self.component(vector, index, target) for index in picked]
        if node.operator:
            loads = [self.load(part, target) for part in parts]
            operands = (lambda m: tuple([load(m) for load in loads])), value
            types = self.type_of(target), value_type
            value = self.operation(node.operator, operands, types, node)
        slot = self.slot()
        stores = [
            self._store(part, lambda m, at=at: m.slots[slot][at], target)  # type: ignore[misc]
            for at, part in enumerate(parts)
        ]
        return after([*indices, (slot, value)], lambda m: any(store(m) for store in stores))

    def _if(self, node: tree.If) -> Execute:
        choices: list[flow.Branch] = []
        for branch in node.branches:
            known = branch.condition and self.program.expressions[branch.condition].value
            if known and not from_constant(known):
                continue
            condition = self._optional(branch.condition)
            header = [(branch.start, branch.body.start)]
            choices.append((condition, self._block(branch.body.statements, header)))
        return flow.branches(choices)

    def _switch(self, node: tree.Switch) -> Execute:
        selector, slot = self.expression(node.selector), self.slot()
        choices: list[flow.Branch] = []
        for clause in sorted(node.clauses, key=lambda clause: clause.default):
            cases = [self.expression(case) for case in clause.selectors]
            condition = None if clause.default else _matches(from_slot(slot), cases)
            header = [(clause.start, clause.body.start)]
            choices.append((condition, self._block(clause.body.statements, header)))
        return flow.switch(selector, slot, flow.branches(choices))

    def _loop(self, node: tree.For | tree.While | tree.Loop) -> Execute:
        statements = list(node.body.statements)
        start = isinstance(node, tree.For) and node.initialiser
        first = self._statement(start) if start else None
        steps = self.steps
        test = None if isinstance(node, tree.Loop) else self._optional(node.condition)
        last = statements[-1] if statements else None
        body = self._block(statements[:-1] if isinstance(last, tree.Continuing) else statements)
        continuing: Execute | None = None
        if isinstance(last, tree.Continuing):
            continuing = self._block(last.body.statements, [(last.start, last.body.start)])
        elif isinstance(node, tree.For) and node.update:
            if isinstance(node.update, tree.Assignment | tree.Increment):
                continuing = self._assignment(node.update, node.initialiser)
            else:
                continuing = self._statement(node.update)
        site = self.site(node)._replace(end=node.body.start)
        loop = flow.loop(test, body, continuing, 4 + self.steps - steps, site)
        return (lambda m: first(m) or loop(m)) if first else loop


def _header(statement: Statement) -> tuple[int, int]:
    """The offsets of a statement without its body, which may not run when the statement does."""
    body = getattr(statement, "body", None)
    if isinstance(statement, tree.If):
        body = statement.branches[0].body
    elif isinstance(statement, tree.Switch):
        return statement.start, statement.selector.end
    elif isinstance(statement, tree.Block):
        body = statement
    return statement.start, body.start if body else statement.end


def _discarding(evaluate: Evaluate) -> Execute:
    def execute(m: Machine) -> None:
        evaluate(m)

    return execute


def _matches(selector: Evaluate, cases: Sequence[Evaluate]) -> Evaluate:
    def evaluate(m: Machine) -> Value:
        matches = np.False_
        for case in cases:
            matches = matches | (selector(m) == case(m))
        return matches

    return evaluate
