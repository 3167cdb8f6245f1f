"""Compiles the tree of a template into closures that append to a list of pieces.

A scope is a dict. A loop or a macro works on a copy of the scope that it was entered from, which
is what gives macros their dynamic scoping.
"""

from collections.abc import Callable, Sequence

from wgslbuild.packages.hub.dialect.budget import (
    MAX_MACRO_DEPTH,
    allocate,
    check_text,
    step,
    watch_clock,
)
from wgslbuild.packages.hub.dialect.expressions import (
    Evaluator,
    HubExpressionCompiler,
    blame,
    call,
    name_of,
)
from wgslbuild.packages.hub.dialect.faults import Fault, LimitFault
from wgslbuild.packages.hub.dialect.output import LiteralText, Tag, compose
from wgslbuild.packages.hub.dialect.printing import PRINTED_AS_IN_PYTHON, printed
from wgslbuild.packages.hub.dialect.syntax import TemplateNode, spelling
from wgslbuild.packages.hub.dialect.values import (
    SEQUENCES,
    UNDEFINED,
    Keywords,
    Namespace,
    Scope,
    TemplateFunction,
    Value,
    kind_of,
    split_keywords,
    truthy,
)

Runner = Callable[[Scope, list[str]], None]
Assigner = Callable[[Scope, Value], None]

# Keys in a scope that no template can use as a name.
UNPRINTED = "#unprinted"
"""A dict from the offset of each tag that printed an undefined value to that value's name."""
_MACRO_DEPTH = "#depth"
_PIECE_BYTES = 32


class LoopJump(Fault):
    """A `break` or a `continue`. It is a fault if no loop catches it."""

    def __init__(self, word: str, at: int) -> None:
        super().__init__(f"{{% {word} %}} is outside any loop", at)
        self.breaks = word == "break"


