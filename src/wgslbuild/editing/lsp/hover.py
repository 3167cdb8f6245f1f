"""What a name is: its type, a struct's layout, or an entry point's needs and digest."""

import itertools
import json
import re
import textwrap
from collections.abc import Iterator

from wgslbuild.base.refs import entry_digest
from wgslbuild.building.units.shader import Shader
from wgslbuild.editing.lsp.diagnostics import list_names
from wgslbuild.editing.lsp.document import ProjectFile
from wgslbuild.editing.lsp.navigation import declared_elsewhere, home_of
from wgslbuild.editing.lsp.views import View, meanings_at, views_at
from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.layout import Type
from wgslbuild.language.wgsl.program import Program
from wgslbuild.language.wgsl.typed import Typed
from wgslbuild.language.wgsl.values import Numeric

# Typing a variant takes milliseconds, and a line may have hundreds.
_MOST_VARIANTS = 12
_MOST_DESCRIPTIONS = 4
_LONGEST_EXPANSION = 200


def hover(document: ProjectFile, offset: int) -> str | None:
    """A name that is in no variant's WGSL, as in an import, is described where it is declared."""
    text = _across_variants(document, offset)
    if text or next(views_at(document, offset))[0].shader:
        return text
    homes = (home_of(document, span) for span in declared_elsewhere(document, offset))
    return next((_across_variants(*home) for home in homes), None)


def _across_variants(document: ProjectFile, offset: int) -> str | None:
    """Describes the name as WGSL with comments. Variants that agree share one description."""
    views = list(itertools.islice(meanings_at(document, offset), _MOST_VARIANTS + 1))
    variants: dict[str, list[str]] = {}
    for view, offsets in views[:_MOST_VARIANTS]:
        if offsets and (lines := list(_describe(view, offsets[0]))):
            names = variants.setdefault(view.shown("\n".join(lines)), [])
            names += [view.shader.name] if view.shader else []
    if len(variants) <= 1 and len(views) <= _MOST_VARIANTS:
        return next(iter(variants), None)
    groups = sorted((sorted(names), text) for text, names in variants.items())
    parts = [f"// in {list_names(names)}\n{text}" for names, text in groups[:_MOST_DESCRIPTIONS]]
    if parts and (len(views) > _MOST_VARIANTS or len(groups) > _MOST_DESCRIPTIONS):
        parts.append("// other variants are not shown")
    return "\n\n".join(parts) or None


def as_markdown(code: str) -> str:
    fence = "```" + max(re.findall("`*", code), key=len)
    return f"{fence}wgsl\n{code}\n{fence}"


def heading(program: Program, node: tree.Named) -> str:
    """A declaration in one line, with its types worked out."""
    typed, name = program.declared(node), node.name.text
    if isinstance(node, tree.Function):
        parameters = ", ".join(heading(program, parameter) for parameter in node.parameters)
        return f"fn {name}({parameters}){_returns(typed.type)}"
    if isinstance(node, tree.Struct):
        return f"struct {name}"
    if isinstance(node, tree.Alias):
        return f"alias {name} = {typed.type}"
    if not isinstance(node, tree.Variable):
        return f"{name}: {typed.type}"
    keyword, memory = node.keyword, typed.reference
    if memory and node.template:
        keyword += f"<{', '.join(memory) if memory.space == 'storage' else memory.space}>"
    numbers = ((word, program.attribute(node, word)) for word in ("group", "binding", "id"))
    attributes = "".join(f"@{word}({number}) " for word, number in numbers if number is not None)
    return f"{attributes}{keyword} {name}: {typed.type}{_value(typed)}"


