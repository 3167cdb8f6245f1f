"""The expressions of `#if`, read as llama.cpp's preprocessor reads them.

That reader is lenient: a missing operand is 0, and the first token that it cannot use ends the
expression. Numbers are C's 32-bit `int`.
"""

import functools
import operator
import re
from collections.abc import Callable, Container

MAX_NESTING = 64

_TOKEN = re.compile(r"\d+|[A-Za-z_]\w*|[=!<>]=|&&|\|\||<<|>>|\S", re.ASCII)
_LEVELS = ("||", "&&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {token: rank for rank, level in enumerate(_LEVELS) for token in level.split()}
_INT_MAX = 2**31 - 1


def _divide(left: int, right: int) -> int:
    return int(left / right) if right else 0


_BINARY: dict[str, Callable[[int, int], int]] = {
    "||": lambda left, right: bool(left or right),
    "&&": lambda left, right: bool(left and right),
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "<<": lambda left, right: left << (right & 31),
    ">>": lambda left, right: left >> (right & 31),
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda left, right: left - right * _divide(left, right) if right else 0,
}
# Each is a binary operation with 0 on its left.
_UNARY = {"!": "==", "-": "-", "+": "+"}

Step = tuple[str, str]
"""`number`, `macro`, `defined` or `operator`, and its token."""


class ConditionError(Exception):
    pass


def evaluate(condition: str, defined: Container[str], value_of: Callable[[str], int]) -> int:
    stack: list[int] = []
    for kind, token in _read(condition).steps:
        if kind == "defined":
            stack.append(token in defined)
        elif kind == "macro":
            stack.append(value_of(token))
        elif kind == "number":
            stack.append(int(token))
        else:
            right = stack.pop()
            stack[-1] = (_BINARY[token](stack[-1], right) + 2**31) % 2**32 - 2**31
    return stack[0]


def first_ignored(condition: str) -> str | None:
    """The token at which reading stops early. A last number's suffix, as in `32u`, is harmless."""
    left = _read(condition).tokens[1:]
    return None if left in ([], ["u"], ["i"]) else left[-1]


@functools.lru_cache(maxsize=4096)
def _read(condition: str) -> "_Reader":
    reader = _Reader(condition)
    reader.expression(0)
    return reader


def _is_name(token: str) -> bool:
    return token.isascii() and token.isidentifier()


class _Reader:
    def __init__(self, condition: str) -> None:
        self.tokens = ["", *reversed(_TOKEN.findall(condition))]
        """The next is last."""
        self.steps: list[Step] = []

    def expression(self, depth: int) -> None:
        if depth > MAX_NESTING:
            raise ConditionError(f"the condition nests deeper than {MAX_NESTING} levels")
        waiting: list[str] = []
        self._operand(depth)
        while (token := self.tokens[-1]) in _PRECEDENCE:
            while waiting and _PRECEDENCE[waiting[-1]] >= _PRECEDENCE[token]:
                self.steps.append(("operator", waiting.pop()))
            waiting.append(self.tokens.pop())
            self._operand(depth)
        self.steps += (("operator", token) for token in reversed(waiting))

    def _operand(self, depth: int) -> None:
        prefixes = []
        while self.tokens[-1] in _UNARY:
            prefixes.append(_UNARY[self.tokens.pop()])
            self.steps.append(("number", "0"))
        token = self.tokens[-1]
        if self._accept("("):
            self.expression(depth + 1)
            self._close()
        elif self._accept("defined"):
            bracketed = self._accept("(")
            if not _is_name(self.tokens[-1]):
                raise ConditionError("expected a name after 'defined'")
            self.steps.append(("defined", self.tokens.pop()))
            if bracketed:
                self._close()
        elif _is_name(token):
            self.steps.append(("macro", self.tokens.pop()))
        elif token.isascii() and token.isdigit():
            digits = self.tokens.pop().lstrip("0") or "0"
            if len(digits) > len(str(_INT_MAX)) or int(digits) > _INT_MAX:
                raise ConditionError(f"a number in a condition must be at most {_INT_MAX}")
            self.steps.append(("number", digits))
        else:
            self.steps.append(("number", "0"))
        self.steps += (("operator", prefix) for prefix in reversed(prefixes))

    def _accept(self, token: str) -> bool:
        if self.tokens[-1] != token:
            return False
        self.tokens.pop()
        return True

    def _close(self) -> None:
        if not self._accept(")"):
            raise ConditionError("expected ')' in the condition")
