"""Comparing the fields that a host writes into a uniform block with what the shader reads there.

A field that differs only in its name is not an error, since the bytes are the same.
"""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence

from wgslbuild.inputs.project.registry import RegistryUniformField
from wgslbuild.language.wgsl.facts import Binding, MemberFacts, Shape, StructFacts

_PADDING = re.compile(r"_|(?:pad|padding|reserved|unused)[\d_]*$")
_SCALAR = re.compile(r"\b[fiu](?:8|16|32|64)\b")
_SHORT_NAME = re.compile(r"(vec\d|mat\dx\d)([fhiu])")
_SHORT_SCALARS = {"f": "f32", "h": "f16", "i": "i32", "u": "u32"}


@functools.lru_cache(maxsize=4096)
def _key(name: str) -> str | None:
    """`numTokens` and `num_tokens` are one name. Padding has none; `pad_token_id` is no padding."""
    return None if _PADDING.match(name.lower()) else name.lower().replace("_", "")


def _members(shape: Shape, structs: Mapping[str, StructFacts]) -> list[MemberFacts]:
    if isinstance(shape, dict) and shape["kind"] == "struct":
        return structs[shape["name"]]["members"]
    return []


def shared_names(
    fields: Sequence[RegistryUniformField], shape: Shape, structs: Mapping[str, StructFacts]
) -> int:
    members = {_key(member["name"]) for member in _members(shape, structs)}
    return len(members & {_key(field.name) for field in fields} - {None})


def field_faults(
    fields: Sequence[RegistryUniformField], block: Binding, structs: Mapping[str, StructFacts]
) -> Iterator[tuple[RegistryUniformField, str]]:
    shape = block.get("shape")
    whole: MemberFacts = {
        "name": block["name"],
        "offset": 0,
        "size": block.get("minSize"),
        "type": block["wgslType"],
        "shape": shape,
    }
    members = _members(shape, structs) or [whole]
    identical = {(member["name"], member["type"], member["offset"]) for member in members}
    others = [field for field in fields if (field.name, field.type, field.offset) not in identical]
    if whole["size"] is None or not others:
        return
    members_by_key = {key: member for member in members if (key := _key(member["name"]))}
    members_by_offset = {member["offset"]: member for member in members}
    field_keys = {key: field.offset for field in fields if (key := _key(field.name))}

    def two_renames(stated: int, read: int | None) -> bool:
        """`kv_len, seq_len` against `seq_len, query_len` is the same block under other names."""
        member = members_by_offset.get(stated)
        return (
            member is not None
            and _key(member["name"]) not in (None, *field_keys)
            and any(at == read and key not in members_by_key for key, at in field_keys.items())
        )

    for field in others:
        key = _key(field.name)
        if key is None:
            continue
        member = members_by_offset.get(field.offset) or _member_at(members, field.offset)
        problem = member and _type_difference(field, member, structs)
        namesake = members_by_key.get(key)
        if not problem and namesake and namesake["offset"] != field.offset:
            offset = namesake["offset"]
            if not two_renames(field.offset, offset):
                problem = f"but the shader reads '{namesake['name']}' at offset {offset}"
        elif member is None and field.offset < (members[-1]["offset"] or 0):
            problem = "in a gap that the shader leaves for alignment"
        if problem:
            stated = f"'{field.name}' ({field.type}) at offset {field.offset}"
            yield field, f"the registry has the uniform field {stated}, {problem}"


def _member_at(members: Sequence[MemberFacts], offset: int) -> MemberFacts | None:
    for member in members:
        if 0 <= offset - (member["offset"] or 0) < (member["size"] or 0):
            return member
    return None


def _type_difference(
    field: RegistryUniformField, member: MemberFacts, structs: Mapping[str, StructFacts]
) -> str | None:
    if field.type == member["type"] and field.offset == member["offset"]:
        return None
    stated = field.type.replace(" ", "")
    if short := _SHORT_NAME.fullmatch(stated):
        stated = f"{short[1]}<{_SHORT_SCALARS[short[2]]}>"
    scalar = _SCALAR.search(stated)
    if scalar is None or _key(member["name"]) is None:
        return None
    within = field.offset - (member["offset"] or 0)
    # A host may write a vector or a nested struct as separate numbers, or the other way round.
    agrees = _scalar_at(member["shape"], within, structs) == scalar[0]
    if agrees and not within and _key(field.name) == _key(member["name"]):
        agrees = stated == member["type"].replace(" ", "")
    if agrees:
        return None
    start = f" from offset {member['offset']}" if within else ""
    return f"where the shader reads '{member['name']}' ({member['type']}){start}"


def _scalar_at(shape: Shape, offset: int, structs: Mapping[str, StructFacts]) -> str | None:
    """The type of the number that starts this many bytes into a value."""
    while isinstance(shape, dict):
        if shape["kind"] == "struct":
            member = _member_at(structs[shape["name"]]["members"], offset)
            if member is None:
                return None
            shape, offset = member["shape"], offset - (member["offset"] or 0)
        elif shape["kind"] == "array":
            offset %= shape["stride"] or 1
            shape = shape["element"]
        else:
            offset %= 2 if shape["scalar"] == "f16" else 4
            shape = shape["scalar"]
    return None if offset else shape
