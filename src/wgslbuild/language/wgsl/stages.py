"""What a vertex or fragment entry point takes and gives.

https://www.w3.org/TR/WGSL/#stage-inputs-outputs
"""

from collections.abc import Iterator

from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.facts import StageValue
from wgslbuild.language.wgsl.layout import Type
from wgslbuild.language.wgsl.scope import Scope

RETURN_VALUE = "return value"
"""The name of an output that is no struct's member."""


def stage_inputs(scope: Scope, entry: tree.Function) -> list[StageValue]:
    return [
        value
        for field in entry.parameters
        for value in _values(scope, field, field.type, field.name.text, entry, field.name)
    ]


def stage_outputs(scope: Scope, entry: tree.Function) -> list[StageValue]:
    if entry.return_type is None:
        return []
    result = tree.Attributed()
    result.attributes = entry.return_attributes
    return list(_values(scope, result, entry.return_type, RETURN_VALUE, entry, None))


def _values(
    scope: Scope,
    node: tree.Attributed,
    written: tree.Expression,
    name: str,
    entry: tree.Function,
    at: tree.Name | None,
) -> Iterator[StageValue]:
    module, type_ = scope.module, scope.type_of(written)
    struct = module.nodes.get(type_.name)
    if not isinstance(struct, tree.Struct):
        yield _value(scope, node, name, type_, module.line(entry, at))
        return
    for member, layout in zip(struct.members, type_.members, strict=False):
        yield _value(scope, member, layout.name, layout.type, module.line(struct, member.name))


def _value(scope: Scope, node: tree.Attributed, name: str, type_: Type, line: int) -> StageValue:
    value: StageValue = {"name": name, "type": str(type_), "line": line}
    if builtin := _words(node, "builtin"):
        value["builtin"] = builtin[0]
        if isinstance(type_.length, int):
            value["length"] = type_.length
    else:
        # WGSL lets an integer leave this out only where nothing is interpolated.
        kind, *sampling = _words(node, "interpolate") or ["perspective"]
        value["location"] = scope.attribute(node, "location")
        value["interpolation"] = kind
        value["sampling"] = sampling[0] if sampling else "first" if kind == "flat" else "center"
    return value


def _words(node: tree.Attributed, attribute: str) -> list[str]:
    found = node.attribute(attribute)
    return [word.text for word in found.words] if found else []