class TemplateCompiler(HubExpressionCompiler):
    _loop_readers = 0
    """How many of the nodes compiled so far can see `loop`. A macro sees its caller's."""

    def compile(self, node: TemplateNode) -> Evaluator:
        if node.kind == "call" or name_of(node) == "loop":
            self._loop_readers += 1
        return super().compile(node)

    def block(self, node: TemplateNode) -> Runner:
        statements = [self._statement(child) for child in node.children]

        def run(scope: Scope, out: list[str]) -> None:
            for piece, name, statement in statements:
                if statement is None:
                    out.append(piece)
                elif name and type(value := scope.get(name)) in PRINTED_AS_IN_PYTHON:
                    out += piece, str(value)
                else:
                    try:
                        statement(scope, out)
                    except Fault as fault:
                        fault.place(piece.at)
                        raise

        return run

    def _statement(self, node: TemplateNode) -> tuple[LiteralText | Tag, str | None, Runner | None]:
        """Text and `{{ name }}` are most of a template, so `block` writes those itself."""
        piece = LiteralText(node.value) if node.kind == "text" else Tag()
        piece.at = node.at
        if node.kind == "text":
            return piece, None, None
        name = name_of(node.children[0]) if node.kind == "print" else None
        return piece, name, getattr(self, f"_run_{node.kind.replace(' ', '_')}")(node)

    def _capture(self, node: TemplateNode) -> Evaluator:
        body = self.block(node.children[0])

        def evaluate(scope: Scope) -> Value:
            pieces: list[str] = []
            body(scope, pieces)
            return compose(pieces)

        return evaluate

    def _printer(self, at: int, evaluate: Evaluator, name: str | None) -> Runner:
        tag = Tag()
        tag.at = at

        def run(scope: Scope, out: list[str]) -> None:
            value = evaluate(scope)
            if type(value) in PRINTED_AS_IN_PYTHON:
                out += tag, str(value)
            elif value is UNDEFINED:
                if name:
                    scope[UNPRINTED][at] = name
            elif value is not None:
                out += tag, printed(value)

        return run

    def _run_print(self, node: TemplateNode) -> Runner:
        (expression,) = node.children
        names = _names_printed(expression)
        return self._printer(node.at, self.compile(expression), " or ".join(names) or None)

    def _run_if(self, node: TemplateNode) -> Runner:
        *parts, last = node.children
        branches = [
            (self.compile(condition), self.block(body))
            for condition, body in zip(parts[::2], parts[1::2], strict=True)
        ]
        otherwise = self.block(last)

        def run(scope: Scope, out: list[str]) -> None:
            for condition, body in branches:
                if truthy(condition(scope)):
                    return body(scope, out)
            return otherwise(scope, out)

        return run

    def _run_break(self, node: TemplateNode) -> Runner:
        def run(*_: object) -> None:
            raise LoopJump(node.kind, node.at)

        return run

    _run_continue = _run_break

    def _run_set(self, node: TemplateNode) -> Runner:
        target, value = node.children
        assign, evaluate = self._assigner(target, SEQUENCES), self.compile(value)
        if value.kind == "filter" and value.value in (("first", False), ("last", False)):
            # Only here does the engine survive taking an end of an empty list.
            items = self.compile(value.children[0])
            pick = self.compile(value._replace(children=(TemplateNode("name", value.at, "items"),)))

            def evaluate(scope: Scope) -> Value:
                selected = items(scope)
                return UNDEFINED if selected == [] else pick({"items": selected})

        return lambda scope, _: assign(scope, evaluate(scope))

    def _assigner(self, target: TemplateNode, unpackable: type | tuple[type, ...]) -> Assigner:
        if target.kind == "name":
            return _setter(target.value)
        if target.kind == "tuple" and all(child.kind == "name" for child in target.children):
            return _unpacker([child.value for child in target.children], unpackable)
        # `ns[name]` is `ns.name` to the engine.
        named = target.children[-1] if target.kind == "item" else target
        is_member = (target.kind, named.kind) in (("attribute", "attribute"), ("item", "name"))
        owner = self.compile(target.children[0]) if is_member else lambda _: None

        def assign(scope: Scope, value: Value) -> None:
            namespace = owner(scope)
            if not isinstance(namespace, Namespace):
                raise Fault("only names and the attributes of a namespace() can be set", target.at)
            namespace.members[named.value] = value

        return assign

    def _loop_items(
        self, loop: TemplateNode, assign: Assigner
    ) -> Callable[[Scope], Sequence[Value]]:
        target, node = loop.children[:2]
        is_filtered = node.kind == "choose" and len(node.children) == 2
        source = node.children[0] if is_filtered else node
        evaluate = self.compile(source)
        keep = self.compile(node.children[1]) if is_filtered else None

        def items(scope: Scope) -> Sequence[Value]:
            candidates = evaluate(scope)
            if not isinstance(candidates, (list, tuple, dict)):
                fault = Fault(f"{kind_of(candidates)} cannot be looped over")
                raise blame(fault, source.at, (source, candidates))
            if keep is None and target.kind == "name":
                step(len(candidates))
                return list(candidates)
            trial, kept = scope.copy(), []
            for candidate in candidates:
                step()
                assign(trial, candidate)
                if keep is None or truthy(keep(trial)):
                    kept.append(candidate)
            return kept

        return items

    def _run_for(self, node: TemplateNode) -> Runner:
        readers_before = self._loop_readers
        assign = self._assigner(node.children[0], list)
        body, otherwise = self.block(node.children[2]), self.block(node.children[3])
        needs_loop = self._loop_readers > readers_before
        find_items = self._loop_items(node, assign)

        def run(outer: Scope, out: list[str]) -> None:
            scope, items = outer.copy(), find_items(outer)
            completed, written = False, 0
            for index, current in enumerate(items):
                if needs_loop:
                    scope["loop"] = _loop_variable(items, index)
                assign(scope, current)
                added: list[str] = []
                try:
                    body(scope, added)
                except LoopJump as jump:
                    watch_clock()
                    if jump.breaks:
                        break
                    continue
                completed = True
                out += added
                written += sum(map(len, added))
                check_text(written)
                allocate(_PIECE_BYTES * len(added))
            if not completed:
                otherwise(scope, out)

        return run

    def _callable(self, node: TemplateNode) -> Callable[[list[Value], Scope], Value]:
        *parameters, body = node.children
        names = [parameter.value for parameter in parameters]
        defaults = {p.value: self.compile(p.children[0]) for p in parameters if p.children}
        collected = _collectors_read(body, set(names))
        render = self._capture(TemplateNode("capture", node.at, None, (body,)))

        def invoke(arguments: list[Value], outer: Scope) -> Value:
            step()
            scope = dict(outer)
            depth = scope[_MACRO_DEPTH] = scope.get(_MACRO_DEPTH, 0) + 1
            if depth > MAX_MACRO_DEPTH:
                raise LimitFault(f"macro calls nest past the limit of {MAX_MACRO_DEPTH} levels")
            positional, keywords = split_keywords(arguments)
            scope.update(zip(names, positional, strict=False))
            omitted = [name for name in names[len(positional) :] if name not in keywords]
            scope.update((name, keywords.pop(name, UNDEFINED)) for name in names[len(positional) :])
            for collector, surplus in (("kwargs", keywords), ("varargs", positional[len(names) :])):
                if collector in collected:
                    scope[collector] = surplus
                elif surplus:
                    given = f"argument '{next(iter(keywords))}'" if keywords else "more arguments"
                    raise Fault(f"{node.value}({', '.join(names)}) takes no {given}")
            for name in omitted:
                if name in defaults:
                    scope[name] = defaults[name](scope)
            return render(scope)

        return invoke

    def _run_macro(self, node: TemplateNode) -> Runner:
        invoke = self._callable(node)
        return lambda scope, _: scope.__setitem__(node.value, TemplateFunction(invoke))

    def _run_call_block(self, node: TemplateNode) -> Runner:
        invocation, caller = node.children
        self._loop_readers += 1
        callee = self.compile(invocation.children[0])
        arguments, invoke = self.arguments(invocation.children[1:]), self._callable(caller)

        def evaluate(scope: Scope) -> Value:
            positional, keywords = split_keywords(arguments(scope))
            inner = {**scope, "caller": TemplateFunction(lambda given, _: invoke(given, scope))}
            return call(invocation, [*positional, Keywords(keywords)], callee(scope), inner)

        return self._printer(node.at, evaluate, None)


