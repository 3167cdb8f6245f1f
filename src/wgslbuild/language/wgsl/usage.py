"""How an entry point uses its textures, samplers and `buffer`s, through calls and `let`s.

WebGPU's default layout gives every `sampler` the type `filtering`, and then refuses that beside a
depth or integer texture. Dawn makes such a sampler `non-filtering`, and so do we.
"""

from collections.abc import Iterator
from typing import NamedTuple

from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.layout import Type
from wgslbuild.language.wgsl.program import Program
from wgslbuild.language.wgsl.resources import Usage
from wgslbuild.language.wgsl.tree import Named


class _ResourceUse(NamedTuple):
    resource: Named
    """A module-scope variable, or a parameter that stands for one."""
    kind: str
    """`sampled`, `non-filtering`, `loaded` or `viewed`."""
    size: int | None = None
    sampler: Named | None = None


def resource_usage(program: Program, entry: str) -> Usage:
    usage = Usage.none()
    for resource, kind, size, sampler in _uses(program, program.names.module_scope.get(entry)):
        name = resource.name.text
        if kind == "viewed":
            largest = usage.view_sizes.get(name, 0)
            usage.view_sizes[name] = None if size is None or largest is None else max(size, largest)
        elif kind == "sampled":
            usage.sampled.add(name)
            usage.samplers.setdefault(name, set()).update([sampler.name.text] if sampler else [])
        else:
            (usage.loaded if kind == "loaded" else usage.non_filtering).add(name)
    return usage


def _uses(program: Program, entry: Named | None) -> set[_ResourceUse]:
    """Callees come first, from a list, so that a long chain of calls needs no recursion."""
    uses: dict[Named, set[_ResourceUse]] = {}
    opened = set()
    waiting = [entry] if entry else []
    while waiting:
        function = waiting[-1]
        if function not in opened:
            opened.add(function)
            used = program.names.uses[function]
            waiting += (node for node in used if isinstance(node, tree.Function))
        elif waiting.pop() not in uses:
            uses[function] = set(_own_uses(program, function, uses))
    return uses[entry] if entry else set()


def _own_uses(
    program: Program, function: Named, known: dict[Named, set[_ResourceUse]]
) -> Iterator[_ResourceUse]:
    aliases: dict[Named, Named] = {}

    def origin(expression: tree.Node) -> Named | None:
        while isinstance(expression, tree.Parenthesised | tree.Unary):
            (expression,) = expression.children()
        if not isinstance(expression, tree.Identifier):
            return None
        target = program.names.targets.get(expression)
        return target and aliases.get(target, target)

    for node in tree.walk(function):
        if isinstance(node, tree.Variable) and node.keyword == "let":
            if source := node.initialiser and origin(node.initialiser):
                aliases[node] = source
        elif isinstance(node, tree.Call) and (callee := program.calls.get(node)):
            origins = list(map(origin, node.arguments))
            if callee.function:
                given: dict[Named, Named | None]
                given = dict(zip(callee.function.parameters, origins, strict=False))
                for use in known.get(callee.function, ()):
                    if resource := given.get(use.resource, use.resource):
                        sampler = use.sampler and given.get(use.sampler, use.sampler)
                        yield use._replace(resource=resource, sampler=sampler)
            elif callee.name in ("bufferView", "bufferArrayView"):
                if origins[0] and callee.result.element:
                    yield _ResourceUse(origins[0], "viewed", _least_size(callee.result.element))
            elif callee.name == "textureLoad" and origins[0]:
                yield _ResourceUse(origins[0], "loaded")
            elif callee.name.startswith(("textureSample", "textureGather")):
                # `textureGather` takes a component first, unless it is of a depth texture.
                at = int(callee.parameters[0].kind == "scalar")
                texture, sampler = origins[at : at + 2]
                if texture:
                    yield _ResourceUse(texture, "sampled", sampler=sampler)
                if sampler and not _is_filterable(callee.parameters[at]):
                    yield _ResourceUse(sampler, "non-filtering")


def _is_filterable(texture: Type) -> bool:
    return texture.name == "texture_external" or "f32" in texture.arguments


def _least_size(view: Type) -> int | None:
    """Computes WGSL's MinTypeSize, which does not pad a struct that ends in a runtime array."""
    if view.members and (last := view.members[-1]).type.length == "runtime":
        return None if last.offset is None or last.size is None else last.offset + last.size
    return view.size
