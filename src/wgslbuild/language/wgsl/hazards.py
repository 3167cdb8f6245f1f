"""Finding valid WGSL that some implementations reject or miscompile, or that is surely a mistake.

Parsing every function's body would double the time of a cold build. So each search starts with a
quick scan of the text, which has false positives but misses nothing, and parses only what the scan
flags.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from wgslbuild.base.diagnostics import with_ellipsis
from wgslbuild.base.text import line_and_column
from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.comparisons import doubtful_comparisons, has_suspects
from wgslbuild.language.wgsl.declarations import parse_declaration
from wgslbuild.language.wgsl.facts import Hazard
from wgslbuild.language.wgsl.layout import Type
from wgslbuild.language.wgsl.lexer import NAME, NAME_CHARACTER
from wgslbuild.language.wgsl.scope import Scope
from wgslbuild.language.wgsl.tree import Problem
from wgslbuild.language.wgsl.typed import Typed

MEMORY_LIMIT = 8192
"""On private and on function memory: https://www.w3.org/TR/WGSL/#limits"""

_PROMISE = f"WGSL promises only {MEMORY_LIMIT}, and WebKit (Safari) refuses more"
_SMALLER = "make it smaller, or keep the data in workgroup memory or a storage buffer"
_LARGEST_BUILT_IN = 64  # a mat4x4f
_NUMBERS = frozenset(("f32", "f16", "u32", "i32", "bool"))
_UNKNOWN_SIZE = 2**53

# The name, the type if it is stated, and any `=` with the digit or minus sign that follows it.
# In contrived code such as `array<f32, u32(A == B)>`, the type is cut short after a `(`.
_VARIABLE = re.compile(
    rf"var(?<!{NAME_CHARACTER}var)(?:\s*+<[^<>;]*+>\s*+|\s++)({NAME})\s*+"
    r"(?::\s*+([^=;]*+))?(=\s*+[-\d]?|)",
    re.ASCII,
)
_ARRAY_CONSTRUCTOR = re.compile(r"array<\w++(?:<\w++>)?, *+\w++>(?=\()", re.ASCII)
_CONST = re.compile(r"const\b", re.ASCII)
_BLOCK_OR_LOOP = re.compile(r"\{|\}|for\b|while\b|loop\b")


def find_hazards(scope: Scope, reached: Mapping[str, Sequence[str]]) -> list[Hazard]:
    """`reached` has the declarations that each entry point reaches."""
    module = scope.module
    hazards: list[Hazard] = []
    users: dict[str, list[str]] = {}
    for entry, names in reached.items():
        for name in filter(module.bodies.__contains__, names):
            users.setdefault(name, []).append(entry)
        if "private" in module.code:
            hazards += _private_memory(scope, entry, names)
    for function, entries in users.items():
        if variables := module.scanned(function).find(_VARIABLE.findall):
            if most_function_memory(scope, function, variables) > MEMORY_LIMIT:
                hazards += _function_memory(scope, function, entries)
            if not all(map(_is_initialised, variables)):
                hazards += _unassigned_reads(scope, function, entries)
        if module.scanned(function).find(has_suspects):
            program, start = scope.program_of(function)
            for code, message, hint, offset in doubtful_comparisons(program, function):
                place = line_and_column(module.code, start + offset)
                hazards.append(_hazard(message, hint, place, entries, code))
    return hazards


def _hazard(
    message: str, hint: str, place: tuple[int, int], entries: list[str], code: str = "portability"
) -> Hazard:
    line, column = place
    return {
        "code": code,
        "message": message,
        "hint": hint,
        "line": line,
        "column": column,
        "entries": entries,
    }


def _sum(sizes: Mapping[tree.Named, int]) -> str:
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)
    parts = [f"{variable.name.text} {sizes[variable]}" for variable in largest]
    return " + ".join(with_ellipsis(parts, 4))


def _private_memory(scope: Scope, entry: str, reached: Sequence[str]) -> Iterator[Hazard]:
    module = scope.module
    sizes: dict[tree.Named, int] = {}
    for node in map(module.nodes.__getitem__, reached):
        if isinstance(node, tree.Variable):
            declared = scope.declared(node)
            if declared.reference and declared.reference.space == "private":
                sizes[node] = declared.type.size or 0
    if (total := sum(sizes.values())) > MEMORY_LIMIT:
        largest = max(sizes, key=sizes.__getitem__)
        message = f"'{entry}' uses {total} bytes of private memory ({_sum(sizes)}); {_PROMISE}"
        yield _hazard(message, _SMALLER, (module.line(largest), module.column(largest)), [entry])


def _function_memory(scope: Scope, function: str, entries: list[str]) -> Iterator[Hazard]:
    program, start = scope.program_of(function)
    declaration = program.names.module_scope.get(function)
    sizes: dict[tree.Named, int] = {
        node: program.declared(node).type.size or 0
        for node in (tree.walk(declaration) if declaration else ())
        if isinstance(node, tree.Variable) and node.keyword == "var"
    }
    if (total := sum(sizes.values())) > MEMORY_LIMIT:
        largest = max(sizes, key=sizes.__getitem__)
        place = line_and_column(scope.module.code, start + largest.name.start)
        message = f"'{function}' declares {total} bytes of variables ({_sum(sizes)}); {_PROMISE}"
        yield _hazard(message, _SMALLER, place, entries)