def _loop_variable(items: Sequence[Value], index: int) -> dict[str, Value]:
    left = len(items) - index
    return {
        "index": index + 1,
        "index0": index,
        "revindex": left,
        "revindex0": left - 1,
        "first": index == 0,
        "last": left == 1,
        "length": len(items),
        "previtem": items[index - 1] if index else UNDEFINED,
        "nextitem": items[index + 1] if left > 1 else UNDEFINED,
    }


def _setter(name: str) -> Assigner:
    def assign(scope: Scope, value: Value) -> None:
        scope[name] = value

    return assign


def _unpacker(names: list[str], unpackable: type | tuple[type, ...]) -> Assigner:
    def assign(scope: Scope, value: Value) -> None:
        if not isinstance(value, SEQUENCES) or not isinstance(value, unpackable):
            raise Fault(f"{kind_of(value)} cannot be unpacked here")
        if len(value) != len(names):
            raise Fault(f"{len(value)} items cannot be unpacked into {len(names)} names")
        scope.update(zip(names, value, strict=True))

    return assign


def _names_printed(node: TemplateNode) -> list[str]:
    """The names that may be undefined if this prints nothing. `a if c` is not counted."""
    if node.kind in ("and", "or"):
        return _names_printed(node.children[-1])
    if node.kind == "choose":
        branches = () if _may_omit(node) else node.children[::2]
        return [name for branch in branches for name in _names_printed(branch)]
    return [f"'{name}'"] if (name := spelling(node)) else []


def _may_omit(node: TemplateNode) -> bool:
    return node.kind == "choose" and (
        len(node.children) == 2 or any(map(_may_omit, node.children[::2]))
    )


def _collectors_read(node: TemplateNode, assigned: set[str]) -> set[str]:
    """Which of `varargs` and `kwargs` a macro's body reads before it assigns them."""
    if node.kind == "name":
        return ({node.value} & {"varargs", "kwargs"}) - assigned
    if node.kind in ("set", "for"):
        target = node.children[0]
        names = target.children if target.kind == "tuple" else (target,)
        assigned.update(name.value for name in names if name.kind == "name")
    elif node.kind in ("macro", "caller"):
        assigned.update(parameter.value for parameter in node.children[:-1])
    return set().union(*[_collectors_read(child, assigned) for child in node.children])
