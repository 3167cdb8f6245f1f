"""The WGSL that the loader writes around a template, and its textual checks on the result."""

import re
from collections.abc import Iterator, Sequence

from wgslbuild.packages.hub.manifest.model import PassBinding
from wgslbuild.packages.hub.planning.plan import PlannedBinding

_ACCESS = {"read-only-storage": "storage, read", "storage": "storage, read_write"}
_COLLECTIVES = (
    "subgroup(?:(?:Exclusive|Inclusive)?(?:Add|Mul)|And|Or|Xor|Min|Max|All|Any|Ballot|Elect"
    "|Broadcast(?:First)?|Shuffle(?:Xor|Up|Down)?)|quad(?:Broadcast|Swap(?:X|Y|Diagonal))"
)
_SUBGROUP_VALUES = "subgroup_invocation_id|subgroup_size|subgroup_id|num_subgroups"
_FLOAT = r"[0-9]+(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?|0[xX][0-9a-fA-F.]+[pP][+-]?[0-9]+"
# For each extension: a quick test that most texts fail, and then what really needs it. Python
# searches fastest for a pattern that starts with a fixed letter.
_TRIGGERS = {
    "f16": (("f16", r"h(?<=[0-9.]h)"), rf"\b(?:f16|(?:{_FLOAT})h)\b"),
    "subgroups": (
        ("subgroup", "quad[BS]"),
        rf"\b(?:{_COLLECTIVES})\s*\(|@builtin\s*\(\s*(?:{_SUBGROUP_VALUES})\s*\)",
    ),
    "subgroup_size_control": (("@subgroup_size",), r"@subgroup_size\s*\("),
}
_ENABLE = r"(?m)^[ \t]*enable\s([\w\s,]{0,999});"
_OPERATOR_BEFORE = r"(?:[-+*/%|^<>!~]|[=!<>]=|[-+*/%&|^]=|[\w)\]]\s*&|\b(?:[iuf]32|f16|bool)\s*\()$"
_OPERATOR_AFTER = r"\s*(?:[-+*/%&|^<>.\[]|[=!]=)"


def padding_names(binding: PassBinding) -> list[str]:
    taken = {field.name for field in binding.fields}
    free = (name for index in range(len(taken) + 3) if (name := f"_pad{index}") not in taken)
    return list(free)[: -len(taken) % 4]


def declarations(definitions: Sequence[PassBinding], planned: Sequence[PlannedBinding]) -> str:
    structs, variables = {}, []
    for number, (definition, binding) in enumerate(zip(definitions, planned, strict=True)):
        if binding.buffer == "uniform":
            fields = [f"{field.name}: {field.type}" for field in definition.fields]
            fields += [f"{name}: u32" for name in padding_names(definition)]
            space, kind = "uniform", definition.struct_name
            structs[kind] = f"struct {kind} {{ {', '.join(fields)} }};"
        else:
            length = f", {binding.length}u" if binding.length else ""
            space, kind = _ACCESS[binding.buffer], f"array<{binding.element_type}{length}>"
        variables.append(f"@group(0) @binding({number}) var<{space}> {binding.name}: {kind};")
    return "\n".join([*structs.values(), *variables])


def element_stride(element_type: str) -> int | None:
    """Returns the bytes between elements, for the types that may have a fixed length."""
    match = re.fullmatch(
        r"([fiu]32|f16)|vec([234])<([fiu]32|f16)>|atomic<[iu]32>", "".join(element_type.split())
    )
    if match is None:
        return None
    lanes = {None: 1, "2": 2}.get(match[2], 4)
    return lanes * (2 if "f16" in (match[1], match[3]) else 4)


def _blank_comments(wgsl: str) -> str:
    """The text with its comments turned into spaces, so that offsets and lines stay."""
    parts: list[str] = []
    position = depth = 0
    outside, inside = re.compile(r"//[^\n]*|/\*"), re.compile(r"/\*|\*/|\Z")
    while mark := (inside if depth else outside).search(wgsl, position):
        before = wgsl[position : mark.start()]
        parts += re.sub(r"[^\n]", " ", before) if depth else before, " " * len(mark[0])
        depth = {"/*": depth + 1, "*/": depth - 1}.get(mark[0], 0)
        position = mark.end()
    return "".join(parts) + wgsl[position:]


def with_directives(wgsl: str) -> str:
    possible = {
        name: trigger
        for name, (signs, trigger) in _TRIGGERS.items()
        if any(re.search(sign, wgsl) for sign in signs)
    }
    code = _blank_comments(wgsl) if possible else ""
    enabled = re.findall(r"\w+", " ".join(re.findall(_ENABLE, code))) if "enable" in code else []
    needed = (
        name
        for name, trigger in possible.items()
        if name not in enabled and re.search(trigger, code, re.ASCII)
    )
    return "".join(f"enable {name};\n" for name in needed) + wgsl


def computed_elements(wgsl: str, variable: str) -> Iterator[int]:
    """Where an element of this array is an operand, converted or taken apart, not just moved."""
    code = _blank_comments(wgsl)
    opened: list[int | None] = []
    for mark in re.finditer(rf"(?<![\w.]){re.escape(variable)}\s*\[|[\[\]]", code):
        if mark[0] != "]":
            opened.append(None if mark[0] == "[" else mark.start())
        elif opened and (start := opened.pop()) is not None:
            before = code[max(0, start - 80) : start].rstrip()
            after = re.compile(_OPERATOR_AFTER).match(code, mark.end())
            if after or re.search(_OPERATOR_BEFORE, before):
                yield start