def most_function_memory(scope: Scope, function: str, variables: Sequence[Sequence[str]]) -> int:
    """A variable with no stated type is at most as large as the largest value within reach."""
    module = scope.module
    body = module.bodies[function]
    stated = []
    numbers = inferred = 0
    for _, type_, start in variables:
        if not type_:
            is_number = start.rstrip() != "="
            numbers, inferred = numbers + is_number, inferred + (not is_number)
        elif type_.rstrip() in _NUMBERS and type_.rstrip() not in module.names:
            numbers += 1
        else:
            stated.append(type_)
    sizes = [_stated_size(scope, type_, body) for type_ in stated]
    total = sum(sizes) + numbers * _LARGEST_BUILT_IN
    if inferred:
        constructed = _ARRAY_CONSTRUCTOR.findall(body)
        known = [*constructed, *(type_ for type_ in stated if "(" not in type_)]
        if body.count("array") > body.count("arrayLength") + "".join(known).count("array"):
            return _UNKNOWN_SIZE  # it may construct an array of any size
        sizes += (_stated_size(scope, type_, body) for type_ in set(constructed))
        node = module.nodes[function]
        for name in module.uses(function):
            sizes.append(_largest_value(scope, name, body))
        for parameter in node.parameters if isinstance(node, tree.Function) else ():
            sizes.append(_size(scope.type_of(parameter.type)))
        total += inferred * max([_LARGEST_BUILT_IN, *sizes])
    return total


def _stated_size(scope: Scope, text: str, body: str) -> int:
    alias = parse_declaration(f"alias _a={text};")
    # A local constant may stand in an array's length, and hide one of the module's.
    if isinstance(alias, Problem) or ("array" in text and _CONST.search(body)):
        return _UNKNOWN_SIZE
    assert isinstance(alias.node, tree.Alias)
    if not alias.names.isdisjoint(scope.module.names):
        return _size(scope.type_of(alias.node.type))
    alias.alone = alias.alone or Typed(scope.type_of(alias.node.type), "type")
    return _size(alias.alone.type)


def _largest_value(scope: Scope, name: str, body: str) -> int:
    node = scope.module.nodes[name]
    if isinstance(node, tree.Function):
        return _size(scope.type_of(node.return_type)) if node.return_type else 0
    names = scope.module.declarations[name].names
    is_built_in = names.isdisjoint(("array", "buffer")) and names.isdisjoint(scope.module.names)
    if is_built_in and not isinstance(node, tree.Struct):
        return _LARGEST_BUILT_IN
    made_by = node.initialiser if isinstance(node, tree.Variable) else None
    if isinstance(made_by, tree.Call) and _is_typed_array(made_by.callee, scope):
        type_ = scope.type_of(made_by.callee)  # a table's thousands of values need no evaluating
    else:
        type_ = scope.declared(node).type
    if type_.kind == "array" and type_.element and body.count(name) == body.count(name + "["):
        return _size(type_.element)
    return _size(type_)


def _is_typed_array(callee: tree.Identifier, scope: Scope) -> bool:
    return callee.name == "array" and bool(callee.template) and "array" not in scope.module.names


def _size(type_: Type) -> int:
    """The size of the largest value that can be obtained from it."""
    if type_.size is not None:
        return type_.size
    if type_.element:  # a pointer, an abstract composite, or an array that an override sizes
        count = type_.length if isinstance(type_.length, int) else 1
        return _LARGEST_BUILT_IN if type_.count else count * _size(type_.element)
    is_small = type_.kind == "scalar" or (type_.kind == "opaque" and type_.name != "buffer")
    return 4 if is_small else _UNKNOWN_SIZE


def _unassigned_reads(scope: Scope, function: str, entries: list[str]) -> Iterator[Hazard]:
    if not (suspects := scope.module.scanned(function).find(unset_in_loops)):
        return
    from wgslbuild.language.wgsl.assignment import unassigned_reads

    for name, offset in unassigned_reads(scope, function, suspects):
        yield _hazard(
            f"'{name}' may be read before it is assigned. WGSL zeroes it in every round of the "
            "loop, but on some drivers it keeps its value from the round before",
            "give it an initial value",
            line_and_column(scope.module.code, offset),
            entries,
        )


def _is_initialised(variable: Sequence[str]) -> bool:
    _, type_, start = variable
    return bool(start) and "(" not in type_


def unset_in_loops(body: str) -> list[tuple[str, int]]:
    """The name and offset of each `var` that may have no initialiser and stand inside a loop."""
    suspects = []
    # Nothing before the first loop matters, so depths count from there.
    position = min(
        (at for at in map(body.find, ("for", "while", "loop")) if at >= 0), default=len(body)
    )
    depth = 0
    loop_depth = None
    """The depth around the outermost open loop."""
    for variable in _VARIABLE.finditer(body, position):
        if _is_initialised(variable.groups("")):
            continue
        for mark in _BLOCK_OR_LOOP.findall(body, position, variable.start()):
            if mark == "{":
                depth += 1
            elif mark == "}":
                depth -= 1
                loop_depth = None if loop_depth is None or depth <= loop_depth else loop_depth
            elif loop_depth is None:
                loop_depth = depth
        position = variable.start()
        if loop_depth is not None and depth > loop_depth:
            suspects.append((variable[1], position))
    return suspects
