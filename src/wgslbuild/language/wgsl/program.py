"""A whole file with its names resolved and everything typed, function bodies included."""

from collections.abc import Iterable, Mapping

from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.conversions import common, concrete
from wgslbuild.language.wgsl.layout import BOOL, VOID, Type
from wgslbuild.language.wgsl.names import CONDITIONS, Names
from wgslbuild.language.wgsl.parser import parse
from wgslbuild.language.wgsl.tree import Expression, Identifier, Named, Node, Problem, Tree
from wgslbuild.language.wgsl.typer import Typer

_Constants = Mapping[str, bool | int | float]


def analyse(text: str, constants: _Constants | None = None) -> "Program":
    """Parses, resolves and types a module, and never raises: see the program's `problems`."""
    return Program(parse(text), constants)


class Program(Typer):
    """Read `expressions`, `calls` and `declared`. Several programs may share one tree."""

    def __init__(self, module: Tree, constants: _Constants | None = None) -> None:
        super().__init__(constants or {})
        self.tree = module
        self.names = Names(module)
        self.problems = list(module.problems)
        """The parser's, and why each unknown type is unknown. Code with none may still be invalid:
        Dawn is the judge."""
        self._result = VOID
        for declaration in module.declarations:
            self._visit(declaration, local=False)

    def member_target(self, access: tree.MemberAccess) -> tree.StructMember | None:
        """The declaration of the member, unless it is a swizzle or a built-in struct's."""
        type_, _ = self._base(access.base)
        struct = self.names.module_scope.get(type_.name)
        place = type_.places.get(access.member.text)
        if isinstance(struct, tree.Struct) and place is not None:
            return struct.members[place]
        return None

    def member_choices(self, access: tree.MemberAccess) -> dict[str, Type]:
        """What may follow the dot: a struct's members, or a vector's components."""
        type_, _ = self._base(access.base)
        if type_.kind == "vector" and type_.element:
            return dict.fromkeys("xyzw"[: type_.count], type_.element)
        return {member.name: member.type for member in type_.members}

    def _target(self, identifier: Identifier) -> Named | None:
        return self.names.targets.get(identifier)

    def _dependencies(self, declaration: Named) -> Iterable[Named]:
        if not isinstance(declaration, tree.Function):
            return self.names.uses.get(declaration, ())
        targets = (
            self.names.targets.get(node)
            for part in declaration.children()[:-1]
            for node in tree.walk(part)
            if isinstance(node, Identifier)
        )
        return filter(None, targets)

    def _report(self, node: Node, message: str, fatal: bool = False) -> None:
        self.problems.append(Problem(message, node.start, node.end))

    def _visit(self, node: Node, local: bool = True) -> None:
        """Types a declaration, a statement, or a part of either that has not been typed yet."""
        if isinstance(node, Expression):
            if node not in self.expressions:
                self._expression(node)
            return
        if isinstance(node, tree.Attribute) and node.name in CONDITIONS:
            return
        if isinstance(node, tree.Variable) and local:
            self._declared[node] = self._variable(node, "function")
        elif isinstance(node, Named):
            declared = self.declared(node)
            if isinstance(node, tree.Function):
                self._result = declared.type
        for child in node.children():
            if type(child) is not tree.Name and child not in self.expressions:
                self._visit(child)
        if isinstance(node, _CONVERTING):
            self._convert_parts(node)

    def _convert_parts(self, node: Node) -> None:
        if isinstance(node, tree.Assignment):
            if node.target is None:
                self._make_concrete(node.value)
            elif node.operator:
                self._operation(node, node.operator, (node.target, node.value))
            else:
                self._convert(node.value, self.expressions[node.target].type)
        elif isinstance(node, tree.Return) and node.value:
            self._convert(node.value, self._result)
        elif isinstance(node, tree.Switch):
            selectors = [node.selector, *(s for clause in node.clauses for s in clause.selectors)]
            type_ = common(self.expressions[selector].type for selector in selectors)
            for selector in selectors:
                self._convert(selector, concrete(type_ or self.expressions[node.selector].type))
        elif isinstance(node, _CONDITIONAL) and node.condition:
            self._convert(node.condition, BOOL)


_CONVERTING = (tree.Statement, tree.Branch)
_CONDITIONAL = (tree.Branch, tree.For, tree.While, tree.BreakIf, tree.ConstAssert)
