"""WESL's rules for the modules and declarations that end up in a link."""

from collections.abc import Iterable, Mapping

from wgslbuild.language.dialects.wesl.graph import ResolvedDeclaration
from wgslbuild.language.dialects.wesl.module import WeslModule
from wgslbuild.language.dialects.wesl.resolver import Item, Resolver
from wgslbuild.language.wgsl import tree

_STAGES = ("compute", "vertex", "fragment")
_LEVELS = ("private", "package", "public")


def host_role(node: tree.Attributed) -> str | None:
    """Returns `entry point`, `binding` or `override`, if a host refers to the node."""
    if isinstance(node, tree.Variable):
        if node.keyword == "override":
            return "override"
        return "binding" if node.attribute("binding") else None
    return "entry point" if any(node.attribute(stage) for stage in _STAGES) else None


def check_module(resolver: Resolver, module: WeslModule) -> None:
    resolver.wildcard_names(module)
    for node in module.declarations if module.source.visibility else ():
        keyword, role = module.source.visibility.get(node), host_role(node)
        if keyword and keyword.text == "private" and role in ("entry point", "binding"):
            message = f"a private {role} is out of the host's reach"
            raise module.source.error(keyword.start, message, "remove 'private'")
    if module.is_wildcardable:
        from wgslbuild.language.wgsl.calls import BUILTIN_FUNCTIONS
        from wgslbuild.language.wgsl.predeclared import PLAIN, TEMPLATES

        for name, (node, *_) in module.items.items():
            keyword = module.source.visibility.get(node)
            is_built_in = name in BUILTIN_FUNCTIONS or name in PLAIN or name in TEMPLATES
            if is_built_in and not (keyword and keyword.text == "private"):
                message = f"a wildcard import of this module hides WGSL's own '{name}'"
                resolver.report("builtin_shadow", module, node, node.name.start, message)


def check_reachable_by_host(
    item: ResolvedDeclaration, use: tuple[WeslModule, tree.Identifier] | None
) -> None:
    """Checks a declaration that the root does not offer to the host."""
    module, node = item
    role = host_role(node)
    if isinstance(node, tree.Variable) and role and not node.initialiser:
        message = f"the host must give the {role} '{node.name.text}' a value, and cannot see it"
        if use is None:
            raise module.source.error(node.start, message, "remove 'private', or give it a default")
        hint = f"declare it 'public' in '{module.source.file}', and 'public import' it in the root"
        raise use[0].source.error(use[1].start, message, hint)


def check_aliases(
    resolver: Resolver, items: Iterable[Item], targets: Mapping[tree.Identifier, Item]
) -> None:
    """An alias must not make a struct more visible, even through other aliases."""
    aliases: dict[Item | None, list[ResolvedDeclaration]] = {}
    for item in items:
        if isinstance(item, ResolvedDeclaration) and isinstance(alias := item.node, tree.Alias):
            target = targets.get(alias.type) if isinstance(alias.type, tree.Identifier) else None
            aliases.setdefault(target, []).append(item)
    for struct, direct in aliases.items():
        if not (isinstance(struct, ResolvedDeclaration) and isinstance(struct.node, tree.Struct)):
            continue
        waiting = list(direct)
        for item in waiting:
            waiting += aliases.get(item, ())
            own, its = (_LEVELS.index(resolver.visibility(item.module, i)) for i in (item, struct))
            if own > its:
                message = f"this alias is more visible than the struct '{struct.node.name.text}'"
                raise item.module.source.error(item.node.start, message, "give both one visibility")
