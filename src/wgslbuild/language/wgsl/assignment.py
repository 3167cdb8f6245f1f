"""Finding variables, declared in a loop with no initialiser, that may be read before a write.

One pass goes through the function with the set of places that every path so far has assigned. A
place is a variable and the steps to a part of it. No values are tracked, so an inner loop that
assigns `a[i]` in each of its rounds is taken to fill `a`.
"""

import functools
import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.expression_typer import literal, swizzle
from wgslbuild.language.wgsl.layout import UNKNOWN, Type
from wgslbuild.language.wgsl.names import Names
from wgslbuild.language.wgsl.parser import parse
from wgslbuild.language.wgsl.scope import Scope

_Path = tuple[Hashable, ...]
"""A variable, then for each step a member's or element's number, an index's code, or `_EVERY`."""
_EVERY = "*"
_UNREACHABLE = -1
"""A set of places is a bit mask, and where no path leads, all count as assigned."""

# Beyond these limits, a function that is given a pointer is assumed to assign through it.
_MOST_CALLS_FOLLOWED = 200
_DEEPEST_CALL = 32

_LONGEST_PATH = 16
_MOST_SHORTCUTS = 8
_PUNCTUATION = re.compile("[;{}]")


class _VariablePart(NamedTuple):
    paths: list[_Path]
    """Several for a swizzle."""
    type: Type


class _ParsedFunction(NamedTuple):
    node: tree.Function
    code: str
    names: Names


class _Exits:
    """What is assigned on every path to a `break`, to a `continue` or to a `return`."""

    breaks = continues = returns = _UNREACHABLE


def unassigned_reads(
    scope: Scope, function: str, suspects: Sequence[tuple[str, int]]
) -> list[tuple[str, int]]:
    """Finds the `suspects` that are read before they are assigned.

    Their offsets are in the function's body, and those of the result are in the module.
    """
    body = scope.module.bodies[function]
    # Most are assigned by the first statement that names them, and then no more need be parsed.
    is_simple = len(suspects) <= _MOST_SHORTCUTS and "continuing" not in body
    if is_simple and all(_is_assigned_at_once(scope, body, *suspect) for suspect in suspects):
        return []
    code, start = scope.module.source(function)
    return [(node.name.text, start + node.name.start) for node in _read_early(scope, code) or ()]


def _is_assigned_at_once(scope: Scope, body: str, name: str, start: int) -> bool:
    first_use = body.find(name, body.find(";", start))
    depth = 0
    for mark in _PUNCTUATION.finditer(body, start):
        depth += (mark[0] == "{") - (mark[0] == "}")
        if depth <= 0 and mark.end() > first_use:
            code = f"fn _f() {{ loop {{ {body[start : mark.end()]} _ = {name}; }} }}"
            return _read_early(scope, code) == []
    return False


def _read_early(scope: Scope, code: str) -> list[tree.Variable] | None:
    """Returns the variables that are read too early, or `None` if the code is not a function."""
    if (function := _parse(code)) is None:
        return None
    flow = _Flow(scope, function)
    flow.statement(function.node.body)
    return [variable for variable in flow.types if variable in flow.read_early]


@functools.lru_cache(maxsize=32)
def _parse(code: str) -> _ParsedFunction | None:
    module = parse(code)
    node = module.declarations[0] if module.declarations else None
    if module.problems or not isinstance(node, tree.Function):
        return None
    return _ParsedFunction(node, code, Names(module))


