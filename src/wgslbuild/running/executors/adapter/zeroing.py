"""WGSL promises that workgroup memory starts as zeros, and under wgpu-native it does not.

So the entry point gets code that zeroes it, much as a browser's compiler would add.
"""

import math
import re
from collections.abc import Mapping

from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.layout import Type
from wgslbuild.language.wgsl.lexer import plain_code
from wgslbuild.language.wgsl.program import Program, analyse

_PREFIX = "wgslbuild_zeroing_"
_INDEX = "local_invocation_index"


def with_zeroed_workgroup_memory(code: str, entry: str, constants: Mapping[str, float]) -> str:
    """Adds the zeroing without moving any line. Code that we cannot read is left as it is."""
    if not re.search(r"<\s*workgroup", plain := plain_code(code)):
        return code
    program = analyse(code, constants)
    function = program.names.module_scope.get(entry)
    if program.tree.problems or not isinstance(function, tree.Function):
        return code
    size = function.attribute("workgroup_size")
    invocations = math.prod(program.integer(axis) or 1 for axis in (size.arguments if size else ()))
    statements = "".join(
        _zero(variable.name.text, program.declared(variable).type, invocations)
        for variable in _workgroup_variables(program, function)
    )
    if not statements:
        return code
    index = _own_index(program, function)
    opening = plain.index("(", function.name.end) + 1
    body = function.body.start + 1
    # In a function of its own, no parameter of the entry point can hide a variable.
    return (
        code[:opening]
        + ("" if index else f"@builtin({_INDEX}) {_PREFIX}index: u32, ")
        + code[opening:body]
        + f"{_PREFIX}all({index or _PREFIX + 'index'});"
        + code[body:]
        + f"\nfn {_PREFIX}all({_PREFIX}index: u32) {{ {statements} workgroupBarrier(); }}\n"
    )


def _workgroup_variables(program: Program, function: tree.Function) -> list[tree.Named]:
    reached: list[tree.Named] = [function]
    seen = set(reached)
    for node in reached:
        reached += (used for used in program.names.uses[node] if used not in seen)
        seen.update(program.names.uses[node])
    memories = ((node, program.declared(node).reference) for node in reached)
    return [node for node, memory in memories if memory and memory.space == "workgroup"]


def _own_index(program: Program, function: tree.Function) -> str | None:
    """How the entry point already reads its invocation's index: it may not be declared twice."""
    for parameter in function.parameters:
        name = parameter.name.text
        struct = program.names.module_scope.get(program.declared(parameter).type.name)
        members = struct.members if isinstance(struct, tree.Struct) else ()
        fields = [(name, parameter), *((f"{name}.{m.name.text}", m) for m in members)]
        for expression, field in fields:
            builtin = field.attribute("builtin")
            if builtin and [word.text for word in builtin.words] == [_INDEX]:
                return expression
    return None


def _zero(place: str, type_: Type, invocations: int | None) -> str:
    """Writes statements that zero `place`, shared among `invocations` unless that is `None`."""
    if type_.kind == "array" and type_.element:
        i = f"{_PREFIX}{place.count('[')}"
        first, step = (f"{_PREFIX}index", invocations) if invocations else ("0u", 1)
        inner = _zero(f"{place}[{i}]", type_.element, None)
        return f"for (var {i} = {first}; {i} < {type_.length or 0}u; {i} += {step}u) {{ {inner} }}"
    if type_.members:
        return "".join(_zero(f"{place}.{m.name}", m.type, invocations) for m in type_.members)
    zero = f"atomicStore(&{place}, 0);" if type_.kind == "atomic" else f"{place} = {type_}();"
    return f"if {_PREFIX}index == 0u {{ {zero} }}" if invocations else zero
