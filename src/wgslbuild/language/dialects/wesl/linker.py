"""Joins a root module with everything that it imports, renaming declarations that would clash."""

import itertools
from bisect import bisect_left
from collections.abc import Container, Iterator

from wgslbuild.language.dialects.expanding import ExpandedOutput
from wgslbuild.language.dialects.wesl.module import Edit, WeslModule
from wgslbuild.language.dialects.wesl.resolver import (
    HostConstant,
    Item,
    ResolvedDeclaration,
    Resolver,
)
from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.tree import Identifier, Named

_STAGES = ("compute", "vertex", "fragment")

_Use = tuple[WeslModule, Identifier]


def link(resolver: Resolver, output: ExpandedOutput) -> None:
    linker = _Linker(resolver, output)
    linker.collect()
    resolver.check_root()
    linker.choose_names()
    linker.write()


class _Linker:
    def __init__(self, resolver: Resolver, output: ExpandedOutput) -> None:
        self._resolver = resolver
        self._output = output
        self._root = resolver.root
        self._modules = {self._root: None}
        self._items: list[Item] = [
            ResolvedDeclaration(self._root, n) for n in self._root.declarations
        ]
        self._first_use: dict[Item, _Use | None] = dict.fromkeys(self._items)
        self._targets: dict[Identifier, Item] = {}
        self._built_ins: dict[str, _Use] = {}
        """Names that their module does not declare. No declaration may take one."""
        self._root_aliases: dict[str, Item] = {}
        self._names: dict[Item, str] = {}
        self._taken: set[str] = set()

    def collect(self) -> None:
        # The list grows as it is read, so items come in the order in which they are reached.
        for item in self._items:
            if isinstance(item, HostConstant):
                continue
            module = item.module
            for identifier in module.references[item.node]:
                self._output.step(module.source, identifier.start)
                target = self._resolver.resolve(module, identifier)
                if target is None:
                    self._built_ins.setdefault(identifier.name, (module, identifier))
                    continue
                self._targets[identifier] = target
                if module is self._root and identifier.name in module.imports:
                    self._root_aliases[identifier.name] = target
                if target not in self._first_use:
                    self._first_use[target] = module, identifier
                    self._add(target)

    def _add(self, item: Item) -> None:
        if isinstance(item, ResolvedDeclaration) and item.module not in self._modules:
            self._modules[item.module] = None
            for node in item.module.declarations:
                if isinstance(node, tree.ConstAssert):
                    self._items.append(ResolvedDeclaration(item.module, node))
        self._items.append(item)

    def choose_names(self) -> None:
        """Names that the host uses come first, then the root's, then the rest."""
        named = [(item, name) for item in self._items if (name := _own_name(item))]
        for item, name in named:
            if isinstance(item, ResolvedDeclaration) and self._host_sees(item):
                self._keep_name(item, name)
        self._taken.update(self._built_ins)
        wishes = [(item, name) for item, name in named if self._is_in_root(item)]
        wishes += [
            (self._root_aliases[name], name)
            for name in self._root.imports
            if name in self._root_aliases
        ]
        for item, name in (*wishes, *named):
            if item not in self._names:
                self._names[item] = _unused_name(name, self._taken)
                self._taken.add(self._names[item])

    def _is_in_root(self, item: Item) -> bool:
        return isinstance(item, ResolvedDeclaration) and item.module is self._root

    def _host_sees(self, item: ResolvedDeclaration) -> bool:
        node = item.node
        if isinstance(node, tree.Variable):
            return node.keyword == "override" and not node.attribute("id")
        return self._is_in_root(item) and any(node.attribute(stage) for stage in _STAGES)

    def _keep_name(self, item: ResolvedDeclaration, name: str) -> None:
        source = item.module.source
        if name in self._built_ins:
            user, identifier = self._built_ins[name]
            message = f"'{name}' is not imported here, and '{source.file}' declares it for the host"
            hint = "import it; or, if WGSL's own is meant, rename the other"
            raise user.source.error(identifier.start, message, hint)
        if name in self._taken:
            message = f"another entry point or override is also named '{name}'"
            raise source.error(item.node.start, message, "rename one: the host needs both names")
        self._names[item] = name
        self._taken.add(name)

    def write(self) -> None:
        self._write_directives()
        root = self._root
        own = self._items[: len(root.declarations)]
        edits = [
            edit
            for item in own
            if isinstance(item, ResolvedDeclaration)
            for edit in self._renames(item)
        ]
        self._write_part(root, 0, len(root.source.text), [*edits, *root.removals])
        for item in self._items[len(own) :]:
            if isinstance(item, HostConstant):
                use = self._first_use[item]
                assert use
                text = f"\nconst {self._names[item]} = {item.value};\n"
                self._output.replace(text, use[0].source, use[1].start, use[1].name_end)
                continue
            module, node = item
            # A removal may start at the indentation before the declaration.
            first = bisect_left(module.removals, node.start + 1, key=lambda edit: edit.end)
            last = bisect_left(module.removals, node.end, key=lambda edit: edit.start)
            edits = [*self._renames(item), *module.removals[first:last]]
            self._output.replace("\n", module.source, node.start, node.start)
            if isinstance(node, tree.Function):
                self._write_filters(module, node)
            self._write_part(module, node.start, node.end, edits)
            self._output.replace("\n", module.source, node.end, node.end)

    def _write_directives(self) -> None:
        """What the other modules enable or require, which WGSL wants before any declaration."""
        seen = set()
        for module in self._modules:
            for node in module.declarations:
                if isinstance(node, tree.Directive) and node.keyword != "diagnostic":
                    for word in node.words:
                        line = f"{node.keyword} {word.text};\n"
                        if line not in seen and module is not self._root:
                            self._output.replace(line, module.source, word.start, word.end)
                        seen.add(line)

    def _write_filters(self, module: WeslModule, function: tree.Function) -> None:
        """A `diagnostic` directive holds for its own module alone, so it becomes an attribute."""
        rules = {_rule(item) for item in function.attributes if item.name == "diagnostic"}
        for node in module.filters:
            if (rule := _rule(node)) not in rules:
                rules.add(rule)
                text = f"@diagnostic({node.words[0].text}, {rule}) "
                self._output.replace(text, module.source, node.start, node.end)

    def _renames(self, item: ResolvedDeclaration) -> Iterator[Edit]:
        module, node = item
        if isinstance(node, Named) and self._names[item] != node.name.text:
            yield Edit(node.name.start, node.name.end, self._names[item])
        introduced = set()
        for identifier in module.references[node]:
            target = self._targets.get(identifier)
            if target and self._names[target] != identifier.name:
                introduced.add(self._names[target])
                yield Edit(identifier.start, identifier.name_end, self._names[target])
        if introduced and isinstance(node, tree.Function):
            yield from self._rename_locals(module, node, introduced)

    def _rename_locals(
        self, module: WeslModule, function: tree.Function, introduced: set[str]
    ) -> Iterator[Edit]:
        """A local must not hide a name that linking has put into its function."""
        nodes = list(tree.walk(function))
        local = {node for node in nodes if isinstance(node, tree.Variable | tree.Parameter)}
        local_names = {node.name.text for node in local}
        for name in sorted(introduced & local_names):
            new_name = _unused_name(name, self._taken | local_names)
            local_names.add(new_name)
            for node in nodes:
                if isinstance(node, Identifier):
                    if node.name == name and module.names.targets.get(node) in local:
                        yield Edit(node.start, node.name_end, new_name)
                elif isinstance(node, Named) and node in local and node.name.text == name:
                    yield Edit(node.name.start, node.name.end, new_name)

    def _write_part(self, module: WeslModule, start: int, end: int, edits: list[Edit]) -> None:
        position = start
        for edit in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
            if edit.start >= position:
                self._output.copy(module.source, position, edit.start)
                self._output.replace(edit.text, module.source, edit.start, edit.end)
            position = max(position, edit.end)
        self._output.copy(module.source, min(position, end), end)


def _rule(diagnostic: tree.Attribute | tree.Directive) -> str:
    return ".".join(word.text for word in diagnostic.words[1:])


def _own_name(item: Item) -> str | None:
    if isinstance(item, HostConstant):
        return item.name
    return item.node.name.text if isinstance(item.node, Named) else None


def _unused_name(name: str, taken: Container[str]) -> str:
    numbered = (f"{name}{number}" for number in itertools.count())
    return next(option for option in itertools.chain((name,), numbered) if option not in taken)
