"""Comparisons that do not test what they seem to: `u < 0u`, and `x != x` for a NaN."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.expression_typer import literal

if TYPE_CHECKING:
    from wgslbuild.language.wgsl.program import Program

_OPERAND = r"[A-Za-z_]\w*+(?:\.\w++|\[(?:[^][]|\[[^][]*+\])*+\]|\((?:[^()]|\([^()]*+\))*+\))*+"
# Each pattern starts with one fixed character, which makes it many times quicker.
_EQUALS_NAME = re.compile(rf"=(?<=[!=<>]=)\s*+({_OPERAND})", re.ASCII)
_OR_COMPARISON = re.compile(rf"\|\|[\s(]*+({_OPERAND})\s*+[<>=]=?\s*+([-\w.]++)", re.ASCII)
_ZERO_ON_RIGHT = tuple(re.compile(rf"{sign}\s*+0u?(?![\w.])") for sign in ("<(?<!<<)", ">="))
_ZERO_ON_LEFT = re.compile(r"0(?<![\w.]0)u?\s*+(?:<=|>(?![=>]))")
_LARGEST = re.compile(r"(?:0x[fF]{8}|4294967295)u?\b")
_NAME_AT_END = re.compile(r"(?<![\w.])\w+\Z", re.ASCII)
# Each name takes a search of the whole body.
_MOST_LOOKED_UP = 16
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}
# With a `u32` on the left: the operator and the number, and the result that they always give.
_DECIDED = {("<", 0): False, (">=", 0): True, (">", 2**32 - 1): False, ("<=", 2**32 - 1): True}


def has_suspects(body: str) -> bool:
    """A quick scan of a function's body, so that few need to be parsed."""
    for match in _EQUALS_NAME.finditer(body):
        if _before(body, match.start() - 1, len(match[1])).endswith(match[1]):
            return True
    for match in _OR_COMPARISON.finditer(body):
        before = _before(body, match.start()).rstrip(") ")
        if before.endswith(match[2]) and before.removesuffix(match[2]).rstrip("<>= ").endswith(
            match[1]
        ):
            return True
    operands = {
        _NAME_AT_END.search(_before(body, match.start()))
        for pattern in _ZERO_ON_RIGHT
        for match in pattern.finditer(body)
    }
    names = {operand and operand[0] for operand in operands}
    if len(names) > _MOST_LOOKED_UP or not all(name and _is_signed(body, name) for name in names):
        return True
    if _ZERO_ON_LEFT.search(body):
        return True
    return ("xffffffff" in body or "xFFFFFFFF" in body or "4294967295" in body) and any(
        _before(body, match.start()).endswith((">", "<="))
        or body[match.end() :].lstrip().startswith(("<", ">="))
        for match in _LARGEST.finditer(body)
    )


def _before(body: str, offset: int, length: int = 0) -> str:
    return body[max(0, offset - length - 80) : offset].rstrip()


def _is_signed(body: str, name: str) -> bool:
    """Whether a name's declarations plainly make it an `i32`."""
    signs = re.findall(rf"(?:let|var)\s+{name}\b\s*(:\s*i32|=[\w\s.+*/-]*\bi32\(|)", body)
    return bool(signs) and all(signs)


def doubtful_comparisons(program: "Program", function: str) -> Iterator[tuple[str, str, str, int]]:
    """Each one's code, message, hint and offset."""
    declaration = program.names.module_scope.get(function)
    empty_loops = set()
    for node in tree.walk(declaration) if declaration else ():
        if isinstance(node, tree.For):
            empty_loops.add(node.condition)  # a generator's loop over nothing
        if not isinstance(node, tree.Binary) or node.left not in program.expressions:
            continue
        if _is_nan_test(program, node):
            message = "a compiler may assume that no float is NaN, and fold this test for one away"
            hint = "test the bits: `(bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u`"
            yield "portability", message, hint, node.start
        elif decided := _decided(program, node):
            number, result, offset = decided
            if result or node not in empty_loops:
                beyond = "negative" if number == 0 else f"above {number}"
                message = f"this is always {str(result).lower()}: a u32 is never {beyond}"
                yield "always-false", message, "use an i32, or remove the test", offset


def _decided(program: "Program", node: tree.Binary) -> tuple[int, bool, int] | None:
    """The literal, the result and the literal's offset. A named constant may well be changed."""
    sides = (
        (node.left, node.operator, node.right),
        (node.right, _MIRRORED.get(node.operator), node.left),
    )
    for operand, operator, bound in sides:
        typed = program.expressions[operand]
        if (
            typed.type.name == "u32"
            and typed.phase == "runtime"
            and isinstance(bound, tree.Literal)
        ):
            number = literal(bound.text).integer()
            if operator and number is not None and (operator, number) in _DECIDED:
                return number, _DECIDED[operator, number], bound.start
    return None


def _is_nan_test(program: "Program", node: tree.Binary) -> bool:
    """Recognises `x != x`, and alternatives that leave out only NaN, as `x < 0.0 || x >= 0.0`."""
    if node.operator in ("==", "!=", "<=", ">="):
        return _is_plain_float(program, node.left) and tree.alike(node.left, node.right)
    if node.operator != "||":
        return False
    last, *others = _alternatives(node)[::-1]
    if not isinstance(last, tree.Binary) or not _is_plain_float(program, last.left):
        return False
    signs = "".join(
        other.operator
        for other in others
        if isinstance(other, tree.Binary) and other.operator in (*_MIRRORED, "==")
        if tree.alike(other.left, last.left) and tree.alike(other.right, last.right)
    )
    return last.operator in (*_MIRRORED, "==") and set(signs) < set(signs + last.operator) == set(
        "<=>"
    )


def _alternatives(node: tree.Expression) -> list[tree.Expression]:
    found, waiting = [], [node]
    while waiting:
        if isinstance(node := waiting.pop(), tree.Parenthesised):
            waiting.append(node.inner)
        elif isinstance(node, tree.Binary) and node.operator == "||":
            waiting += node.right, node.left
        else:
            found.append(node)
    return found


def _is_plain_float(program: "Program", node: tree.Expression) -> bool:
    """A float that is known only at run time, and is the same each time that it is evaluated."""
    typed = program.expressions[node]
    if typed.type.scalar not in ("f32", "f16") or typed.phase != "runtime":
        return False
    calls = (program.calls.get(part) for part in tree.walk(node) if isinstance(part, tree.Call))
    return not any(callee is None or callee.function for callee in calls)
