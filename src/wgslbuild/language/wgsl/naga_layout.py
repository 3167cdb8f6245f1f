"""Finding the structs that naga lays out differently from the specification.

naga places a struct's own members correctly. But when that struct is itself a member, naga aligns
it as if its members had no `@align`.
"""

from wgslbuild.language.wgsl import layout
from wgslbuild.language.wgsl.facts import Mislayout
from wgslbuild.language.wgsl.layout import Type
from wgslbuild.language.wgsl.scope import Scope
from wgslbuild.language.wgsl.tree import Struct


def mislaid_structs(scope: Scope, structs: list[Struct]) -> dict[str, Mislayout]:
    if not any(field.attribute("align") for struct in structs for field in struct.members):
        return {}
    alignments = _alignments_without_attributes([scope.declared(struct).type for struct in structs])
    by_name = {struct.name.text: _first_difference(scope, struct, alignments) for struct in structs}
    return {name: difference for name, difference in by_name.items() if difference}


def _innermost(type_: Type) -> Type:
    while type_.kind == "array" and type_.element:
        type_ = type_.element
    return type_


def _alignments_without_attributes(structs: list[Type]) -> dict[Type, int]:
    alignments: dict[Type, int] = {}
    waiting = list(structs)
    while waiting:
        struct = waiting.pop()
        if struct in alignments:
            continue
        inner = [_innermost(member.type) for member in struct.members]
        if needed := [type_ for type_ in inner if type_.members and type_ not in alignments]:
            waiting += [struct, *needed]
        else:
            of_members = (alignments.get(type_, type_.align or 1) for type_ in inner)
            alignments[struct] = max(of_members, default=1)
    return alignments


def _first_difference(
    scope: Scope, struct: Struct, alignments: dict[Type, int]
) -> Mislayout | None:
    specs = scope.member_specs(struct)
    # The members whose alignment naga takes to be smaller than it is.
    lowered = {}
    for place, (spec, field) in enumerate(zip(specs, struct.members, strict=True)):
        align = alignments.get(_innermost(spec.type), spec.align)
        if not field.attribute("align") and align != spec.align:
            specs[place] = spec._replace(align=align)
            lowered[place] = spec
    right, wrong = scope.declared(struct).type, layout.struct(struct.name.text, specs)
    if not lowered or right.size is None or wrong.size is None:
        return None

    def difference(place: int, member: str | None, specified: int, naga: int) -> Mislayout:
        return {
            "member": member,
            "specified": specified,
            "naga": naga,
            "cause": _innermost(specs[place].type).name,
            "line": scope.module.line(struct, struct.members[place].name),
        }

    for place in lowered:
        specified, naga = right.members[place].offset, wrong.members[place].offset
        if specified and naga and specified != naga:
            return difference(place, specs[place].name, specified, naga)
    if right.size != wrong.size:
        widest = max(lowered, key=lambda place: lowered[place].align or 0)
        return difference(widest, None, right.size, wrong.size)
    return None
