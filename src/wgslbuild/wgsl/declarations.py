"""One module-scope declaration, for reflection. A function's body is only scanned, by `bodies`."""

import functools
from hashlib import sha256
from typing import NamedTuple

from wgslbuild.wgsl.bodies import Body
from wgslbuild.wgsl.facts import Stage
from wgslbuild.wgsl.parser import Parser
from wgslbuild.wgsl.tree import Attributed, Function, Problem

_STAGES: tuple[Stage, ...] = ("compute", "vertex", "fragment")
_LONGEST_REMEMBERED = 4096


class Declaration(NamedTuple):
    """Holds no position in a module, so that equal text shares one instance."""

    node: Attributed
    names: set[str]
    """The names that it refers to outside its body."""
    digest: bytes
    """Of its tokens, without the name if it is an entry point."""
    stage: Stage | None
    body: Body | None


def parse_declaration(code: str) -> Declaration | Problem:
    """`code` is plain code, from the first token to the closing `;` or `}`."""
    return _parse_remembered(code) if len(code) <= _LONGEST_REMEMBERED else _parse(code)


def _parse(code: str) -> Declaration | Problem:
    brace = -1 if code.startswith("struct") else code.find("{")
    parser = Parser(code if brace < 0 else code[: brace + 1] + "}")
    node = parser.attributed_declaration()
    if node is None or parser.problems:
        return parser.problems[0]
    tokens = parser.tokens[: parser.position]
    stage = body = None
    if isinstance(node, Function):
        tokens.pop()
        body = Body(code[brace:], [parameter.name.text for parameter in node.parameters])
        if stage := next(filter(node.attribute, _STAGES), None):
            tokens[tokens.index("fn") + 1] = ""
    content = " ".join(tokens).encode(errors="surrogatepass") + (body.digest if body else b"")
    return Declaration(node, parser.mentioned, sha256(content).digest(), stage, body)


# Kernels of one project repeat each other, and a template's variants differ in a few lines.
_parse_remembered = functools.lru_cache(maxsize=4096)(_parse)