class _Flow:
    def __init__(self, scope: Scope, function: _ParsedFunction) -> None:
        self.types: dict[tree.Variable, Type] = {}
        """Of the variables that are tracked."""
        self.read_early: set[Hashable] = set()
        self._scope = scope
        self._outermost = self._function = function
        self._places: dict[tree.Named, _VariablePart] = {}
        """What each tracked variable, and each pointer into one, stands for."""
        self._bits: dict[_Path, int] = {}
        self._partly_assigned: set[_Path] = set()
        self._assigned = 0
        self._exits = _Exits()
        self._loops: list[list[_Path]] = []
        """For each open loop, the paths with a varying index that it assigns."""
        self._depth = self._calls = 0

    def statement(self, node: tree.Node | None) -> None:
        if isinstance(node, tree.Block):
            self._depth += 1
            for statement in node.statements:
                self.statement(statement)
            self._depth -= 1
        elif isinstance(node, tree.Variable):
            self._declare(node)
        elif isinstance(node, tree.Assignment) and node.target and not node.operator:
            place = self._place(node.target)
            self._read(node.value)
            self._assign(place)
        elif isinstance(node, tree.If):
            after = _UNREACHABLE
            for branch in node.branches:
                self._read(branch.condition)
                skipped = self._assigned if branch.condition else _UNREACHABLE
                self.statement(branch.body)
                after &= self._assigned
                self._assigned = skipped
            self._assigned &= after
        elif isinstance(node, tree.Switch):
            self._switch(node)
        elif isinstance(node, tree.Loop | tree.For | tree.While):
            self._loop(node)
        elif isinstance(node, tree.Continuing):
            self._assigned &= self._exits.continues
            self._exits.continues = _UNREACHABLE
            self.statement(node.body)
        elif node:
            for child in node.children():
                self._read(child)
            self._jump(node)

    def _jump(self, node: tree.Node) -> None:
        if isinstance(node, tree.Break | tree.BreakIf):
            self._exits.breaks &= self._assigned
        elif isinstance(node, tree.Continue):
            self._exits.continues &= self._assigned
        elif isinstance(node, tree.Return):
            self._exits.returns &= self._assigned
        if isinstance(node, tree.Break | tree.Continue | tree.Return):
            self._assigned = _UNREACHABLE

    def _declare(self, node: tree.Variable) -> None:
        if node.initialiser:
            if place := self._pointer(node.initialiser):
                self._places[node] = place
            else:
                self._read(node.initialiser)
        elif node.type and self._loops and self._function is self._outermost:
            self.types[node] = self._scope.type_of(node.type)
            self._places[node] = _VariablePart([(node,)], self.types[node])

    def _switch(self, node: tree.Switch) -> None:
        self._read(node.selector)
        before, exits = self._assigned, self._exits
        outer, exits.breaks = exits.breaks, _UNREACHABLE
        for clause in node.clauses:
            self._assigned = before
            self.statement(clause.body)
            exits.breaks &= self._assigned
        self._assigned, exits.breaks = exits.breaks, outer

    def _loop(self, node: tree.Loop | tree.For | tree.While) -> None:
        """Later iterations start with at least as much assigned, so checking one is enough."""
        exits = self._exits
        if isinstance(node, tree.For):
            self.statement(node.initialiser)
        outer = exits.breaks, exits.continues
        exits.breaks = exits.continues = _UNREACHABLE
        self._loops.append([])
        if not isinstance(node, tree.Loop) and node.condition:
            self._read(node.condition)
            exits.breaks = self._assigned
        self.statement(node.body)
        self._assigned &= exits.continues
        if isinstance(node, tree.For):
            self.statement(node.update)
        each_round, self._assigned = self._assigned, exits.breaks
        exits.breaks, exits.continues = outer
        for path in self._loops.pop():
            if each_round & self._bits[path]:
                self._assign_path(tuple(_EVERY if type(step) is str else step for step in path))

    def _read(self, root: tree.Node | None) -> None:
        waiting = [root] if root and self._may_name_a_place(root) else []
        while waiting:
            node = waiting.pop()
            if isinstance(node, tree.Identifier | tree.Index | tree.MemberAccess | tree.Unary):
                steps, base = _unwrap(node)
                if isinstance(base, tree.Identifier):
                    place = self._follow(base, steps)
                    for variable, *path in place.paths if place else ():
                        assert isinstance(variable, tree.Variable)
                        if not self._is_assigned((variable,), self.types[variable], path):
                            self.read_early.add(variable)
                else:
                    waiting.append(base)
                waiting += (step.index for step in steps if isinstance(step, tree.Index))
            elif isinstance(node, tree.Call):
                self._call(node, waiting)
            else:
                waiting += node.children()[::-1]

    def _may_name_a_place(self, node: tree.Node) -> bool:
        if len(self._places) > _MOST_SHORTCUTS:
            return True
        find = self._function.code.find
        return any(find(place.name.text, node.start, node.end) >= 0 for place in self._places)

    def _call(self, call: tree.Call, waiting: list[tree.Node]) -> None:
        """Goes through a function that is given a pointer to a tracked variable."""
        pointers = list(map(self._pointer, call.arguments))
        name = call.callee.name
        if not any(pointers):
            waiting += call.arguments[::-1]
            return
        for argument, pointer in zip(call.arguments, pointers, strict=True):
            self._depth += 1
            self._read(None if pointer else argument)
            self._depth -= 1
        self._calls += 1
        module = self._scope.module
        may_follow = self._calls <= _MOST_CALLS_FOLLOWED and self._depth <= _DEEPEST_CALL
        callee = _parse(module.source(name)[0]) if may_follow and name in module.bodies else None
        if callee is None:
            for pointer in pointers:
                self._assign(pointer)
            return
        caller = self._function, self._exits, self._places
        given = zip(callee.node.parameters, pointers, strict=False)
        self._places = {parameter: pointer for parameter, pointer in given if pointer}
        self._function, self._exits = callee, _Exits()
        self.statement(callee.node.body)
        self._assigned &= self._exits.returns
        self._function, self._exits, self._places = caller

    def _pointer(self, node: tree.Expression) -> _VariablePart | None:
        """Where an expression points, if it is a pointer into a tracked variable."""
        while isinstance(node, tree.Parenthesised):
            node = node.inner
        if isinstance(node, tree.Identifier):
            target = self._function.names.targets.get(node)
            return self._places.get(target) if target and target not in self.types else None
        if isinstance(node, tree.Unary) and node.operator == "&":
            _, base = _unwrap(node)
            if isinstance(base, tree.Identifier) and self._follow(base, ()):
                return self._place(node)
        return None

    def _place(self, node: tree.Expression) -> _VariablePart | None:
        """What an expression names without reading it. Its indices are read."""
        steps, base = _unwrap(node)
        self._depth += 1
        for step in steps:
            self._read(step.index if isinstance(step, tree.Index) else None)
        self._depth -= 1
        return self._follow(base, steps) if isinstance(base, tree.Identifier) else None

    def _follow(
        self, base: tree.Identifier, steps: Sequence[tree.Expression]
    ) -> _VariablePart | None:
        target = self._function.names.targets.get(base)
        if target not in self._places:
            return None
        paths, type_ = self._places[target]
        for step in steps:
            keys: Sequence[Hashable] = ()
            if isinstance(step, tree.Index):
                keys = [self._index(step.index)]
            elif isinstance(step, tree.MemberAccess) and type_.kind == "vector":
                keys = swizzle(step.member.text) or ()
            elif isinstance(step, tree.MemberAccess) and step.member.text in type_.places:
                keys = [type_.places[step.member.text]]
            if not keys or len(paths[0]) > _LONGEST_PATH:
                break
            paths, type_ = [(*p, key) for p in paths for key in keys], _part(type_, keys[0])
        return _VariablePart(paths, type_)

    def _index(self, index: tree.Expression) -> int | str:
        number = None
        if isinstance(index, tree.Literal):
            number = literal(index.text).integer()
        elif isinstance(index, tree.Identifier) and index not in self._function.names.targets:
            constant = self._scope.module.nodes.get(index.name)
            number = self._scope.declared(constant).integer() if constant else None
        code = self._function.code[index.start : index.end]
        return "".join(code.split()) if number is None else number

    def _assign(self, place: _VariablePart | None) -> None:
        for path in place.paths if place else ():
            self._assign_path(path)

    def _assign_path(self, path: _Path) -> None:
        self._assigned |= self._bits.setdefault(path, 1 << len(self._bits))
        self._partly_assigned.update(path[:length] for length in range(1, len(path)))
        if self._loops and any(type(step) is str for step in path):
            self._loops[-1].append(path)

    def _is_assigned(self, path: _Path, type_: Type, rest: Sequence[Hashable]) -> bool:
        """Whether the part that `rest` leads to from `path` is assigned, whole or part by part."""
        if self._assigned == _UNREACHABLE or self._assigned & self._bits.get(path, 0):
            return True
        if path not in self._partly_assigned:
            return False

        def has(step: Hashable) -> bool:
            return self._is_assigned((*path, step), _part(type_, step), rest[1:])

        if has(_EVERY) or (rest and has(rest[0])):
            return True
        if rest and type(rest[0]) is int:
            return False
        length = type_.length if isinstance(type_.length, int) else 0
        return all(map(has, range(len(type_.members) or type_.count or length or 1)))


def _unwrap(node: tree.Node) -> tuple[list[tree.Expression], tree.Node]:
    """Splits `(*p).a[i]` into its member and index steps, in order, and `p`."""
    steps: list[tree.Expression] = []
    while isinstance(node, tree.Index | tree.MemberAccess | tree.Unary | tree.Parenthesised):
        if isinstance(node, tree.Index | tree.MemberAccess):
            steps.append(node)
        node = node.children()[0]
    return steps[::-1], node


def _part(type_: Type, step: Hashable) -> Type:
    if type(step) is int and step < len(type_.members):
        return type_.members[step].type
    return type_.element or UNKNOWN
