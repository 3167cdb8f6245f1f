"""Shows one invocation's variables each time that it has run a line."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.layout import Type
from wgslbuild.language.wgsl.program import Program
from wgslbuild.language.wgsl.tree import Expression, Node, Statement
from wgslbuild.running.sim.findings import Site
from wgslbuild.running.sim.kernel import Kernel
from wgslbuild.running.sim.machine import Evaluate, Execute, Machine
from wgslbuild.running.sim.observer import Observer, Transfer
from wgslbuild.running.sim.statements import Compiler
from wgslbuild.running.sim.values import Array, Value, part_types, plain

MOST_PRINTS = 10_000
_LOOPS = (tree.For, tree.While, tree.Loop)


class PrintingCompiler(Compiler):
    """It calls `Observer.line` after the last statement on a line, or else after its condition."""

    def __init__(self, wgsl: str, program: Program, lines: Collection[int]) -> None:
        super().__init__(wgsl, program, noisy=False)
        self._printed: dict[Node, list[Node]] = {}
        """For each node after which to print, the nodes on its line."""
        functions = [d for d in program.tree.declarations if isinstance(d, tree.Function)]
        for line in lines:
            for function in functions:
                self._choose(function.body.statements, line, [])

    def _span(self, node: Node) -> range:
        return range(self.site(node).line, self.sites.at(node.end - 1, node.end).line + 1)

    def _choose(self, statements: Sequence[Statement], line: int, before: list[Node]) -> None:
        """`before` is what precedes these statements on the line."""
        here = [statement for statement in statements if line in self._span(statement)]
        if not here:
            return
        *others, last = here
        before, blocks = [*before, *others], _blocks(last)
        if not blocks or (len(self._span(last)) == 1 and not isinstance(last, _LOOPS)):
            self._printed[last] = [*before, last]
            return
        conditions = [node for node in _conditions(last) if line in self._span(node)]
        before += conditions
        count = len(self._printed)
        for block in blocks:
            self._choose(block.statements, line, before)
        if len(self._printed) == count and before:
            self._printed[before[-1]] = before

    def _statement(self, node: Statement) -> Execute | None:
        execute = super()._statement(node)
        return self._printing(execute, node) if execute and node in self._printed else execute

    def expression(self, node: Expression) -> Evaluate:
        evaluate = super().expression(node)
        return self._printing(evaluate, node) if node in self._printed else evaluate

    def _printing(self, run: Evaluate, node: Node) -> Evaluate:
        named, nodes = self._variables(self._printed[node]), self._printed[node]
        site = self.site(node)._replace(start=nodes[0].start)

        def printing(m: Machine) -> Value:
            mask = m.mask
            result = run(m)
            values = {name: (type_, m.slots[slot]) for name, (type_, slot) in named.items()}
            for observer in m.observers:
                observer.line(m, mask, site, values)
            return result

        return printing

    def _variables(self, nodes: Iterable[Node]) -> dict[str, tuple[Type, int]]:
        """The type and slot of each named value. `Printer` sees those in memory as they move."""
        found = {}
        for root in nodes:
            # One that is declared in a branch may not have been given a value.
            inner = {part for block in _blocks(root) for part in tree.walk(block)}
            for node in tree.walk(root):
                used = isinstance(node, tree.Identifier) and self.program.names.targets.get(node)
                target = used or node
                if not isinstance(target, tree.Named) or target in inner:
                    continue
                bound = self.bound.get(target)
                if isinstance(bound, int):
                    found[target.name.text] = self.program.declared(target).type, bound
                elif bound and not (bound.variable.in_memory or bound.variable.binding):
                    name = bound.variable.name if bound.steps else target.name.text
                    found[name] = bound.variable.type, bound.variable.slot
        return found


def _blocks(node: Node) -> list[tree.Block]:
    if isinstance(node, tree.Block):
        return [node]
    parts = node.branches if isinstance(node, tree.If) else getattr(node, "clauses", [node])
    return [part.body for part in parts if hasattr(part, "body")]


def _conditions(node: Statement) -> list[Expression]:
    if isinstance(node, tree.Switch):
        return [node.selector]
    parts = node.branches if isinstance(node, tree.If) else [node]
    return [condition for part in parts if (condition := getattr(part, "condition", None))]


class Printer(Observer):
    """Its result has the first `MOST_PRINTS` as `prints`, and their whole `count`.

    `dispatched` is false if no dispatch has the invocation. An element of memory is shown under its
    own name, such as `x[3]`, with the value that the line last read or wrote.
    """

    def __init__(self, invocation: Sequence[int]) -> None:
        self._invocation = invocation
        self._lane: tuple[int, int] | None = None
        self._moved: dict[tuple[Site, int], dict[str, Any]] = {}
        """What each load and store last moved."""
        self._prints: list[dict[str, Any]] = []
        self._count = 0
        self._dispatched = False

    def batch(self, m: Machine, kernel: Kernel) -> None:
        self._lane, self._moved = None, {}
        ids = np.divmod(self._invocation, m.grid.size)
        if (ids[0] < m.grid.workgroups).all():
            workgroup, local = (
                np.ravel_multi_index(tuple(at), extent, order="F")
                for at, extent in zip(ids, m.grid, strict=True)
            )
            if workgroup in m.workgroups:
                self._lane = int(m.workgroups.searchsorted(workgroup)), int(local)
                self._dispatched = True

    def _own(self, m: Machine, scalar: Value) -> Any:
        return np.broadcast_to(plain(scalar), m.shape)[self._lane]

    def transfer(self, m: Machine, transfer: Transfer) -> None:
        if not self._lane or self._count > MOST_PRINTS or not self._own(m, transfer.mask):
            return
        memory, variable = transfer.memory, transfer.memory.variable
        base = 0 if memory.base is None else self._own(m, memory.base) * variable.unit
        moved = self._moved[transfer.site, transfer.accesses[0].tag] = {}
        for offsets, scalar, size in transfer.pieces():
            offset = int(self._own(m, offsets))
            numbers = memory.numbers(base + offset, scalar, size)
            values = [_json(number != 0 if scalar == "bool" else number) for number in numbers]
            name = variable.describe(offset)[0]
            if transfer.component is not None:
                name += "." + "xyzw"[self._own(m, transfer.component)]
            moved[name] = values if len(values) > 1 else values[0]

    def line(self, m: Machine, mask: Array, site: Site, values: dict[str, Any]) -> None:
        if not self._lane or not self._own(m, mask):
            return
        self._count += 1
        if self._count > MOST_PRINTS:
            return
        shown = {name: self._value(m, *typed) for name, typed in values.items()}
        for key in [key for key in self._moved if site.start <= key[0].start < site.end]:
            shown |= self._moved.pop(key)
        self._prints.append({**self.where, "span": site.span, "values": shown})

    def _value(self, m: Machine, type_: Type, value: Value) -> Any:
        if type(value) is not tuple:
            return None if value is None else _json(self._own(m, value))
        parts = [self._value(m, *part) for part in zip(part_types(type_), value, strict=True)]
        names = [member.name for member in type_.members]
        return dict(zip(names, parts, strict=True)) if names else parts

    def result(self) -> dict[str, Any]:
        return {"prints": self._prints, "count": self._count, "dispatched": self._dispatched}


def _json(number: Array) -> bool | int | float | str:
    """A float has the fewest digits that identify it in its own type."""
    if number.dtype.kind != "f":
        return number.item()  # type: ignore[no-any-return]
    if math.isfinite(number):
        return float(str(number))
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