def _describe(view: View, offset: int) -> Iterator[str]:
    for piece in view.source_map.pieces:
        if piece.start == offset and not piece.copied and piece.end > offset:
            text = view.text[offset : piece.end]
            yield f"// expands to {textwrap.shorten(text, _LONGEST_EXPANSION)}"
    program = view.program
    *_, parent, node = (None, *tree.nodes_at(program.tree, offset))
    if declaration := view.declaration_at(offset):
        yield from _declaration(view, declaration)
    elif isinstance(parent, tree.Call) and node is parent.callee and parent in program.calls:
        callee = program.calls[parent]
        parameters = ", ".join(map(str, callee.parameters))
        yield f"fn {callee.name}({parameters}){_returns(callee.result)}"
    elif isinstance(node, tree.Identifier | tree.Literal | tree.Name):
        expression = parent if isinstance(node, tree.Name) else node
        typed = (
            program.expressions.get(expression) if isinstance(expression, tree.Expression) else None
        )
        if typed and typed.type.kind not in ("unknown", "opaque"):
            yield f"{typed.type}{_size(typed.type) if typed.phase == 'type' else ''}"


def _declaration(view: View, node: tree.Named) -> Iterator[str]:
    program = view.program
    type_ = program.declared(node).type
    if isinstance(node, tree.StructMember):
        yield heading(program, node) + _member_place(program, node)
    elif not isinstance(node, tree.Struct):
        yield heading(program, node)
    if isinstance(node, tree.Function):
        if view.shader and node.name.text in view.shader.declared:
            yield from _entry(view.shader, node.name.text)
        return
    while type_.element:
        type_ = type_.element
    if type_.kind == "struct":
        yield from _layout(type_)


def _member_place(program: Program, node: tree.StructMember) -> str:
    for struct in program.tree.declarations:
        if isinstance(struct, tree.Struct) and node in struct.members:
            for member in program.declared(struct).type.members:
                if member.name == node.name.text:
                    return f"  // offset {_known(member.offset)}, size {_known(member.size)}"
    return ""


def _layout(struct: Type) -> Iterator[str]:
    yield f"struct {struct} {{{_size(struct)}"
    fields = [f"  {member.name}: {member.type}," for member in struct.members]
    width = max(map(len, fields), default=0)
    ends = [*(member.offset for member in struct.members[1:]), struct.size]
    for field, (_, type_, offset, _), end in zip(fields, struct.members, ends, strict=False):
        size = f"size {_known(type_.size)}"
        if type_.length == "runtime":
            size = f"stride {_known(type_.stride)}"
        yield f"{field:<{width}}  // offset {_known(offset)}, {size}"
        # By the type's own size, so that what `@size` adds shows as padding.
        if offset is not None and type_.size and end and end > offset + type_.size:
            yield f"  // {end - offset - type_.size} bytes of padding"
    yield "}"


def _entry(shader: Shader, name: str) -> Iterator[str]:
    if shader.facts:
        facts = shader.facts["entries"][name]
        if size := facts["workgroupSize"]:
            memory = f"{_known(facts['workgroupBytes'])} bytes of workgroup memory"
            yield f"// workgroup size {' x '.join(map(_known, size))}, {memory}"
        for binding in facts["bindings"]:
            slot = f"@group({_known(binding['group'])}) @binding({_known(binding['binding'])})"
            yield f"// {slot} {binding['name']}: {binding['type']}"
        limits = (f"{limit} {value}" for limit, value in facts["requiredLimits"].items())
        needs = ", ".join([*facts["requiredFeatures"], *limits])
        yield f"// needs {needs or 'no feature, and only the default limits'}"
    yield f"// digest {entry_digest(shader.text, name)}"


def _returns(result: Type) -> str:
    return "" if result.kind == "void" else f" -> {result}"


def _value(typed: Typed) -> str:
    if not isinstance(typed.value, Numeric):
        return ""
    listed = ", ".join(map(json.dumps, typed.value.components))
    return f" = {listed}" if typed.type.kind == "scalar" else f" = {typed.type}({listed})"


def _size(type_: Type) -> str:
    return f"  // size {_known(type_.size)}, align {type_.align}" if type_.align else ""


def _known(number: int | None) -> str:
    return "?" if number is None else str(number)
