"""Which module-scope names a function's body uses: https://www.w3.org/TR/WGSL/#declaration-and-scope

Bodies are most of a module, so they are split into words by string operations alone. Tokens are
walked, scope by scope, only when a local has the name of a module-scope declaration.
"""

import functools
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from hashlib import sha256
from typing import Any, TypeVar

from wgslbuild.language.wgsl.lexer import tokenise

T = TypeVar("T")

_PUNCTUATION_TO_SPACE = "".join(
    character if character.isalnum() or character in "._" else " "
    for character in map(chr, range(128))
)
_BLANK_AFTER_DOT = re.compile(r"\.\s+")
_LONGEST_REMEMBERED = 16384
_LOCAL = re.compile(r" (?:let|const|var(?: function)?) (\S+)")


class Body:
    def __init__(self, code: str) -> None:
        self._code = code
        # A member keeps its dot, so `params.size` does not mention a constant called `size`.
        spaced = _BLANK_AFTER_DOT.sub(".", code).replace(".", " .")
        words = spaced.translate(_PUNCTUATION_TO_SPACE).split()
        self._words = set(words)
        self._joined = " " + " ".join(words) if words else ""
        self._locals: set[str] | None = None
        self._found: dict[Hashable, Any] = {}
        # The characters without blanks, and where words divide, together fix the tokens.
        characters = code.encode(errors="surrogatepass").translate(None, b" \t\n\v\f\r")
        self.digest = sha256(characters + self._joined.encode(errors="surrogatepass")).digest()

    def uses(self, declared: set[str], parameters: list[str]) -> set[str]:
        mentioned = declared & self._words
        if not mentioned:
            return mentioned
        if self._locals is None:
            self._locals = {"function", *_LOCAL.findall(self._joined)}
        if "@" in self._code or mentioned & self._locals or not mentioned.isdisjoint(parameters):
            mentioned &= self.find(_free_in, *parameters)
        return mentioned

    def find(self, search: Callable[..., T], *arguments: str) -> T:
        """Runs `search(code, *arguments)`, once for all modules that have this body."""
        key = search, *arguments
        if key not in self._found:
            self._found[key] = search(self._code, *arguments)
        found: T = self._found[key]
        return found


def scan_body(code: str) -> Body:
    return _scan_remembered(code) if len(code) <= _LONGEST_REMEMBERED else Body(code)


# Kernels share small helpers, and a template's variants share most of their functions.
_scan_remembered = functools.lru_cache(maxsize=256)(Body)


def _free_in(code: str, *parameters: str) -> set[str]:
    return free_names(tokenise(code), parameters)


def free_names(tokens: Iterable[str], parameters: Iterable[str]) -> set[str]:
    """The tokens that stand where a name could refer to module scope."""
    free = set()
    in_scope = Counter(parameters)
    scopes: list[list[str]] = [[]]
    declaring = None
    in_for_header = False
    stream = iter(tokens)
    for token in stream:
        if token in (".", "@"):
            if next(stream, "") == "diagnostic":
                _skip_past(")", stream)
        elif token in ("let", "const", "var"):
            declaring = next(stream, "")
            if declaring == "<":
                _skip_past(">", stream)
                declaring = next(stream, "")
        elif token == ";":
            # A local comes into scope after its declaration: `let a = a;` reads the outer one.
            if declaring:
                scopes[-1].append(declaring)
                in_scope[declaring] += 1
                declaring = None
        elif token in ("for", "{"):
            # A `for` header's local ends with the loop's body, so the two share a scope.
            if not in_for_header:
                scopes.append([])
            in_for_header = token == "for"
        elif token == "}":
            if len(scopes) > 1:
                in_scope.subtract(scopes.pop())
        elif not in_scope.get(token):
            free.add(token)
    return free


def _skip_past(end: str, stream: Iterable[str]) -> None:
    for token in stream:
        if token == end:
            return
