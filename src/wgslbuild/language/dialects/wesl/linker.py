"""Joins a root module with everything that it imports, renaming declarations that would clash."""

from bisect import bisect_left
from collections.abc import Container, Iterator

from wgslbuild.language.dialects.expanding import ExpandedOutput
from wgslbuild.language.dialects.wesl.graph import ResolvedDeclaration
from wgslbuild.language.dialects.wesl.module import Edit, WeslModule, rule_of
from wgslbuild.language.dialects.wesl.resolver import (
    HostConstant,
    Item,
    Resolver,
)
from wgslbuild.language.dialects.wesl.rules import (
    check_aliases,
    check_module,
    check_reachable_by_host,
    host_role,
)
from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.tree import Identifier, Named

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
        self._next_number: dict[str, int] = {}
        self._exposed: dict[Item, str] = {}
        """What the root offers to the host, by the name that the host knows."""
        self._hidden: set[Item] = set()
        """Overrides that the host cannot set."""

    def collect(self) -> None:
        check_module(self._resolver, self._root)
        self._expose()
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
        check_aliases(self._resolver, self._items, self._targets)
        for item in self._items:
            if isinstance(item, ResolvedDeclaration):
                # Code that marks nothing is from before the root had to pass these on.
                marks = item.module.source.visibility or self._root.source.visibility
                if marks and item not in self._exposed:
                    check_reachable_by_host(item, self._first_use.get(item))
                    if host_role(item.node) == "override":
                        self._hidden.add(item)

    def _expose(self) -> None:
        root = self._root
        for node in root.declarations:
            keyword = root.source.visibility.get(node)
            is_private = keyword and keyword.text == "private"
            if isinstance(node, Named) and host_role(node) and not is_private:
                self._exposed[ResolvedDeclaration(root, node)] = node.name.text
        for name, imported in root.re_exports.items():
            item = self._resolver.re_export(root, name)
            if isinstance(item, ResolvedDeclaration) and host_role(item.node):
                if (first := self._exposed.setdefault(item, name)) != name:
                    message = f"the host already knows this as '{first}', and it can have one name"
                    raise root.source.error(imported.start, message)
                if item not in self._first_use:
                    self._first_use[item] = None
                    self._add(item)

    def _add(self, item: Item) -> None:
        if isinstance(item, ResolvedDeclaration) and item.module not in self._modules:
            self._modules[item.module] = None
            check_module(self._resolver, item.module)
            for node in item.module.declarations:
                if isinstance(node, tree.ConstAssert):
                    self._items.append(ResolvedDeclaration(item.module, node))
        self._items.append(item)

    def choose_names(self) -> None:
        """Names that the host uses come first, then the root's, then the rest."""
        named = {
            item: self._exposed.get(item, name) for item in self._items if (name := _own_name(item))
        }
        for item, name in named.items():
            if isinstance(item, ResolvedDeclaration) and self._needs_its_name(item):
                self._keep_name(item, name)
        self._taken.update(self._built_ins)
        wishes = [*self._exposed.items()]
        wishes += [(item, name) for item, name in named.items() if self._is_in_root(item)]
        wishes += [
            (self._root_aliases[name], name)
            for name in self._root.imports
            if name in self._root_aliases
        ]
        for item, name in (*wishes, *named.items()):
            if item not in self._names:
                is_free = name not in self._taken and item not in self._hidden
                self._names[item] = name if is_free else self._numbered(name)
                self._taken.add(self._names[item])
        for item, name in self._exposed.items():
            if isinstance(item, ResolvedDeclaration) and self._names[item] != name:
                self._warn_of_new_name(item, name)

    def _numbered(self, name: str, also_taken: Container[str] = ()) -> str:
        number = 0 if also_taken else self._next_number.get(name, 0)
        while (option := f"{name}{number}") in self._taken or option in also_taken:
            number += 1
        if not also_taken:
            self._next_number[name] = number
        return option

    def _is_in_root(self, item: Item) -> bool:
        return isinstance(item, ResolvedDeclaration) and item.module is self._root

    def _needs_its_name(self, item: ResolvedDeclaration) -> bool:
        """Whether the host has no other way to refer to it, as it has to a binding."""
        role = host_role(item.node)
        if role == "override":
            return item not in self._hidden and not item.node.attribute("id")
        return role == "entry point" and item in self._exposed

    def _warn_of_new_name(self, item: ResolvedDeclaration, name: str) -> None:
        cause = "another entry point, binding or override has it"
        if use := self._built_ins.get(name):
            cause = f"'{use[0].source.file}' uses WGSL's own '{name}', which it would hide"
        message = f"the {host_role(item.node)} '{name}' cannot keep its name: {cause}"
        hint = f"rename it: until then, the outputs call it '{self._names[item]}'"
        self._resolver.warn(item.module, item.node.start, message, hint)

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
        rules = {rule_of(item) for item in function.attributes if item.name == "diagnostic"}
        for node in module.filters:
            if (rule := rule_of(node)) not in rules:
                rules.add(rule)
                text = f"@diagnostic({node.words[0].text}, {rule}) "
                self._output.replace(text, module.source, node.start, node.end)

    def _renames(self, item: ResolvedDeclaration) -> Iterator[Edit]:
        module, node = item
        if isinstance(node, Named) and self._names[item] != node.name.text:
            yield Edit(node.name.start, node.name.end, self._names[item])
        if item in self._hidden and (number := node.attribute("id")):
            yield Edit(number.start, number.end, " ")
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
        new_names = {}
        for name in sorted(introduced & local_names):
            new_names[name] = self._numbered(name, local_names)
            local_names.add(new_names[name])
        for node in nodes if new_names else ():
            if isinstance(node, Identifier):
                if node.name in new_names and module.names.targets.get(node) in local:
                    yield Edit(node.start, node.name_end, new_names[node.name])
            elif isinstance(node, Named) and node in local and node.name.text in new_names:
                yield Edit(node.name.start, node.name.end, new_names[node.name.text])

    def _write_part(self, module: WeslModule, start: int, end: int, edits: list[Edit]) -> None:
        position = start
        for edit in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
            if edit.start >= position:
                self._output.copy(module.source, position, edit.start)
                self._output.replace(edit.text, module.source, edit.start, edit.end)
            position = max(position, edit.end)
        self._output.copy(module.source, min(position, end), end)


def _own_name(item: Item) -> str | None:
    if isinstance(item, HostConstant):
        return item.name
    return item.node.name.text if isinstance(item.node, Named) else None
